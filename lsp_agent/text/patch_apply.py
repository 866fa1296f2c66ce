"""Place a patch's hunks in a document.

A hunk that fits in several places goes where its anchors or line number say, or where the order of the hunks
leaves it only one. Otherwise the patch is refused: the first match is only a guess.
"""

from bisect import bisect_left, bisect_right

from lsp_agent.text.document import Document
from lsp_agent.text.matching import LineFinder, name_lines
from lsp_agent.text.patch_parser import PatchHunk
from lsp_agent.text.restyle import EditError, restyle

# Models miscount by a few lines. A number that is further off than this says nothing.
_MISCOUNT = 20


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
    matches = [_matches(finder, hunk, f"Hunk {number}") for number, hunk in enumerate(hunks, 1)]
    ceilings = _ceilings(len(finder.lines), hunks, matches)
    starts: list[int] = []
    cursor = drift = 0
    for number, (hunk, found, ceiling) in enumerate(zip(hunks, matches, ceilings, strict=True), 1):
        in_order = found[bisect_left(found, cursor) : bisect_right(found, ceiling)]
        candidates = in_order or found
        if hunk.near is not None:
            expected = max(min(hunk.near + drift, len(finder.lines)), 0)
            nearest = _nearest(found, expected) if hunk.old else expected
            candidates = [nearest] if abs(nearest - expected) <= _MISCOUNT else candidates
            drift = candidates[0] - hunk.near
        if len(candidates) > 1:
            raise EditError(
                f"Hunk {number} fits at {name_lines(candidates)}. Add context lines, or name the "
                "enclosing function or class after `@@`."
            )
        starts.append(candidates[0])
        cursor = candidates[0] + len(hunk.old)
    return starts


def _matches(finder: LineFinder, hunk: PatchHunk, name: str) -> list[int]:
    """Where the hunk could start, taken by itself."""
    scopes = _scopes(finder, hunk.anchors)
    if not hunk.old and (hunk.at_end or not hunk.anchors):
        return [len(finder.lines)]
    found = finder.find(hunk.old) if hunk.old else [scope.start + 1 for scope in scopes]
    if hunk.old and not found:
        raise EditError(f"{name} does not match. {finder.show_nearest(hunk.old)}")
    if hunk.anchors and not scopes and len(found) != 1:
        raise EditError(f"{name}: no line reads `{hunk.anchors[-1]}`, as its `@@` header says.")
    if hunk.old and scopes:
        found = sorted({start for scope in scopes for start in _within(found, scope)})
        if not found:
            raise EditError(f"{name} does not match under `{hunk.anchors[-1]}`. It reads:\n{finder.show(scopes[0])}")
    return found[-1:] if hunk.at_end else found


def _scopes(finder: LineFinder, anchors: list[str]) -> list[range]:
    """The blocks that the last anchor opens, inside those that the anchors before it open."""
    scopes: list[range] = []
    for depth, anchor in enumerate(anchors):
        lines = finder.find_phrase(anchor)
        if depth:
            lines = [line for outer in scopes for line in _within(lines, outer) if line > outer.start]
        scopes = list(map(finder.block, lines))
    return scopes


def _within(found: list[int], scope: range) -> list[int]:
    """An anchor that opens no block is just a line above the hunk, and the next match is meant."""
    first = bisect_left(found, scope.start)
    return found[first : first + 1] if len(scope) == 1 else found[first : bisect_left(found, scope.stop)]


def _ceilings(length: int, hunks: list[PatchHunk], matches: list[list[int]]) -> list[int]:
    """For each hunk, the last line where it can start and still leave room for the hunks after it."""
    ceilings: list[int] = []
    limit = length
    for hunk, found in zip(reversed(hunks), reversed(matches), strict=True):
        ceilings.append(limit - len(hunk.old))
        if fitting := bisect_right(found, ceilings[-1]):
            limit = found[fitting - 1]
    return ceilings[::-1]


def _nearest(found: list[int], line: int) -> int:
    after = bisect_left(found, line)
    return min(found[max(after - 1, 0) : after + 1], key=lambda start: abs(start - line))
