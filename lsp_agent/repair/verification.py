"""Whether a text is a fix: it is honest, the errors are gone, and nothing is new in the file or its dependents.

A checker says nothing of what it cannot resolve, so dropping an import hides errors. They are not new when it is back.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from lsp_agent.language.diagnostics import Diagnostic, compare
from lsp_agent.language.findings import list_errors
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.faults import is_advice
from lsp_agent.repair.honesty import objection
from lsp_agent.repair.past import Past
from lsp_agent.repair.python_cycles import closes_a_cycle
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit

_ERRORS_NAMED = 3


class Rejection(NamedTuple):
    reason: str
    detail: str = ""
    new: Sequence[Diagnostic] = ()
    """Set where the errors are gone, and others have come in the same file."""


class Fate(NamedTuple):
    gone: list[Diagnostic]
    left: list[Diagnostic]
    """As they are in the new text."""


class Trial:
    """Of texts against one that is on the bench. It lasts for one turn there."""

    def __init__(self, bench: Bench, errors: Sequence[Diagnostic], text: Document, past: Past | None = None) -> None:
        self.bench, self.errors, self.text, self.past = bench, errors, text, past
        self.revived: defaultdict[Document, list[Diagnostic]] = defaultdict(list)
        """For each text that has passed, the old errors that it brings back."""
        self._problems: dict[Document, list[Diagnostic]] = {}
        self._harm: dict[Document, list[Diagnostic]] = {}
        self.path = errors[0].path
        self.required = errors
        """Those that must go. A fix may account for the others too."""

    async def in_file(self, after: Document) -> Rejection | None:
        if reason := objection(FileEdit(self.path, self.text, after), self.errors):
            return Rejection(reason)
        if self.path.suffix == ".py" and closes_a_cycle(self.bench.workspace, self.path, self.text, after):
            return Rejection("it makes an import circular")
        _, new, surviving = await self._compare(after)
        if remaining := [error for error in self.required if _spot(error) in surviving]:
            return Rejection("the error is still there", self._list(remaining))
        new = await self._unless_old(after, [problem for problem in new if problem.is_error or not is_advice(problem)])
        return Rejection("it adds a problem", self._list(new), new) if new else None

    async def beyond(self, after: Document) -> Rejection | None:
        if after not in self._harm:
            harm = await self.bench.harm(FileEdit(self.path, self.text, after))
            self._harm[after] = await self._unless_old(after, harm)
        harm = self._harm[after]
        return Rejection("it breaks another file", self._list(harm)) if harm else None

    async def whole(self, after: Document) -> Rejection | None:
        return await self.in_file(after) or await self.beyond(after)

    async def fate_of(self, errors: Sequence[Diagnostic], after: Document) -> Fate:
        now, _, surviving = await self._compare(after)
        spots = set(map(_spot, errors))
        others = [problem for problem in self._problems[self.text] if _spot(problem) not in spots]
        revived = {_spot(error) for error in self.revived[after] if error.path == self.path}
        ours = {each for each in compare({self.path: others}, {self.path: now}).new if _spot(each) not in revived}
        gone = [error for error in errors if _spot(error) not in surviving]
        return Fate(gone, [problem for problem in now if problem in ours and problem.is_error])

    async def _unless_old(self, after: Document, problems: list[Diagnostic]) -> list[Diagnostic]:
        if not (problems and self.past):
            return problems
        if not (new := await self.past.unheard_of(FileEdit(self.path, self.text, after), problems)):
            self.revived[after] += [each for each in problems if each.is_error and each not in self.revived[after]]
        return new

    async def _compare(self, after: Document) -> tuple[list[Diagnostic], list[Diagnostic], set[Hashable]]:
        """The problems there, those that are new, and where the old ones that survive were.

        All are compared. Alone, an error would seem to have moved to any other line that reads the same.
        """
        for text in (self.text, after):
            if text not in self._problems:
                self._problems[text] = await self.bench.problems(self.path, text)
        old, now = self._problems[self.text], self._problems[after]
        new, _, gone = compare({self.path: old}, {self.path: now})
        return now, new, set(map(_spot, set(old).difference(gone)))

    def _list(self, errors: Sequence[Diagnostic]) -> str:
        return list_errors(errors[:_ERRORS_NAMED], self.bench.workspace)


def _spot(problem: Diagnostic) -> Hashable:
    return problem.position, problem.is_error
