"""What a range that an editor sends means to the user."""

from typing import Any, NamedTuple


class Selection(NamedTuple):
    lines: range
    is_cursor: bool
    """Nothing is selected; or one character is, which in Helix is the cursor."""


def selection_of(span: dict[str, Any]) -> Selection:
    """A selection that ends at the start of a line does not include that line."""
    first, last = sorted((span[end]["line"], span[end]["character"]) for end in ("start", "end"))
    lines = range(first[0], max(last[0] + (last[1] > 0), first[0] + 1))
    on_line_break = last == (first[0] + 1, 0) and first[1] > 0
    return Selection(lines, on_line_break or (first[0] == last[0] and last[1] - first[1] <= 1))
