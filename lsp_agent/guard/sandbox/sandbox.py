"""The sandbox of one workspace. It is built before a run's first request, so the rest is imported on first use."""

import asyncio
import os
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.guard.sandbox.confined import Confined
from lsp_agent.guard.sandbox.grant import Bounds, Grant, Saves
from lsp_agent.system.processes import Processes

if TYPE_CHECKING:
    from lsp_agent.guard.sandbox.enclosure import Enclosure


class Sandbox:
    def __init__(self, root: Path, processes: Processes, saved_since: Saves = lambda since: ()) -> None:
        self._root, self._processes, self._saved_since = root, processes, saved_since
        self._opening: asyncio.Task[Enclosure | str] | None = None
        self.name = "none"
        """The backend, once `problem` has answered."""

    @cached_property
    def temp(self) -> Path:
        """The TMPDIR of every command. Asking for it creates nothing."""
        return Path(os.path.realpath(tempfile.gettempdir()), f"lsp-agent-{os.urandom(4).hex()}", "tmp")

    async def problem(self) -> str | None:
        """Why no backend works, and the remedy."""
        opened = await self._open()
        return opened if isinstance(opened, str) else None

    async def exposed(self, bounds: Bounds) -> list[str]:
        opened = await self._open()
        return [] if isinstance(opened, str) else await opened.exposed(bounds)

    async def prepare(self, bounds: Bounds) -> None:
        """Search the workspace for secrets now, so that a command has only to look for news."""
        if not isinstance(opened := await self._open(), str):
            await opened.shielded(bounds)

    async def confine(self, command: Sequence[str], grant: Grant, bounds: Bounds) -> Confined:
        opened = await self._open()
        if isinstance(opened, str):
            raise OSError(opened)
        return await opened.confine(command, grant, bounds)

    async def close(self) -> None:
        if self._opening and not isinstance(opened := await self._open(), str):
            await opened.close()

    async def _open(self) -> "Enclosure | str":
        from lsp_agent.guard.sandbox.choice import open_enclosure

        if self._opening is None:
            self._opening = asyncio.create_task(
                open_enclosure(self._root, self.temp, self._processes, self._saved_since)
            )
        opened = await asyncio.shield(self._opening)
        if not isinstance(opened, str):
            self.name = opened.backend.name
        return opened
