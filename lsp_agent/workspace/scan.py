"""Learn what commands and other programs change on disk, since editors do not watch it for us.

Where folders can be watched, only the files that were touched are looked at, and the project is listed again
only when something new appears. Elsewhere, each refresh compares the whole project.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from lsp_agent.system.folder_watch import FolderWatch
from lsp_agent.workspace.files import DiskEvent, FileError, Listener, Workspace
from lsp_agent.workspace.search import NEVER_SOURCE, Search

MAX_FILES = 200_000
_SETTLE_SECONDS = 0.05
_POLL_SECONDS = 2
_POLLING_SHARE = 0.03
_FEW_FOLDERS = 8

Signature = tuple[int, int, int, int]
Events = dict[Path, DiskEvent]


class DiskScan(Listener):
    def __init__(self, workspace: Workspace, search: Search) -> None:
        self._workspace, self._search = workspace, search
        self._lock = asyncio.Lock()
        self._stirred = asyncio.Event()
        self._following: asyncio.Task[None] | None = None
        self._listed = False
        self._ignored: set[str] = set()
        self._announced: set[str] = set()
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
        self._following = self._following or asyncio.create_task(self._follow())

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
        return self._listed and str(path) not in self.files

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        for path in events:
            self._announced.add(str(path))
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
            pause = _SETTLE_SECONDS if self._watch.working else (time.monotonic() - started) / _POLLING_SHARE
            await asyncio.sleep(pause if self._watch.working else max(pause, _POLL_SECONDS))

    async def _refresh(self) -> None:
        async with self._lock:
            if self.too_large:
                return
            first, touched = not self._listed, self._watch.drain()
            known = self.files.keys() | self._ignored if touched else ()
            strangers = [path for path in touched or () if path not in known and self._matters(path)]
            self._announced.clear()
            if first or touched is None or strangers:
                with contextlib.suppress(FileError):
                    listing = await self._list()
                    candidates = (
                        listing | self.files.keys() if touched is None else (listing ^ self.files.keys()) | touched
                    )
                    now = await asyncio.to_thread(_signatures, candidates & listing)
                    self._ignored |= {path for path in strangers if path not in listing and os.path.isfile(path)}
                    self._take(candidates - self._announced, now, quietly=first or self.too_large)
            else:
                candidates = touched & self.files.keys()
                self._take(candidates, _signatures(candidates), quietly=False)

    def _matters(self, path: str) -> bool:
        """A temporary file that has come and gone does not. A folder that held our files does."""
        if os.path.basename(path) in NEVER_SOURCE:
            return False
        return (
            os.path.lexists(path)
            or path in self._watch.folders
            or any(file.startswith(path + os.sep) for file in self.files)
        )

    async def _list(self) -> set[str]:
        """Listed again after new watches are added, so that nothing falls between the two."""
        while True:
            listing = await self._search.files_on_disk(self._workspace.root)
            if not listing.complete or len(listing.files) > MAX_FILES:
                self.too_large = True
                self._watch.close()
                return set()
            self._listed = True
            unwatched = self._watch.working and _folders(str(self._workspace.root), listing.files) - self._watch.folders
            before = len(self._watch.folders)
            self._watch.watch(unwatched or ())
            if len(self._watch.folders) <= before:
                return set(listing.files)

    def _take(self, candidates: Iterable[str], now: Mapping[str, Signature], *, quietly: bool) -> None:
        events: Events = {}
        for file in candidates:
            old = self.files.pop(file, None)
            if file in now:
                self.files[file] = now[file]
            if quietly or old == now.get(file):
                continue
            if file in now:
                events[Path(file)] = DiskEvent.CHANGED if old else DiskEvent.CREATED
            elif not os.path.exists(file):  # Otherwise it has only become ignored.
                events[Path(file)] = DiskEvent.DELETED
        if any(path.name in (".gitignore", ".ignore") for path in events):
            self._ignored.clear()
        self._workspace.announce(events, but=self)
        for collector in self._collectors:
            collector |= events


def _signatures(files: Iterable[str]) -> dict[str, Signature]:
    signatures = {}
    for file in files:
        try:
            status = os.stat(file)
        except OSError:
            continue
        signatures[file] = (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
    return signatures


def _folders(root: str, files: Iterable[str]) -> set[str]:
    """Those that hold the files, and those beside them where a file may yet appear.

    A folder with no listed file is empty or ignored. It is watched, but only an empty one is entered.
    """
    folders = {root}
    for folder in {os.path.dirname(file) for file in files}:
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
