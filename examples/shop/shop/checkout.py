from shop.prices import Item, total


def receipt(items: list[Item]) -> str:
    lines = [f"{item.name}: {item.cents / 100:.2f}" for item in items]
    return "\n".join([*lines, f"Total: {total(items) / 100:.2f}"])
