"""Whether a text is a fix: it is honest, the errors are gone, and nothing is new in the file or its dependents."""

from collections.abc import Sequence
from typing import NamedTuple

from lsp_agent.language.diagnostics import Diagnostic, compare
from lsp_agent.language.findings import list_errors
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.faults import is_advice
from lsp_agent.repair.honesty import objection
from lsp_agent.repair.python_imports import closes_a_cycle
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit

_ERRORS_NAMED = 3


class Rejection(NamedTuple):
    reason: str
    detail: str = ""
    new: Sequence[Diagnostic] = ()
    """Set where the errors are gone, and others have come in the same file."""


class Trial:
    """Of texts against one that is on the bench. It lasts for one turn there."""

    def __init__(self, bench: Bench, errors: Sequence[Diagnostic], text: Document, problems: list[Diagnostic]) -> None:
        self.bench, self.errors, self.text, self._problems = bench, errors, text, problems
        self.path = errors[0].path
        self.required = errors
        """Those that must go. A fix may account for the others too."""

    async def in_file(self, after: Document) -> Rejection | None:
        if reason := objection(FileEdit(self.path, self.text, after), self.errors):
            return Rejection(reason)
        if self.path.suffix == ".py" and closes_a_cycle(self.bench.workspace, self.path, self.text, after):
            return Rejection("it makes an import circular")
        now = await self.bench.problems(self.path, after)
        if remaining := compare({self.path: list(self.required)}, {self.path: now}).kept:
            return Rejection("the error is still there", self._list(remaining))
        new = compare({self.path: self._problems}, {self.path: now}).new
        new = [problem for problem in new if problem.is_error or not is_advice(problem)]
        return Rejection("it adds a problem", self._list(new), new) if new else None

    async def beyond(self, after: Document) -> Rejection | None:
        harm = await self.bench.harm(FileEdit(self.path, self.text, after))
        return Rejection("it breaks another file", self._list(harm)) if harm else None

    async def whole(self, after: Document) -> Rejection | None:
        return await self.in_file(after) or await self.beyond(after)

    def _list(self, errors: Sequence[Diagnostic]) -> str:
        return list_errors(errors[:_ERRORS_NAMED], self.bench.workspace)


async def open_trial(bench: Bench, errors: Sequence[Diagnostic], text: Document) -> Trial:
    return Trial(bench, errors, text, await bench.problems(errors[0].path, text))
