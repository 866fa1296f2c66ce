"""Rows in aligned columns, under a title."""

from collections.abc import Sequence

Row = tuple[str, ...]


def table(title: str, rows: Sequence[Row]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join([title, *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)])
