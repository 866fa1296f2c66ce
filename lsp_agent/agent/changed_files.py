"""With checks off nothing watches the disk, so a turn that ran commands compares it once, at its end."""

from collections.abc import Collection
from pathlib import Path

from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.workspace.scan import DiskScan


class ChangedFiles(Observer):
    def __init__(self, turn: Turn, scan: DiskScan) -> None:
        self._turn, self._scan = turn, scan
        self._ran_command = False

    async def before_change(self, paths: Collection[Path] | None) -> None:
        if paths is None and not self._ran_command:
            self._ran_command = True
            await self._scan.refresh()

    async def turn_ended(self) -> None:
        if self._ran_command:
            self._turn.changed |= dict.fromkeys(await self._scan.refresh())
