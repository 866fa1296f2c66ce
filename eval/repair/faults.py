"""One slip in one file."""

from pathlib import Path
from typing import NamedTuple

KINDS = ("dropped import", "misspelt name", "wrong argument", "missing await")


class Fault(NamedTuple):
    kind: str
    path: Path
    original: str
    start: int
    end: int
    replacement: str
    name: str = ""
    """The one that was imported."""

    @property
    def text(self) -> str:
        return self.original[: self.start] + self.replacement + self.original[self.end :]


def misspelt(name: str) -> str | None:
    """With two letters in the middle swapped."""
    at = len(name) // 2
    swapped = name[: at - 1] + name[at : at + 1] + name[at - 1] + name[at + 1 :]
    return swapped if len(name) >= 5 and swapped != name and name[at - 1 : at + 1].isalpha() else None
