"""Line differences, and the forms in which editors and people take them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from lsp_agent.text.document import Document, Position, TextEdit, ending_of, split_lines

# The exact algorithm keeps one bit per pair of lines. Past this many pairs, one that needs linear memory runs.
_EXACT_PAIRS = 100_000_000
_FEW_LINES = 64
_MAX_EDITS = 50


class Hunk(NamedTuple):
    """Lines `start:end` of the old text became lines `new_start:new_end` of the new."""

    start: int
    end: int
    new_start: int
    new_end: int


def diff_lines(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    if old == new:
        return []
    # Imported here because a session's first request needs no diff.
    from rapidfuzz.distance import Indel, Levenshtein

    if len(old) * len(new) <= _EXACT_PAIRS:
        return _between(Indel.opcodes(old, new).as_matching_blocks())
    if (near := Levenshtein.distance(old, new, score_cutoff=_FEW_LINES)) <= _FEW_LINES:
        return _between(Levenshtein.opcodes(old, new, score_hint=near).as_matching_blocks())
    # The time grows with the lines times the changes. A line that only one side has is in a hunk anyway.
    olds, news = _shared(old, new), _shared(new, old)
    opcodes = Levenshtein.opcodes([old[n] for n in olds], [new[n] for n in news], score_hint=_FEW_LINES)
    pairs = ((olds[a + n], news[b + n], 1) for a, b, size in opcodes.as_matching_blocks() for n in range(size))
    return _between(chain(pairs, [(len(old), len(new), 0)]))


def _shared(lines: Sequence[str], others: Sequence[str]) -> list[int]:
    known = set(others)
    return [number for number, line in enumerate(lines) if line in known]


def _between(runs: Iterable[Iterable[int]]) -> list[Hunk]:
    """The gaps between runs of equal lines, each a start on either side and a length. The last is at the ends."""
    hunks, end, new_end = [], 0, 0
    for start, new_start, length in runs:
        if start > end or new_start > new_end:
            hunks.append(Hunk(end, start, new_end, new_start))
        end, new_end = start + length, new_start + length
    return hunks


def text_edits(before: Document, after: Document) -> list[TextEdit]:
    """The narrowest edits, all in `before`'s positions, that give `after`. Cursors and marks outside stay put."""
    return [_narrow(before, after, hunk) for hunk in _fewer(diff_lines(before.lines, after.lines))]


def _fewer(hunks: list[Hunk]) -> list[Hunk]:
    """Editors take seconds over thousands of edits, so past a number only the widest gaps are kept."""
    cuts = sorted(range(1, len(hunks)), key=lambda after: hunks[after - 1].end - hunks[after].start)[: _MAX_EDITS - 1]
    return [
        hunks[first]._replace(end=hunks[stop - 1].end, new_end=hunks[stop - 1].new_end)
        for first, stop in pairwise([0, *sorted(cuts), len(hunks)] if hunks else [])
    ]


def _narrow(before: Document, after: Document, hunk: Hunk) -> TextEdit:
    from rapidfuzz.distance import Postfix, Prefix

    # Neovim adds a blank line to text inserted after the last line, so such an edit starts on the line above.
    lead = 1 if hunk.start == hunk.end == len(before.lines) > 0 else 0
    old = "".join(before.lines[hunk.start - lead : hunk.end])
    new = "".join(after.lines[hunk.new_start - lead : hunk.new_end])
    # No edge may fall inside a CRLF: LSP has no position there.
    tail = Postfix.similarity(old, new)
    if tail and _inside_crlf(len(old) - tail, old) | _inside_crlf(len(new) - tail, new):
        tail -= 1
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    head = Prefix.similarity(old, new)
    if _inside_crlf(head, old) | _inside_crlf(head, new):
        head -= 1
    first = hunk.start - lead
    return TextEdit(_after(first, old[:head]), _after(first, old), new[head:])


def _inside_crlf(offset: int, text: str) -> bool:
    return offset > 0 and text[offset - 1 : offset + 1] == "\r\n"


def _after(line: int, text: str) -> Position:
    """Where `text` ends if it starts at the beginning of `line`."""
    lines = split_lines(text)
    if not lines or ending_of(lines[-1]):
        return Position(line + len(lines), 0)
    return Position(line + len(lines) - 1, len(lines[-1]))


def unified(old: Sequence[str], new: Sequence[str], hunks: Sequence[Hunk], context: int = 2) -> Iterator[str]:
    """The lines of a unified diff, without file headers."""
    groups: list[list[Hunk]] = []
    for hunk in hunks:
        if groups and hunk.start - groups[-1][-1].end <= 2 * context:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    for group in groups:
        first, last = group[0], group[-1]
        lead, trail = min(context, first.start), min(context, len(old) - last.end)
        old_span = _span(first.start - lead, last.end + trail)
        yield f"@@ -{old_span} +{_span(first.new_start - lead, last.new_end + trail)} @@"
        shown = first.start - lead
        for hunk in group:
            yield from (f" {line}" for line in old[shown : hunk.start])
            yield from (f"-{line}" for line in old[hunk.start : hunk.end])
            yield from (f"+{line}" for line in new[hunk.new_start : hunk.new_end])
            shown = hunk.end
        yield from (f" {line}" for line in old[shown : shown + trail])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
