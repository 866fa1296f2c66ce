"""Counts, lists and quotations, kept short enough for a message."""

from collections.abc import Sequence

_NAMES_LISTED = 5


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def list_names(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def first_lines(lines: Sequence[str], most: int) -> list[str]:
    """That many, and then one that says how many are left out."""
    return [*lines[:most], f"...and {count(len(lines) - most, 'more line')}"] if len(lines) > most else [*lines]


def one_line(text: str) -> str:
    """With one space for each run of spaces and line breaks."""
    return " ".join(text.split())


def clipped(text: str, length: int) -> str:
    """At most that long, counting the dots that mark a cut."""
    return text if len(text) <= length else f"{text[: length - 3]}..."
