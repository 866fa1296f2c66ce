"""The providers, as data, and the endpoint that a user's settings choose."""

import os
from dataclasses import dataclass, field
from typing import AnyStr

from msgspec import Struct

from lsp_agent.config.settings import Settings, SettingsError

KEY_VARIABLE = "LSP_AGENT_API_KEY"
# A placeholder such as `ollama` is no secret, and is a word that ordinary text holds.
_SHORTEST_KEY = 16


class Provider(Struct, frozen=True):
    key_variable: str
    base_url: str | None = None
    key_required: bool = True
    models: tuple[str, ...] = ()
    context_window: int | None = None
    filling_path: str = "/completions"
    """Where it fills in the middle."""


PROVIDERS = {
    "deepseek": Provider(
        "DEEPSEEK_API_KEY",
        "https://api.deepseek.com",
        models=("deepseek-flash", "deepseek-v4-pro"),
        context_window=1_048_565,
        filling_path="/beta/completions",
    ),
    "compatible": Provider("COMPATIBLE_API_KEY", key_required=False),
}

# Kept from child processes. Other providers' keys are no safer with a command than the one in use.
SECRET_VARIABLES = frozenset(
    {KEY_VARIABLE, *(provider.key_variable for provider in PROVIDERS.values())}
    | {"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "GEMINI_API_KEY", "AZURE_OPENAI_API_KEY"}
)


def without_keys(text: AnyStr) -> AnyStr:
    """Providers quote keys in their errors, and a command can read ours from the process table."""
    for key in (os.environ.get(name, "").strip() for name in SECRET_VARIABLES):
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, "[key]") if isinstance(text, str) else text.replace(os.fsencode(key), b"[key]")
    return text


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    base_url: str
    key_variable: str
    """Where the key came from, or where it should be put."""
    key: str = field(repr=False)
    key_required: bool

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.key}"} if self.key else {}

    def url(self, path: str) -> str:
        """DeepSeek's address works with or without `/v1`, but its `/beta` is beside that and not in it."""
        base, mark, query = self.base_url.partition("?")
        base = base.rstrip("/")
        return f"{base.removesuffix('/v1') if path.startswith('/beta/') else base}{path}{mark}{query}"

    @property
    def key_problem(self) -> str | None:
        if self.key_required and not self.key:
            return f"No API key for {self.provider}. Set {self.key_variable} in the environment."
        if not (self.key.isascii() and self.key.isprintable()):
            return f"{self.key_variable} holds characters that no key has. Set it again."
        return None


def models_beside(model: str) -> list[str]:
    """That model, and the others that its provider is known to have."""
    name = model.partition("/")[0]
    known = PROVIDERS[name].models if name in PROVIDERS else ()
    return list(dict.fromkeys([*(f"{name}/{each}" for each in known), model]))


def choose_endpoint(settings: Settings, *, small: bool = False) -> Endpoint:
    setting, chosen = (
        ("small_model", settings.small_model) if small and settings.small_model else ("model", settings.model)
    )
    name, _, model = chosen.partition("/")
    if name not in PROVIDERS or not model or not model.isprintable():
        raise SettingsError(
            f"`{setting}` is {chosen!r}, but must be PROVIDER/MODEL with one of these providers: "
            f"{', '.join(PROVIDERS)}. For any Chat Completions endpoint, use compatible/MODEL and set base_url."
        )
    provider = PROVIDERS[name]
    overridden = settings.model.startswith(f"{name}/")
    base_url = (overridden and settings.base_url) or provider.base_url
    if base_url is None:
        raise SettingsError(f"{chosen} needs an address. Set base_url or LSP_AGENT_BASE_URL.")
    variable = KEY_VARIABLE if overridden and os.environ.get(KEY_VARIABLE) else provider.key_variable
    key = os.environ.get(variable, "").strip()
    return Endpoint(name, model, base_url.rstrip("/"), variable, key, provider.key_required)
