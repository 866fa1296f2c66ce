"""The `model` of an agent file or a skill, which was often written for another agent."""

from lsp_agent.config.settings import Settings
from lsp_agent.models.providers import models_on_offer, provider_of


def model_meant(name: str, settings: Settings, *, any_provider: bool) -> str | None:
    """None to keep the model in use. A bare name such as `sonnet` means something only if the provider has it."""
    provider, name = provider_of(settings.model), name.partition("#")[0]  # opencode names a variant after it.
    if "/" in name:
        return name if any_provider or provider_of(name) == provider else None
    if name in ("", "inherit") or name in settings.model:
        return None
    if provider == "anthropic" and name.startswith("claude-"):
        return f"{provider}/{name}"
    offered = (model for model in models_on_offer(settings) if provider_of(model) == provider and name in model)
    return next(offered, settings.small_model if name == "haiku" else None)
