"""The model behind the relay: its address, its key, its window and what it charges."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from eval.speed.agents import Choice
from lsp_agent.config.settings import ModelSettings, Price, ProviderSettings, Settings, WireFormat
from lsp_agent.models.messages import Usage
from lsp_agent.models.prices import cost_of
from lsp_agent.models.providers import Endpoint, choose_endpoint, provider_of
from lsp_agent.models.table import PROVIDERS
from lsp_agent.models.windows import context_window
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.http import Http

USUAL_WINDOW = 128_000


@dataclass(frozen=True)
class Provider:
    endpoint: Endpoint
    window: int

    @property
    def choice(self) -> Choice:
        return Choice(self.endpoint.provider, self.endpoint.model, self.endpoint.format, self.window)

    def cost(self, usage: Usage, cache_written: int = 0) -> float | None:
        """At the price of this week's Monday, 02:00 UTC. That is a peak hour, so runs at any hour compare."""
        now = datetime.now(UTC)
        return cost_of(self.endpoint, usage, now.replace(hour=2) - timedelta(days=now.weekday()), cache_written)


def endpoint_of(model: str, base_url: str | None, price: Price | None, wire: WireFormat | None) -> Endpoint:
    """The key is found as lsp-agent finds it. No file of settings is read, so that a run means the same anywhere."""
    name = provider_of(model)
    if name not in PROVIDERS or PROVIDERS[name].cloud:
        usable = ", ".join(each for each, row in PROVIDERS.items() if not row.cloud)
        raise ExplainedError(f"The suite cannot use {name}. The model must be PROVIDER/MODEL, with one of: {usable}.")
    own = ProviderSettings(format=wire, models={model.partition("/")[2]: ModelSettings(price=price)} if price else {})
    return choose_endpoint(Settings(model=model, base_url=base_url, providers={name: own}))


def reach(model: str, base_url: str | None, price: Price | None, wire: WireFormat | None) -> Provider:
    endpoint = endpoint_of(model, base_url, price, wire)
    if endpoint.key_problem:
        raise ExplainedError(endpoint.key_problem)
    provider = Provider(endpoint, asyncio.run(_window(endpoint)) or USUAL_WINDOW)
    if provider.cost(Usage(1)) is None:
        raise ExplainedError(f"The price of {model} is unknown, so --max-cost could not hold. Give it with --price.")
    return provider


async def _window(endpoint: Endpoint) -> int | None:
    http = Http()
    try:
        return await context_window(http, endpoint, Settings())
    finally:
        await http.close()
