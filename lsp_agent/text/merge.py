"""Three-way merging, by lines. It never guesses: two different changes to the same lines are a conflict."""

from itertools import pairwise

from lsp_agent.text.diff import diff_lines
from lsp_agent.text.document import Document
from lsp_agent.text.restyle import EditError, restyle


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
    if any(second[0] < first[1] or second[:2] == first[:2] for first, second in pairwise(replacements)):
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
