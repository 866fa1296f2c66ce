"""The check, at the seam between steps."""

import asyncio
from collections.abc import Sequence

from lsp_agent.agent.events import Checked, Notice
from lsp_agent.agent.turn import Observer, Turn, inert, note
from lsp_agent.language.check import Checker
from lsp_agent.language.findings import Check, list_errors
from lsp_agent.text.phrases import count, list_names
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import DiskEvent, Workspace
from lsp_agent.workspace.scan import MAX_FILES, DiskScan, Events


class Checking(Observer):
    def __init__(self, turn: Turn, checker: Checker, scan: DiskScan, workspace: Workspace) -> None:
        self._turn, self._checker, self._scan, self._workspace = turn, checker, scan, workspace
        self._warming: asyncio.Task[None] | None = None
        self._command_unchecked = False
        self._reminded = False

    def model_thinking(self) -> None:
        self._warming = self._warming or asyncio.create_task(self._warm_up())

    async def _warm_up(self) -> None:
        await self._scan.refresh()
        self._checker.warm_up()

    async def before_change(self, edits: Sequence[FileEdit]) -> None:
        if self._warming:
            await asyncio.shield(self._warming)
        # What others wrote since is not the agent's doing. Without a watcher, asking is too slow for each edit.
        if edits and self._scan.is_watching:
            await self._scan.refresh()
        await self._checker.before_change(edits)

    def after_change(self, edits: Sequence[FileEdit], on_disk: Events | None = None) -> None:
        found, by_command = on_disk or {}, on_disk is not None
        self._command_unchecked |= by_command and self._scan.too_large
        created = {path for path, event in found.items() if event == DiskEvent.CREATED}
        self._checker.record({edit.path for edit in edits} | found.keys(), edits, created, by_command=by_command)

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        check = await self._checker.check(patient=ending)
        if self._command_unchecked:
            check, self._command_unchecked = check or Check(), False
            check.unavailable.append(f"what commands changed, as the project has over {MAX_FILES:,} files.")
        told = [self._report(check)] if check else []
        # A check that has no new errors does not keep a turn going.
        return await self._remind() if ending and not (check and check.new) else told

    async def turn_ended(self) -> None:
        if self._warming:
            self._warming.cancel()
            self._warming = None  # A cancelled task keeps its frames, and with them this turn.
        if pending := self._checker.pending:
            # The next turn starts from the errors as they then are, so this is the last word on these changes.
            check = Check(unavailable=[f"the last changes, as the turn ended before {list_names(pending)} answered."])
            self._turn.add(note(self._report(check)))
            self._turn.emit(Notice(check.describe(self._workspace)))
        self._checker.close()

    async def _remind(self) -> Sequence[str]:
        """The model is told once of the errors that it leaves, and after that the user is."""
        errors = await self._checker.still_broken()
        if not errors:
            return ()
        heading = f"{count(len(errors), 'error')} from this turn still there"
        text = f"{heading}:\n{list_errors(errors, self._workspace)}"
        self._turn.emit(Checked("errors", text))
        if self._reminded:
            places = [f"{self._workspace.name(error.path)}:{error.position.line + 1}" for error in errors]
            self._turn.emit(Notice(f"{heading}: {list_names(places)}"))
            return ()
        self._reminded = True
        return [_tagged("errors", f"{text}\nFix them, or tell the user why they should stay.")]

    def _report(self, check: Check) -> str:
        text = check.describe(self._workspace)
        self._turn.emit(Checked(check.status, text))
        return _tagged(check.status, text)


def _tagged(status: str, text: str) -> str:
    return f'<check status="{status}">\n{inert(text)}\n</check>'
