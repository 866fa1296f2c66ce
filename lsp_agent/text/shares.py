"""Share room out among texts that may not all fit."""

from collections.abc import Sequence


def fair_shares(sizes: Sequence[int], room: int) -> list[int]:
    """How much of each to keep. The short stay whole, and the long share what is left equally."""
    shares = [0] * len(sizes)
    for served, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], room // (len(sizes) - served))
        room -= shares[index]
    return shares
