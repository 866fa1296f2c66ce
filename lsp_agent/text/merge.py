"""Three-way merging, by lines. It never guesses: two different changes to the same lines are a conflict."""

from itertools import pairwise, starmap

from lsp_agent.text.diff import diff_lines
from lsp_agent.text.document import Document
from lsp_agent.text.restyle import EditError, restyle

Replacement = tuple[int, int, tuple[str, ...]]


def rebase(before: Document, after: Document, current: Document) -> Document | None:
    """Make the change from `before` to `after` in `current`, in `current`'s style. None on a conflict.

    A hunk that `current` already holds is not made twice.
    """
    if current is before or (current.text, current.bom) == (before.text, before.bom):
        return after
    base = before.plain_lines
    replacements = sorted(
        {
            (hunk.start, hunk.end, tuple(side.plain_lines[hunk.new_start : hunk.new_end]))
            for side in ([after] if current.reads_as(before) else [after, current])
            for hunk in diff_lines(base, side.plain_lines)
        }
    )
    if any(starmap(_clash, pairwise(replacements))):
        return None
    lines: list[str] = []
    copied = 0
    for start, end, new in replacements:
        lines += [*base[copied:start], *new]
        copied = end
    ending_changed = before.has_final_newline != after.has_final_newline
    try:
        return restyle(current, lines + base[copied:], after.has_final_newline if ending_changed else None)
    except EditError:
        return None


def _clash(first: Replacement, second: Replacement) -> bool:
    """They overlap; or one inserts lines that its neighbour may be inserting too, along with a change of its own."""
    (start, end, lines), (next_start, next_end, next_lines) = first, second
    if next_start != end or (start, end) == (next_start, next_end):
        return next_start <= end
    repeats_ahead = start == end and len(next_lines) > next_end - next_start and next_lines[: len(lines)] == lines
    repeats_behind = next_start == next_end and len(lines) > end - start and lines[-len(next_lines) :] == next_lines
    return repeats_ahead or repeats_behind
