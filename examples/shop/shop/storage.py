from shop.checkout import receipt
from shop.prices import Item


def save_receipt(items: list[Item], name: str) -> None:
    Path(name).write_text(receipt(items))
