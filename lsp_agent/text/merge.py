"""Three-way merging, by lines. It never guesses: two different changes to the same lines are a conflict."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Set
from itertools import pairwise, starmap
from operator import itemgetter

from lsp_agent.text.diff import Hunk, diff_lines
from lsp_agent.text.document import SURROGATE, Document, same_text
from lsp_agent.text.restyle import EditError, restyle

Replacement = tuple[int, int, tuple[str, ...]]


def rebase(before: Document, after: Document, current: Document) -> Document | None:
    """Make the change from `before` to `after` in `current`, in `current`'s style. None on a conflict.

    A hunk that `current` already holds is not made twice.
    """
    if same_text(current, before):
        return after
    replacements = sorted({*_replacements(before, after), *_replacements(before, current)})
    return None if any(starmap(_clash, pairwise(replacements))) else _merged(before, after, current, replacements)


def rebase_partly(
    before: Document, after: Document, current: Document, keeping: Set[str] = frozenset()
) -> tuple[Document, list[Hunk]]:
    """As `rebase`, but without the hunks that conflict or would remove a line of `keeping`. It returns those."""
    if not keeping and same_text(current, before):
        return after, []
    ours, theirs = _replacements(before, after), _replacements(before, current)
    others, left = list(theirs), {}
    for replacement, hunk in ours.items():
        start, end, lines = replacement
        near = others[bisect_left(others, start, key=itemgetter(1)) : bisect_right(others, end, key=itemgetter(0))]
        clashes = any(_clash(min(replacement, other), max(replacement, other)) for other in near)
        if replacement not in theirs and (
            clashes or not keeping.isdisjoint({*before.plain_lines[start:end]} - {*lines})
        ):
            left[replacement] = hunk
    if not left and same_text(current, before):
        return after, []
    merged = _merged(before, after, current, sorted({*ours, *theirs} - left.keys()))
    # The lines were compared as the model sees them, so a byte that is not UTF-8 may not have found its way back.
    if merged is None or (SURROGATE.search(after.text) and merged.text.count("\ufffd") > current.text.count("\ufffd")):
        return current, list(ours.values())
    return merged, list(left.values())


def _replacements(base: Document, side: Document) -> dict[Replacement, Hunk]:
    # Neovim shows an empty file as one empty line, which is no edit.
    hunks = [] if base.reads_as(side) else diff_lines(base.plain_lines, side.plain_lines)
    return {(hunk.start, hunk.end, tuple(side.plain_lines[hunk.new_start : hunk.new_end])): hunk for hunk in hunks}


def _merged(
    before: Document, after: Document, current: Document, replacements: Iterable[Replacement]
) -> Document | None:
    base = before.plain_lines
    lines: list[str] = []
    copied = 0
    for start, end, new in replacements:
        lines += [*base[copied:start], *new]
        copied = end
    # An emptied text says nothing of how the lines that others added should end.
    ending_changed = bool(after.text) and before.has_final_newline != after.has_final_newline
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
