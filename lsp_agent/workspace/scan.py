"""Learn what commands and other programs changed on disk, by comparing listings of the project."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from lsp_agent.workspace.files import DiskEvent, Step, Workspace
from lsp_agent.workspace.search import Search

MAX_FILES = 100_000

Signature = tuple[int, int, int, int]


class DiskScan:
    def __init__(self, workspace: Workspace, search: Search) -> None:
        self._workspace, self._search = workspace, search
        self._lock = asyncio.Lock()
        self._announced: set[str] = set()
        self.files: dict[str, Signature] | None = None
        """What is on disk and not ignored. None before the first scan."""
        self.too_large = False
        workspace.listeners.append(self)

    async def refresh(self) -> dict[Path, DiskEvent]:
        """Announce and return what changed since the last scan, less what was announced already."""
        async with self._lock:
            if self.too_large:
                return {}
            self._announced.clear()
            listing = await self._search.files_on_disk(self._workspace.root)
            self.too_large = not listing.complete or len(listing.files) > MAX_FILES
            if self.too_large:
                return {}
            new = await asyncio.to_thread(_signatures, listing.files)
            new = {file: new[file] for file in new.keys() - self._announced} | _signatures([*self._announced])
            old, self.files = self.files, new
            if old is None:
                return {}
            events = {Path(file): DiskEvent.DELETED for file in old.keys() - new.keys() if not os.path.exists(file)}
            for file, _ in new.items() - old.items():
                events[Path(file)] = DiskEvent.CHANGED if file in old else DiskEvent.CREATED
        self._workspace.announce(events)
        return events

    def is_ignored(self, path: Path) -> bool:
        return self.files is not None and str(path) not in self.files

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        """Buffers are not on disk."""

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        if self.files is None:
            return
        for path, event in events.items():
            if self.files.pop(str(path), None) or event == DiskEvent.CREATED:
                self._announced.add(str(path))
                self.files |= _signatures([str(path)])


def _signatures(files: list[str]) -> dict[str, Signature]:
    signatures = {}
    for file in files:
        try:
            status = os.stat(file)
        except OSError:
            continue
        signatures[file] = (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
    return signatures
