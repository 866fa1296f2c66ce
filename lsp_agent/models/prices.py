"""What a response cost. The catalogue, genai-prices, is slow to import, so callers use it from a thread."""

import contextlib
from datetime import UTC, datetime
from typing import Any

from lsp_agent.models.messages import Usage
from lsp_agent.models.providers import Endpoint

# In UTC, on weekdays. Chinese public holidays are off-peak too; we count them at the higher price.
_DEEPSEEK_PEAK_HOURS = (1, 2, 3, 6, 7, 8, 9)


def needs_catalogue(endpoint: Endpoint) -> bool:
    return bool(endpoint.row.catalogue and not endpoint.traits.price)


def cost_of(endpoint: Endpoint, usage: Usage, when: datetime, cache_written: int = 0) -> float | None:
    """None if the price is unknown, or the provider did not count the tokens."""
    price, when = endpoint.traits.price, when.astimezone(UTC)
    if price is None and endpoint.local:
        # Ollama passes some models on to its own hosted service.
        return None if endpoint.model.endswith("cloud") else 0.0
    if not usage.input:
        return None
    if price is None:
        found = _look_up(endpoint.row.catalogue, endpoint.model, usage, when, cache_written)
        return found and float(found.total_price)
    off_peak = endpoint.provider == "deepseek" and (when.weekday() > 4 or when.hour not in _DEEPSEEK_PEAK_HOURS)
    cached = price.input if price.cached is None else price.cached
    dollars = (usage.cached * cached + (usage.input - usage.cached) * price.input + usage.output * price.output) / 1e6
    return dollars / 2 if off_peak else dollars


def listed_window(endpoint: Endpoint) -> int | None:
    found = _look_up(endpoint.row.catalogue, endpoint.model, Usage(), datetime.now(UTC), 0)
    return found.model.context_window if found else None


def _look_up(catalogue: str | None, model: str, usage: Usage, when: datetime, cache_written: int) -> Any:
    if catalogue is None:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=usage.cached,
        cache_write_tokens=cache_written,
        output_tokens=usage.output,
    )
    for name in (model, model.rpartition("/")[2]):
        with contextlib.suppress(LookupError, ValueError):
            return genai_prices.calc_price(counts, name, provider_id=catalogue, genai_request_timestamp=when)
    return None
