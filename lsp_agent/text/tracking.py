"""Changed lines that wait for the user's verdict, followed through whatever is typed around them.

Marks are kept against the text that the agent left, and placed in the present text by a diff. So they come back
if the user undoes and redoes, and nothing has to be done for each key.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Generic, TypeVar

from lsp_agent.text.diff import Hunk, diff_lines
from lsp_agent.text.document import Document, ending_of

T = TypeVar("T")

_ENDING = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Mark(Generic[T]):
    label: T
    start: int
    end: int
    removed: Document
    touched: bool = False
    """The user has typed in it, so taking it back would take their text too."""

    @property
    def growth(self) -> int:
        return self.end - self.start - len(self.removed.lines)


@dataclass(frozen=True)
class Tracked(Generic[T]):
    text: Document
    marks: Sequence[Mark[T]]

    def following(self, current: Document) -> "Tracked[T]":
        """With each mark where it is now. One whose lines are back as they were is left out."""
        marks = self._ending_as(current)
        if current.reads_as(self.text):
            # An edit may have changed nothing but the ends of lines, and been undone.
            return Tracked(current, [] if self.text.text != current.text == self._unmarked.text else marks)
        if current.reads_as(self._unmarked):
            return Tracked(current, [])
        typed = diff_lines(self.text.plain_lines, current.plain_lines)
        ends = [hunk.end for hunk in typed]
        shifts = [0, *(hunk.new_end - hunk.end for hunk in typed)]
        placed = []
        for mark in marks:
            first = bisect_left(ends, mark.start)
            near = list(_reaching(typed, first, mark.end))
            if near and self._is_undone(mark, near, current):
                continue
            inside = [hunk for hunk in near if hunk.start < mark.end and mark.start < hunk.end]
            above = first + sum(hunk.end <= mark.start for hunk in near)
            start, end = (
                _widened(mark, inside)[2:] if inside else (mark.start + shifts[above], mark.end + shifts[above])
            )
            placed.append(Mark(mark.label, start, end, mark.removed, mark.touched or bool(inside)))
        return Tracked(current, placed)

    def edited(self, after: Document, new_label: Callable[[], T]) -> "Tracked[T]":
        """With another edit marked. Where it meets a mark, the two become one, against the text before both."""
        marks: list[Mark[T]] = []
        shift = 0
        for start, end, parts in _joined(self.marks, diff_lines(self.text.lines, after.lines)):
            earlier = [part for part in parts if isinstance(part, Mark)]
            hunks = [part for part in parts if isinstance(part, Hunk)]
            if not hunks:
                marks += (_moved(mark, shift) for mark in earlier)
                continue
            first, shift = start + shift, hunks[-1].new_end - hunks[-1].end
            old = self._restored(start, end, [mark for mark in earlier if not mark.touched])
            new = after.lines[first : end + shift]
            marks += (
                Mark(new_label(), first + hunk.new_start, first + hunk.new_end, Document(old[hunk.start : hunk.end]))
                for hunk in (diff_lines(old, new) if earlier else [Hunk(0, len(old), 0, len(new))])
            )
        return Tracked(after, marks)

    def without(self, labels: Collection[T]) -> "Tracked[T]":
        """Those marks go, and their lines stay."""
        return Tracked(self.text, [mark for mark in self.marks if mark.label not in labels])

    def reverted(self, labels: Collection[T]) -> "Tracked[T]":
        """Those marks go, and what they replaced comes back."""
        lines = self._restored(0, len(self.text.lines), [mark for mark in self.marks if mark.label in labels])
        shrinkage = accumulate(mark.growth * (mark.label in labels) for mark in self.marks)
        kept = [_moved(mark, -by) for mark, by in zip(self.marks, shrinkage, strict=True) if mark.label not in labels]
        return Tracked(Document(lines, bom=self.text.bom), kept)

    @cached_property
    def _unmarked(self) -> Document:
        return self.reverted({mark.label for mark in self.marks}).text

    def _restored(self, start: int, end: int, marks: Sequence[Mark[T]]) -> list[str]:
        """Those lines, with what the marks among them replaced. A line that is no longer the last gets an ending."""
        lines, ending = self.text.lines[start:end], _line_ending(self.text) or "\n"
        for mark in reversed(marks):
            lines[mark.start - start : mark.end - start] = mark.removed.lines
        last = len(lines) - (end == len(self.text.lines))
        return [line if n == last or line[-1] in "\r\n" else line + ending for n, line in enumerate(lines)]

    def _ending_as(self, current: Document) -> Sequence[Mark[T]]:
        """If the user or their editor has changed how lines end, those that were removed follow suit."""
        was, now = _line_ending(self.text), _line_ending(current)
        if was == now or not (was and now):
            return self.marks
        return [replace(mark, removed=Document(_ENDING.sub(now, mark.removed.text))) for mark in self.marks]

    def _is_undone(self, mark: Mark[T], near: Sequence[Hunk], current: Document) -> bool:
        """Among repeated lines, the diff may put the undoing a little to one side of the mark."""
        start, end, new_start, new_end = _widened(mark, near)
        lines = self.text.plain_lines
        original = [*lines[start : mark.start], *mark.removed.plain_lines, *lines[mark.end : end]]
        return current.plain_lines[new_start:new_end] == original


def _line_ending(text: Document) -> str:
    return ending_of(text.lines[0]) if text.lines else ""


def _moved(mark: Mark[T], by: int) -> Mark[T]:
    return replace(mark, start=mark.start + by, end=mark.end + by)


def _joined(marks: Sequence[Mark[T]], hunks: Sequence[Hunk]) -> list[tuple[int, int, list[Mark[T] | Hunk]]]:
    """The stretches of lines in which they overlap or meet."""
    stretches: list[tuple[int, int, list[Mark[T] | Hunk]]] = []
    parts: list[Mark[T] | Hunk] = [*marks, *hunks]
    for part in sorted(parts, key=lambda part: (part.start, part.end)):
        meets = stretches and part.start <= stretches[-1][1]
        start, end, members = stretches.pop() if meets else (part.start, part.end, [])
        members.append(part)
        stretches.append((start, max(end, part.end), members))
    return stretches


def _reaching(hunks: Sequence[Hunk], first: int, line: int) -> Iterator[Hunk]:
    while first < len(hunks) and hunks[first].start <= line:
        yield hunks[first]
        first += 1


def _widened(mark: Mark[T], hunks: Sequence[Hunk]) -> Hunk:
    """The lines of the mark and the hunks together, on both sides of the diff."""
    lead, trail = max(hunks[0].start - mark.start, 0), max(mark.end - hunks[-1].end, 0)
    return Hunk(hunks[0].start - lead, hunks[-1].end + trail, hunks[0].new_start - lead, hunks[-1].new_end + trail)
