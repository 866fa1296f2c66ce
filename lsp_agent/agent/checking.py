"""The check, at the seam between steps."""

import asyncio
import contextlib
from collections.abc import Collection, Sequence
from pathlib import Path

from lsp_agent.agent.events import Checked
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.language.check import Checker
from lsp_agent.language.findings import Check, count, list_errors
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import FileError, Workspace
from lsp_agent.workspace.scan import MAX_FILES, DiskScan


class Checking(Observer):
    def __init__(self, turn: Turn, checker: Checker, scan: DiskScan, workspace: Workspace) -> None:
        self._turn, self._checker, self._scan, self._workspace = turn, checker, scan, workspace
        self._warming: asyncio.Task[None] | None = None
        self._command_unchecked = False
        self._reminded = False

    def model_thinking(self) -> None:
        self._warming = self._warming or asyncio.create_task(self._warm_up())

    async def _warm_up(self) -> None:
        with contextlib.suppress(FileError):
            await self._scan.refresh()
        self._checker.warm_up()

    async def before_change(self, paths: Collection[Path] | None) -> None:
        if self._warming:
            await asyncio.shield(self._warming)
        await self._checker.before_change(paths)

    async def after_change(self, edits: Sequence[FileEdit], *, by_command: bool) -> None:
        paths = {edit.path for edit in edits}
        if by_command:
            found = await self._scan.refresh()
            self._turn.changed |= dict.fromkeys(found)
            paths |= found.keys()
            self._command_unchecked |= self._scan.too_large
        self._checker.record(paths, edits)

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        check = await self._checker.check(patient=ending)
        if self._command_unchecked:
            check, self._command_unchecked = check or Check(), False
            check.unavailable.append(f"what commands changed, as the project has over {MAX_FILES:,} files.")
        if ending and not (check and check.new):
            if check or self._checker.pending:
                self._report(check or Check(pending=["A language server"]))
            return await self._remind()
        return [self._report(check)] if check else []

    async def _remind(self) -> Sequence[str]:
        errors = await self._checker.still_broken()
        if not errors:
            return ()
        text = f"{count(len(errors), 'error')} from this turn still there:\n{list_errors(errors, self._workspace.name)}"
        self._turn.emit(Checked("errors", text))
        reminded, self._reminded = self._reminded, True
        return () if reminded else [_tagged("errors", f"{text}\nFix them, or tell the user why they should stay.")]

    def _report(self, check: Check) -> str:
        text = check.describe(self._workspace.name)
        self._turn.emit(Checked(check.status, text))
        return _tagged(check.status, text)

    async def turn_ended(self) -> None:
        if self._warming:
            self._warming.cancel()
        self._checker.close()


def _tagged(status: str, text: str) -> str:
    return f'<check status="{status}">\n{text}\n</check>'
