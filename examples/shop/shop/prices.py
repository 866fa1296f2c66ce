from dataclasses import dataclass
from pathlib import Path


@dataclass
class Item:
    name: str
    cents: int


def total(items: list[Item], tax_percent: int) -> int:
    """The price of the items with tax, in cents."""
    return sum(item.cents for item in items) * (100 + tax_percent) // 100


def load_items(path: Path) -> list[Item]:
    """Each line is a name, a space and the price in cents."""
    pairs = (line.rsplit(" ", 1) for line in path.read_text().splitlines())
    return [Item(name, int(cents)) for name, cents in pairs]
