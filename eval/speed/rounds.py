"""The order in which rivals take their turns."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

Entry = TypeVar("Entry")


def interleaved(entries: Sequence[Entry], runs: int) -> Iterator[tuple[int, Entry]]:
    """Do not keep round 0: it pays for first-use work, such as creating databases and compile caches."""
    for round_number in range(runs + 1):
        # Each round starts one place later, so that drift in the machine's speed favours nobody.
        for place in range(len(entries)):
            yield round_number, entries[(round_number + place) % len(entries)]
