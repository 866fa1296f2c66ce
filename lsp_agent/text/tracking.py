"""Changed lines that wait for the user's verdict, followed through whatever is typed around them.

Marks are kept against the text that the agent left, and placed in the present text by a diff. So they come back
if the user undoes and redoes, and nothing has to be done for each key.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Generic, TypeVar

from lsp_agent.text.diff import Hunk, diff_lines
from lsp_agent.text.document import Document
from lsp_agent.text.merge import rebase

T = TypeVar("T")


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

    def placed(self, current: Document) -> list[Mark[T]]:
        """Where each mark is now. One whose lines are back as they were is left out."""
        if current.reads_as(self.text):
            return list(self.marks)
        if current.reads_as(self.reverted(self.marks).text):
            return []
        typed = diff_lines(self.text.plain_lines, current.plain_lines)
        ends = [hunk.end for hunk in typed]
        shifts = [0, *(hunk.new_end - hunk.end for hunk in typed)]
        placed = []
        for mark in self.marks:
            first = bisect_left(ends, mark.start)
            near = list(_reaching(typed, first, mark.end))
            if near and self._is_undone(mark, near, current):
                continue
            inside = [hunk for hunk in near if hunk.start < mark.end and mark.start < hunk.end]
            above = first + sum(hunk.end <= mark.start for hunk in near)
            start, end = (
                _widened(mark, inside)[2:] if inside else (mark.start + shifts[above], mark.end + shifts[above])
            )
            placed.append(replace(mark, start=start, end=end, touched=bool(inside)))
        return placed

    def reverted(self, unwanted: Collection[Mark[T]]) -> "Tracked[T]":
        labels = {mark.label for mark in unwanted}
        lines = self.text.lines.copy()
        for mark in reversed(self.marks):
            if mark.label in labels:
                lines[mark.start : mark.end] = mark.removed.lines
        shrinkage = accumulate(mark.growth * (mark.label in labels) for mark in self.marks)
        kept = [
            replace(mark, start=mark.start - by, end=mark.end - by)
            for mark, by in zip(self.marks, shrinkage, strict=True)
            if mark.label not in labels
        ]
        return Tracked(Document(lines, bom=self.text.bom), kept)

    def without(self, unwanted: Collection[Mark[T]], current: Document) -> Document | None:
        """The present text with those marks taken back. None if that would clash with typing."""
        return rebase(self.text, self.reverted(unwanted).text, current)

    def _is_undone(self, mark: Mark[T], near: Sequence[Hunk], current: Document) -> bool:
        """Among repeated lines, the diff may put the undoing a little to one side of the mark."""
        start, end, new_start, new_end = _widened(mark, near)
        lines = self.text.plain_lines
        original = [*lines[start : mark.start], *mark.removed.plain_lines, *lines[mark.end : end]]
        return current.plain_lines[new_start:new_end] == original


def _reaching(hunks: Sequence[Hunk], first: int, line: int) -> Iterator[Hunk]:
    while first < len(hunks) and hunks[first].start <= line:
        yield hunks[first]
        first += 1


def _widened(mark: Mark[T], hunks: Sequence[Hunk]) -> Hunk:
    """The lines of the mark and the hunks together, on both sides of the diff."""
    lead, trail = max(hunks[0].start - mark.start, 0), max(mark.end - hunks[-1].end, 0)
    return Hunk(hunks[0].start - lead, hunks[-1].end + trail, hunks[0].new_start - lead, hunks[-1].new_end + trail)
