"""`lsp-agent fix`: verified fixes for a project, or for the files of a commit."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lsp_agent.config.layers import load_configuration
from lsp_agent.repair.sweep import Sweep
from lsp_agent.runtime.repairs import Repairs
from lsp_agent.terminal.fix_report import progress_bar, show, show_json
from lsp_agent.terminal.output import warn
from lsp_agent.terminal.without_editor import without_editor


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
    async with without_editor(root, partial(load_configuration, root, flags=flags)) as sessions:
        for warning in sessions.services.warnings:
            warn(f"lsp-agent: {warning}")
        sweep = Sweep(repairs := Repairs(sessions.services), max_cost)
        try:
            await sweep.survey(names, timeout)
            with progress_bar(len(sweep.faulty)) as advance:
                await sweep.mend(advance)
            if write and sweep.change.edits:
                await repairs.land(sessions.new_agent().session, "lsp-agent fix", sweep.change.edits)
        finally:
            await repairs.close()
    (show_json if as_json else show)(sweep, written=write)
    remain = any(outcome.left or (outcome.fixes and not write) for outcome in sweep.outcomes)
    return 1 if remain else 2 if sweep.unavailable else 0
