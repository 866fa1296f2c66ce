"""With checks off nothing asks about the disk at each step, so a turn that ran commands asks once, at its end."""

import contextlib
from collections.abc import Sequence

from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.scan import DiskScan, Events


class ChangedFiles(Observer):
    def __init__(self, turn: Turn, scan: DiskScan) -> None:
        self._turn, self._scan = turn, scan
        self._since_first_command = contextlib.ExitStack()
        self._found: Events | None = None

    async def before_change(self, edits: Sequence[FileEdit]) -> None:
        if not edits and self._found is None:
            await self._scan.refresh()
            self._found = self._since_first_command.enter_context(self._scan.collecting())

    async def turn_ended(self) -> None:
        if self._found is not None:
            with self._since_first_command:
                await self._scan.refresh()
            self._turn.changed |= dict.fromkeys(self._found)
