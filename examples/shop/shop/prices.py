from dataclasses import dataclass


@dataclass
class Item:
    name: str
    cents: int


def total(items: list[Item], tax_percent: int) -> int:
    """The price of the items with tax, in cents."""
    return sum(item.cents for item in items) * (100 + tax_percent) // 100
