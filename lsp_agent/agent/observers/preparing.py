"""A project's first command needs all its files looked at. In a large one, that is done while the model thinks."""

import asyncio
import contextlib

from lsp_agent.agent.on_disk import OnDisk
from lsp_agent.agent.turn import Observer
from lsp_agent.guard.gate import Guard

_LARGE_PROJECT = 5000


class Preparing(Observer):
    def __init__(self, disk: OnDisk, guard: Guard) -> None:
        self._disk, self._guard = disk, guard
        self._work: asyncio.Task[None] | None = None

    def model_thinking(self) -> None:
        self._work = self._work or asyncio.create_task(self._prepare())

    async def turn_ended(self) -> None:
        if self._work:
            self._work.cancel()

    async def _prepare(self) -> None:
        scan = self._disk.scan
        await scan.has_looked.wait()
        if len(scan.files) >= _LARGE_PROJECT or scan.too_large:
            with contextlib.suppress(OSError):  # The command will meet it too, and report it.
                await asyncio.gather(self._disk.baseline.prepare(), self._guard.prepare_sandbox())
