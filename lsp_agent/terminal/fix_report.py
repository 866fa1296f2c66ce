"""What `lsp-agent fix` shows: progress and a summary on stderr, and the diff or JSON on stdout."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.language.findings import count
from lsp_agent.models.messages import describe_usage
from lsp_agent.repair.budget import Budget
from lsp_agent.repair.outcome import Outcome
from lsp_agent.terminal.output import printable, say, say_diff, warn
from lsp_agent.workspace.change import Change
from lsp_agent.workspace.files import Workspace

_LEFT_LISTED = 40


@contextlib.contextmanager
def progress_bar(files: int) -> Iterator[Callable[[str], None]]:
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("files with errors", total=files)
        yield lambda name: progress.update(task, advance=1, description=printable(name))


@dataclass
class Report:
    workspace: Workspace
    budget: Budget
    written: bool
    outcomes: list[Outcome] = field(default_factory=list)
    unavailable: list[str] = field(default_factory=list)
    no_model: str | None = None
    """Why there was no second tier."""

    @property
    def diff(self) -> str:
        return Change(tuple(outcome.edit for outcome in self.outcomes if outcome.fixes)).diff(self.workspace.name)

    def show(self) -> None:
        say_diff(self.diff)
        fixes = [fix for outcome in self.outcomes for fix in outcome.fixes]
        left = [each for outcome in self.outcomes for each in outcome.left]
        lines = [f"fixed by the {fix.tier}: {self._place(fix.errors)}: {fix.title}" for fix in fixes]
        lines += (
            f"left: {self._place(errors)}: {errors[0].message}\n    {why}" for errors, why, *_ in left[:_LEFT_LISTED]
        )
        lines += (
            [f"...and {len(left) - _LEFT_LISTED} more. --output-format json has all."] if left[_LEFT_LISTED:] else []
        )
        lines += (f"not checked: {reason}" for reason in self.unavailable)
        by_server, by_model = (
            sum(len(fix.errors) for fix in fixes if fix.tier == tier) for tier in ("server", "model")
        )
        remaining = sum(len(each.errors) for each in left)
        if fixes or left:
            done = f"{'Fixed' if self.written else 'Would fix'} {count(by_server + by_model, 'error')}"
            lines.append(f"{done}: {by_server} by the language servers and {by_model} by the model. {remaining} left.")
        elif not self.unavailable:
            lines.append("No errors.")
        if self.budget.requests:
            lines.append(f"{count(self.budget.requests, 'model request')}: {describe_usage(self.budget.usage)}.")
        if self.no_model and (open_to_model := sum(len(each.errors) for each in left if each.wants_model)):
            lines.append(f"A model would try {open_to_model} of those, verified the same way. {self.no_model}")
        warn("\n".join([*lines, *["`lsp-agent undo` takes the fixes back."] * bool(fixes and self.written)]))

    def show_json(self) -> None:
        usage = self.budget.usage
        fixed = [
            {"tier": fix.tier, "title": fix.title, "errors": list(map(self._error, fix.errors))}
            for outcome in self.outcomes
            for fix in outcome.fixes
        ]
        left = [
            {
                "reason": each.reason,
                "choices": [fix.title for fix in each.choices],
                "errors": list(map(self._error, each.errors)),
            }
            for outcome in self.outcomes
            for each in outcome.left
        ]
        report = {
            "written": self.written,
            "fixed": fixed,
            "left": left,
            "rejected": [reason for outcome in self.outcomes for reason in outcome.rejections],
            "not_checked": self.unavailable,
            "no_model": self.no_model,
            "requests": self.budget.requests,
            "usage": {"input": usage.input, "cached": usage.cached, "output": usage.output},
            "cost_usd": usage.cost_usd,
            "diff": self.diff,
        }
        say(json.dumps(report))

    def _place(self, errors: list[Diagnostic]) -> str:
        more = f" and {len(errors) - 1} more" if errors[1:] else ""
        return f"{self.workspace.name(errors[0].path)}:{errors[0].position.line + 1}{more}"

    def _error(self, error: Diagnostic) -> dict[str, Any]:
        name = self.workspace.name(error.path)
        return {"file": name, "line": error.position.line + 1, "code": error.code, "message": error.message}
