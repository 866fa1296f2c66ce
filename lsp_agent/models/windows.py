"""How many tokens a model can hold."""

from lsp_agent.config.settings import Settings
from lsp_agent.models.providers import PROVIDERS, Endpoint
from lsp_agent.system.http import Http


async def context_window(http: Http, endpoint: Endpoint, settings: Settings) -> int | None:
    """None if nobody says."""
    if settings.context_window and endpoint.name == settings.model:
        return settings.context_window
    return PROVIDERS[endpoint.provider].context_window
