"""Learn what commands and other programs change on disk, since editors do not watch it for us.

Where folders can be watched, only the files that were touched are looked at, and the project is listed again
only when something new appears. Elsewhere, each refresh compares the whole project.
"""

import asyncio
import contextlib
import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from lsp_agent.system.files import Signature, signature_of
from lsp_agent.system.folder_watch import FolderWatch
from lsp_agent.workspace.files import DiskEvent, FileError, Listener, Workspace
from lsp_agent.workspace.search import NEVER_SOURCE, Search

MAX_FILES = 200_000
_SETTLE_SECONDS = 0.05
_POLL_SECONDS = 2
_POLLING_SHARE = 0.03
_FEW_FOLDERS = 8

Events = dict[Path, DiskEvent]


class DiskScan(Listener):
    def __init__(self, workspace: Workspace, search: Search) -> None:
        self._workspace, self._search = workspace, search
        self._lock = asyncio.Lock()
        self._stirred = asyncio.Event()
        self._following: asyncio.Task[None] | None = None
        self._began = math.inf
        """When following began, in the unit of file times."""
        self._listed = False
        self._folders: set[str] = set()
        self._holders: set[str] = set()
        """The folders with a listed file in them."""
        self._ignored: set[str] = set()
        self._announced: set[str] = set()
        self._unconfirmed: set[str] = set()
        self._collectors: list[Events] = []
        self.files: dict[str, Signature] = {}
        """What is on disk and not ignored."""
        self.too_large = False
        workspace.listeners.append(self)

    @cached_property
    def _watch(self) -> FolderWatch:
        return FolderWatch(self._stirred.set)

    @property
    def is_watching(self) -> bool:
        return self._watch.working

    def follow(self) -> None:
        """Keep refreshing in the background, for an editor's servers."""
        if self._following is None:
            self._began, self._following = time.time_ns(), asyncio.create_task(self._follow())

    @contextlib.contextmanager
    def collecting(self) -> Iterator[Events]:
        """What refreshes find meanwhile, less what we or the editor wrote."""
        events: Events = {}
        self._collectors.append(events)
        try:
            yield events
        finally:
            self._collectors = [other for other in self._collectors if other is not events]

    async def refresh(self) -> None:
        """Announce what has changed. A cancellation does not stop it, as the events taken would be lost."""
        await asyncio.shield(self._refresh())

    def is_ignored(self, path: Path) -> bool:
        """A file that we have just made may be, until the next listing."""
        return self._listed and (str(path) not in self.files or str(path) in self._unconfirmed)

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        for path in events:
            self._announced.add(str(path))
            if events[path] == DiskEvent.CREATED:
                self._unconfirmed.add(str(path))
            if self.files.pop(str(path), None) or (events[path] == DiskEvent.CREATED and self._listed):
                self.files |= _signatures([str(path)])
            for collector in self._collectors:
                collector.pop(path, None)

    def close(self) -> None:
        if self._following:
            self._following.cancel()
        if "_watch" in vars(self):
            self._watch.close()

    async def _follow(self) -> None:
        while not self.too_large:
            started = time.monotonic()
            self._stirred.clear()
            await self.refresh()
            if self._watch.working:
                await self._stirred.wait()
                await asyncio.sleep(_SETTLE_SECONDS)  # A checkout or a build comes as a burst.
            else:
                await asyncio.sleep(max((time.monotonic() - started) / _POLLING_SHARE, _POLL_SECONDS))

    async def _refresh(self) -> None:
        async with self._lock:
            if self.too_large:
                return
            touched = self._watch.drain()
            if not self._listed or touched is None:
                await self._relist(None)
            elif any(map(self._is_stranger, touched)):
                await self._relist(touched)
            else:
                candidates = [path for path in touched if path in self.files]
                self._announce(self._take(candidates, _signatures(candidates)))

    def _is_stranger(self, path: str) -> bool:
        """Whether only a new listing can tell what became of it. A file that has come and gone needs none."""
        if path in self.files or path in self._ignored or os.path.basename(path) in NEVER_SOURCE:
            return False
        return os.path.lexists(path) or path in self._folders

    async def _relist(self, touched: set[str] | None) -> None:
        """With None, any file may have changed."""
        first = not self._listed
        self._announced.clear()
        try:
            reshaped = touched is None or any(path in self._folders or os.path.isdir(path) for path in touched)
            listing = await self._list(reshaped=reshaped)
        except FileError:
            return
        candidates = listing | self.files.keys() if touched is None else (listing ^ self.files.keys()) | touched
        now = await asyncio.to_thread(_signatures, candidates & listing)
        self._ignored.update(path for path in touched or () if path not in listing and os.path.isfile(path))
        # What we wrote meanwhile is recorded already, and more freshly.
        events = self._take(candidates - self._announced, now)
        self._unconfirmed &= self._announced
        if first:  # A server may have read a file before this first look at it, and it may have changed between.
            events = {file: event for file, event in events.items() if file in now and now[file][1] >= self._began}
        self._announce({} if self.too_large else events)

    async def _list(self, *, reshaped: bool) -> set[str]:
        """Listed again after new watches are added, so that nothing falls between the two.

        `reshaped` says that a folder may have come or gone.
        """
        while True:
            listing = await self._search.files_on_disk(self._workspace.root)
            if not listing.complete or len(listing.files) > MAX_FILES:
                self.too_large = True
                self._watch.close()
                return set()
            self._listed = True
            holders = {file.rpartition(os.sep)[0] for file in listing.files}
            if self._watch.working and (reshaped or holders != self._holders):
                self._folders = await asyncio.to_thread(_folders, str(self._workspace.root), holders)
                self._holders = holders
            if not (reshaped := self._watch.watch(self._folders)):
                return set(listing.files)

    def _take(self, candidates: Iterable[str], now: Mapping[str, Signature]) -> dict[str, DiskEvent]:
        events = {}
        for file in candidates:
            old = self.files.pop(file, None)
            if file in now:
                self.files[file] = now[file]
                if old != now[file]:
                    events[file] = DiskEvent.CHANGED if old else DiskEvent.CREATED
            elif old and not os.path.exists(file):  # Otherwise it has only become ignored.
                events[file] = DiskEvent.DELETED
        return events

    def _announce(self, found: Mapping[str, DiskEvent]) -> None:
        events = {Path(file): event for file, event in found.items()}
        if any(path.name in (".gitignore", ".ignore") for path in events):
            self._ignored.clear()
        self._workspace.announce(events, but=self)
        for collector in self._collectors:
            for path, event in events.items():
                # A file that is made and then written to is still new, and one that is made and removed never was.
                if collector.get(path) != DiskEvent.CREATED:
                    collector[path] = DiskEvent.CHANGED if path in collector and event == DiskEvent.CREATED else event
                elif event == DiskEvent.DELETED:
                    del collector[path]


def _signatures(files: Iterable[str]) -> dict[str, Signature]:
    return {file: signature for file in files if (signature := signature_of(file))}


def _folders(root: str, holders: Iterable[str]) -> set[str]:
    """Those that hold listed files, and those beside them where a file may yet appear.

    A folder with no listed file is empty or ignored. It is watched, but only an empty one is entered.
    """
    folders = {root}
    for folder in holders:
        while folder not in folders and folder.startswith(root):
            folders.add(folder)
            folder = os.path.dirname(folder)
    unexplored = [(folder, True) for folder in folders]
    while unexplored:
        folder, has_listed_files = unexplored.pop()
        with contextlib.suppress(OSError), os.scandir(folder) as found:
            entries = [entry for entry in found if entry.name not in NEVER_SOURCE]
            inner = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            if has_listed_files or len(inner) == len(entries) <= _FEW_FOLDERS:
                unexplored += ((path, False) for path in inner if path not in folders)
                folders.update(inner)
    return folders
