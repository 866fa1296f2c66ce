"""Fix all the errors in some files and folders, for `lsp-agent fix` and `/fix`. Nothing is written here."""

import asyncio
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Protocol

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.language.survey import survey
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.budget import Budget
from lsp_agent.repair.mending import Mending
from lsp_agent.repair.outcome import Left, Outcome
from lsp_agent.repair.proposals import Proposer
from lsp_agent.system.errors import ExplainedError
from lsp_agent.text.document import Document, same_text
from lsp_agent.workspace.change import Change, FileEdit

_DEFAULT_MAX_COST = 1.0
# The cap in money cannot hold where the price is unknown.
_MAX_REQUESTS = 500
_SURVEY_SECONDS = 300
_FILES_AT_ONCE = 4


class Workshop(Protocol):
    bench: Bench

    def proposer(self, budget: Budget) -> Proposer: ...

    def refusal(self, edit: FileEdit) -> str | None: ...

    async def close(self) -> None: ...


class Sweep:
    def __init__(self, workshop: Workshop, max_cost: float | None) -> None:
        self._workshop, self._bench, self.workspace = workshop, workshop.bench, workshop.bench.real
        self.budget = Budget(_MAX_REQUESTS, math.inf, _DEFAULT_MAX_COST if max_cost is None else max_cost)
        self._texts: dict[Path, Document] = {}
        self.faulty: dict[Path, list[Diagnostic]] = {}
        self.outcomes: list[Outcome] = []
        self.skipped: list[str] = []
        self.unavailable: list[str] = []
        self.no_model: str | None = None
        """Why there is no second tier."""

    @property
    def change(self) -> Change:
        return Change(tuple(outcome.edit for outcome in self.outcomes if outcome.fixes))

    async def survey(self, names: Sequence[str], timeout: float = _SURVEY_SECONDS) -> None:
        """A commit may hold any file, so one that no server is meant for is no failure."""
        bench, targets = self._bench, [self.workspace.resolve(name) for name in names or ["."]]
        async with bench.showing({}, math.inf):
            files = (path for path in targets if path.is_relative_to(self.workspace.root) and path.is_file())
            skipped = {path: reason for path in files if (reason := bench.exclusion(path))}
            found = await survey(bench.pool, bench.search, [path for path in targets if path not in skipped], timeout)
        errors = (each for each in found.diagnostics if each.is_error)
        self.faulty = {path: list(its) for path, its in groupby(errors, key=lambda error: error.path)}
        self.skipped, self.unavailable = list(skipped.values()), found.unavailable

    async def mend(self, done: Callable[[str], None] = lambda name: None) -> None:
        proposer, slots = None, asyncio.Semaphore(_FILES_AT_ONCE)
        try:
            proposer = self._workshop.proposer(self.budget) if self.budget.max_cost else None
        except ExplainedError as error:
            self.no_model = str(error)

        async def mend_file(path: Path) -> Outcome:
            async with slots:
                outcome = await self._mend(path, proposer)
                done(self.workspace.name(path))
                return outcome

        self.outcomes = await asyncio.gather(*map(mend_file, self.faulty))
        self.drop_overtaken()

    def drop_overtaken(self) -> None:
        """Those fixes were verified for a text that is no longer there. The other files' still hold."""
        for place, outcome in enumerate(self.outcomes):
            if outcome.fixes and not same_text(self.workspace.read_or_empty(outcome.path), outcome.before):
                dropped = [Left(fix.errors, "the file was changed while it was being fixed") for fix in outcome.fixes]
                self.outcomes[place] = replace(outcome, after=outcome.before, fixes=[], left=dropped + outcome.left)

    async def _mend(self, path: Path, proposer: Proposer | None) -> Outcome:
        """The file is looked at afresh, as a fix in another may have mended it, or its compiler may know more."""
        bench, texts, reported, text = self._bench, self._texts, self.faulty[path], self.workspace.read_or_empty(path)
        outcome = Outcome(path, text, text)
        try:
            if refusal := self._workshop.refusal(FileEdit(path, text, text)):
                raise ExplainedError(refusal)
            async with bench.showing(texts):
                errors = [each for each in await bench.problems(path, text) if each.is_error]
        except ExplainedError as error:
            outcome.left.append(Left(reported, str(error).removesuffix(".")))
            return outcome
        if errors:
            texts[path] = text
            outcome = await Mending(bench, texts, errors).run(proposer)
            if not outcome.fixes:
                del texts[path]
        revived = (error for fix in outcome.fixes for error in fix.revived if error.path == path)
        outcome.left += (Left([error], "it is an old error, which the missing import hid") for error in revived)
        lines = {error.position.line for error in errors}
        if unseen := [error for error in reported if error.source == "cargo" and error.position.line not in lines]:
            outcome.left.append(
                Left(unseen, "only the compiler reports it, and that cannot check a text that is not saved")
            )
        return outcome
