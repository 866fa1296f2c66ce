"""What `lsp-agent fix` shows: progress and a summary on stderr, and the diff or JSON on stdout."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.repair.summary import findings, totals
from lsp_agent.repair.sweep import Sweep
from lsp_agent.terminal.output import printable, say, say_diff, warn


@contextlib.contextmanager
def progress_bar(files: int) -> Iterator[Callable[[str], None]]:
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("files with errors", total=files)
        yield lambda name: progress.update(task, advance=1, description=printable(name))


def show(sweep: Sweep, *, written: bool) -> None:
    say_diff(sweep.change.diff(sweep.workspace.name))
    undoing = ["`lsp-agent undo` takes the fixes back."] * bool(written and sweep.change.edits)
    warn("\n".join([*findings(sweep), *totals(sweep, written=written), *undoing]))


def show_json(sweep: Sweep, *, written: bool) -> None:
    def listed(errors: Sequence[Diagnostic]) -> list[dict[str, Any]]:
        return [
            {"file": name(each.path), "line": each.position.line + 1, "code": each.code, "message": each.message}
            for each in errors
        ]

    usage, name = sweep.budget.usage, sweep.workspace.name
    fixed = [
        {"tier": fix.tier, "title": fix.title, "errors": listed(fix.errors), "revived": listed(fix.revived)}
        for outcome in sweep.outcomes
        for fix in outcome.fixes
    ]
    left = [
        {"reason": each.reason, "choices": [fix.title for fix in each.choices], "errors": listed(each.errors)}
        for outcome in sweep.outcomes
        for each in outcome.left
    ]
    report = {
        "written": written,
        "fixed": fixed,
        "left": left,
        "rejected": [reason for outcome in sweep.outcomes for reason in outcome.rejections],
        "skipped": sweep.skipped,
        "not_checked": sweep.unavailable,
        "no_model": sweep.no_model,
        "requests": sweep.budget.requests,
        "usage": {"input": usage.input, "cached": usage.cached, "output": usage.output},
        "cost_usd": usage.cost_usd,
        "diff": sweep.change.diff(name),
    }
    say(json.dumps(report))
