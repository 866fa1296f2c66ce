"""Which errors a save may have fixed, and when it may not at all."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from lsp_agent.guard.sandbox.repositories import git_folders
from lsp_agent.language.diagnostics import Diagnostic, compare
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.faults import cause_of, is_syntax_error
from lsp_agent.repair.outcome import Fix
from lsp_agent.repair.past import Past
from lsp_agent.repair.verification import Trial
from lsp_agent.text.document import Document
from lsp_agent.text.merge import rebase
from lsp_agent.workspace.change import FileEdit

_UNDER_WAY = ("HEAD.lock", "rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD")
# An editor takes this long to reload its files, and a server to read them.
_SETTLING_SECONDS = 3


def is_switching_branch(root: Path) -> bool:
    return any(
        time.time() - os.path.getmtime(f"{folder}/HEAD") < _SETTLING_SECONDS
        or any(os.path.exists(f"{folder}/{name}") for name in _UNDER_WAY)
        for folder in git_folders(str(root), ())
        if os.path.isfile(f"{folder}/HEAD")
    )


def fresh_errors(at_opening: list[Diagnostic], now: list[Diagnostic], unfinished: int | None) -> list[Diagnostic]:
    """In code that does not parse, no other error can be believed."""
    if not now or any(error.is_error and is_syntax_error(error) for error in now):
        return []
    new = compare({now[0].path: at_opening}, {now[0].path: now}).new
    return [error for error in now if error in new and error.is_error and error.position.line != unfinished]


def identity_of(error: Diagnostic) -> tuple[Path, tuple[str, str], str]:
    """It holds while the faulty line stays as it is, wherever that moves."""
    return error.path, cause_of(error), error.source_line


def lines_of(errors: Sequence[Diagnostic], text: Document) -> list[int] | None:
    """Where their lines are now. None if the user has typed over one."""
    lines = []
    for error in errors:
        alike = [number for number, line in enumerate(text.plain_lines) if line.strip() == error.source_line]
        if not alike:
            return None
        lines.append(min(alike, key=lambda number: abs(number - error.position.line)))
    return lines


async def still_verifies(bench: Bench, edit: FileEdit, errors: Sequence[Diagnostic], text: Document) -> bool:
    """Typing on other lines may have mended the errors in another way, or changed what the fix relies on."""
    assert edit.before
    assert edit.after
    if text.reads_as(edit.before):
        return True
    if not lines_of(errors, text) or not (merged := rebase(edit.before, edit.after, text)):
        return False
    async with bench.showing({edit.path: text}):
        problems, known = await bench.problems(edit.path, text), set(map(identity_of, errors))
        if not (present := [problem for problem in problems if identity_of(problem) in known]):
            return False
        trial = Trial(bench, present, text, Past(bench, present))
        # A line that reads the same may have an error of its own.
        trial.required = (await trial.fate_of(present, merged)).gone
        return len(trial.required) >= len(errors) and not await trial.whole(merged)


def still_applies(fix: Fix, text: Document) -> bool:
    assert fix.edit.before
    assert fix.edit.after
    merged = rebase(fix.edit.before, fix.edit.after, text)
    return bool(merged and not merged.reads_as(text) and lines_of(fix.errors, text))
