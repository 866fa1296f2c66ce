"""What a response cost. DeepSeek's prices are from its pricing page, January 2027."""

from datetime import UTC, datetime
from typing import NamedTuple

from lsp_agent.models.messages import Usage


class Price(NamedTuple):
    """US dollars per million tokens, at peak hours."""

    cached: float
    uncached: float
    output: float


_FLASH = Price(0.006, 0.30, 1.20)
_PRICES = {
    "deepseek/deepseek-flash": _FLASH,
    "deepseek/deepseek-v4-flash": _FLASH,
    "deepseek/deepseek-v4-pro": Price(0.044, 1.32, 3.96),
}
# In UTC, on weekdays. Chinese public holidays are off-peak too; we count them at the higher price.
_PEAK_HOURS = (1, 2, 3, 6, 7, 8, 9)


def cost_of(model: str, usage: Usage, when: datetime) -> float | None:
    price = _PRICES.get(model)
    if price is None or not usage.input:
        return None
    when = when.astimezone(UTC)
    share = 1 if when.weekday() < 5 and when.hour in _PEAK_HOURS else 0.5
    uncached = usage.input - usage.cached
    return share * (usage.cached * price.cached + uncached * price.uncached + usage.output * price.output) / 1e6
