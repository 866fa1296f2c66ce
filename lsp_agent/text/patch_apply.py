"""Place a patch's hunks in a document.

A hunk that fits in several places goes where its anchor or line number says, or where the order of the
hunks leaves it only one. Otherwise the patch is refused: the first match is only a guess.
"""

from bisect import bisect_left, bisect_right

from lsp_agent.text.document import Document
from lsp_agent.text.matching import LineFinder, name_lines
from lsp_agent.text.patch_parser import PatchHunk
from lsp_agent.text.restyle import EditError, restyle


def apply_hunks(document: Document, hunks: list[PatchHunk]) -> Document:
    hunks = [hunk for hunk in hunks if hunk.old or hunk.new]
    finder = LineFinder(document.plain_lines)
    placed = sorted(zip(_place(finder, hunks), hunks, strict=True), key=lambda pair: pair[0])
    lines: list[str] = []
    copied = 0
    for start, hunk in placed:
        # Neighbouring hunks may quote the same context.
        shared = max(copied - start, 0)
        quoted = hunk.old[:shared]
        if len(quoted) < shared or hunk.new[:shared] != quoted or (shared and lines[-shared:] != quoted):
            raise EditError(f"Two hunks overlap at line {start + 1}. Join them into one.")
        lines += document.plain_lines[copied:start]
        lines += finder.replacement(start + shared, hunk.old[shared:], hunk.new[shared:])
        copied = start + len(hunk.old)
    unterminated = {mark for hunk in hunks for mark in hunk.unterminated}
    final_newline = unterminated == {"-"} if unterminated else None
    return restyle(document, lines + document.plain_lines[copied:], final_newline)


def _place(finder: LineFinder, hunks: list[PatchHunk]) -> list[int]:
    matches = [_matches(finder, hunk, number) for number, hunk in enumerate(hunks, 1)]
    ceilings = _ceilings(len(finder.lines), hunks, matches)
    starts: list[int] = []
    cursor = drift = 0
    for number, (hunk, found, ceiling) in enumerate(zip(hunks, matches, ceilings, strict=True), 1):
        anchor = _after_anchors(finder, hunk, cursor)
        if anchor is None and len(found) != 1:
            raise EditError(f"Hunk {number}: no line reads `{hunk.anchors[-1]}`, as its `@@` header says.")
        if not hunk.old:
            start = _insertion_point(finder, hunk, anchor, drift)
        elif hunk.near is not None:
            start = _nearest(found, hunk.near + drift)
            drift = start - hunk.near
        else:
            # The anchor may also be the first line that the hunk quotes.
            low = bisect_left(found, anchor - 1 if hunk.anchors and anchor else cursor)
            in_order = found[low : min(bisect_right(found, ceiling), low + 21)]
            candidates = (found[low : low + 1] if hunk.anchors else in_order) or found[:21]
            if len(candidates) > 1:
                raise EditError(
                    f"Hunk {number} fits at {name_lines(candidates)}. Add context lines, or name the "
                    "enclosing function or class after `@@`."
                )
            start = candidates[0]
        starts.append(start)
        cursor = start + len(hunk.old)
    return starts


def _matches(finder: LineFinder, hunk: PatchHunk, number: int) -> list[int]:
    if not hunk.old:
        return []
    found = finder.find(hunk.old)
    if not found:
        raise EditError(f"Hunk {number} does not match. {finder.show_nearest(hunk.old)}")
    return found[-1:] if hunk.at_end else found


def _ceilings(length: int, hunks: list[PatchHunk], matches: list[list[int]]) -> list[int]:
    """For each hunk, the last line where it can start and still leave room for the hunks after it."""
    ceilings: list[int] = []
    limit = length
    for hunk, found in zip(reversed(hunks), reversed(matches), strict=True):
        ceilings.append(limit - len(hunk.old))
        if fitting := bisect_right(found, ceilings[-1]):
            limit = found[fitting - 1]
    return ceilings[::-1]


def _after_anchors(finder: LineFinder, hunk: PatchHunk, cursor: int) -> int | None:
    """The line after the hunk's last anchor, or None if an anchor is missing."""
    for anchor in hunk.anchors:
        places = finder.find([anchor]) or [n for n, line in enumerate(finder.lines) if anchor in line]
        if not places:
            return None
        # With none ahead, this hunk is in the same scope as the one before it.
        cursor = places[min(bisect_left(places, cursor), len(places) - 1)] + 1
    return cursor


def _insertion_point(finder: LineFinder, hunk: PatchHunk, anchor: int | None, drift: int) -> int:
    if hunk.near is not None:
        return max(min(hunk.near + drift, len(finder.lines)), 0)
    return anchor if hunk.anchors and anchor and not hunk.at_end else len(finder.lines)


def _nearest(found: list[int], line: int) -> int:
    after = bisect_left(found, line)
    return min(found[max(after - 1, 0) : after + 1], key=lambda start: abs(start - line))
