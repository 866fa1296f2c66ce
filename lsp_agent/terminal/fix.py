"""`lsp-agent fix`: verified fixes for a project, or for the files of a commit."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from lsp_agent.config.layers import load_configuration
from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.language.survey import Survey, survey
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.budget import Budget
from lsp_agent.repair.mending import Mending
from lsp_agent.repair.outcome import Left, Outcome
from lsp_agent.repair.proposals import Proposer
from lsp_agent.runtime.repairs import Repairs
from lsp_agent.system.errors import ExplainedError
from lsp_agent.terminal.fix_report import Report, progress_bar
from lsp_agent.terminal.output import warn
from lsp_agent.terminal.unattended import unattended
from lsp_agent.text.document import Document, same_text
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import Workspace

DEFAULT_MAX_COST = 1.0
# The cap in money cannot hold where the price is unknown.
_MAX_REQUESTS = 500
_FILES_AT_ONCE = 4


async def run_fix(
    root: Path,
    names: Sequence[str],
    flags: dict[str, Any],
    *,
    write: bool,
    as_json: bool,
    max_cost: float | None,
    timeout: float,
) -> int:
    budget = Budget(_MAX_REQUESTS, math.inf, DEFAULT_MAX_COST if max_cost is None else max_cost)
    async with unattended(root, partial(load_configuration, root, flags=flags), lambda emitted: None) as sessions:
        workspace = sessions.services.project.workspace
        for warning in sessions.services.warnings:
            warn(f"lsp-agent: {warning}")
        repairs, report = Repairs(sessions.services), Report(workspace, budget, written=write)
        proposer = None
        try:
            proposer = repairs.proposer(budget) if budget.max_cost else None
        except ExplainedError as error:
            report.no_model = str(error)
        try:
            found = await _survey(repairs.bench, [workspace.resolve(name) for name in names or ["."]], timeout)
            report.unavailable = found.unavailable
            report.outcomes = await _mend_all(repairs, workspace, found, proposer)
        finally:
            await repairs.close()
        report.outcomes = [_unless_overtaken(workspace, outcome) for outcome in report.outcomes]
        if write and (edits := [outcome.edit for outcome in report.outcomes if outcome.fixes]):
            await repairs.land(sessions.new_agent().session, "lsp-agent fix", edits)
    report.show_json() if as_json else report.show()
    remain = any(outcome.left or (outcome.fixes and not write) for outcome in report.outcomes)
    return 1 if remain else 2 if report.unavailable else 0


def _unless_overtaken(workspace: Workspace, outcome: Outcome) -> Outcome:
    """The fixes were verified for a text that is no longer there. Those of other files still hold."""
    if not outcome.fixes or same_text(workspace.read_or_empty(outcome.path), outcome.before):
        return outcome
    dropped = [Left(fix.errors, "the file was changed while it was being fixed") for fix in outcome.fixes]
    return replace(outcome, after=outcome.before, fixes=[], left=dropped + outcome.left)


async def _survey(bench: Bench, targets: Sequence[Path], timeout: float) -> Survey:
    """A commit may hold any file, so one that no server is meant for is no failure. Each server has its own timeout."""
    async with bench.showing({}, math.inf):
        files = (path for path in targets if path.is_relative_to(bench.workspace.root) and path.is_file())
        skipped = {path: reason for path in files if (reason := bench.exclusion(path))}
        for reason in skipped.values():
            warn(f"skipped: {reason}")
        return await survey(bench.pool, bench.search, [path for path in targets if path not in skipped], timeout)


async def _mend_all(repairs: Repairs, workspace: Workspace, found: Survey, proposer: Proposer | None) -> list[Outcome]:
    errors = (each for each in found.diagnostics if each.is_error)
    by_file = {path: list(its) for path, its in groupby(errors, key=lambda error: error.path)}
    texts: dict[Path, Document] = {}
    slots = asyncio.Semaphore(_FILES_AT_ONCE)

    async def mend(path: Path, reported: list[Diagnostic]) -> Outcome:
        async with slots:
            outcome = await _mend(repairs, texts, workspace.read_or_empty(path), reported, proposer)
            advance(workspace.name(path))
            return outcome

    with progress_bar(len(by_file)) as advance:
        return await asyncio.gather(*(mend(*pair) for pair in by_file.items()))


async def _mend(
    repairs: Repairs, texts: dict[Path, Document], text: Document, reported: list[Diagnostic], proposer: Proposer | None
) -> Outcome:
    """The file is looked at afresh, as a fix in another may have mended it, or its compiler may know more."""
    path, bench = reported[0].path, repairs.bench
    outcome = Outcome(path, text, text)
    try:
        if refusal := repairs.refusal(FileEdit(path, text, text)):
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
    lines = {error.position.line for error in errors}
    if unseen := [error for error in reported if error.source == "cargo" and error.position.line not in lines]:
        outcome.left.append(
            Left(unseen, "only the compiler reports it, and that cannot check a text that is not saved")
        )
    return outcome
