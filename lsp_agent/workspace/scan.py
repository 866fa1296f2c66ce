"""Learn what commands and other programs change on disk, since editors do not watch it for us.

Where folders can be watched, only the files that were touched are looked at, and only what is new is listed.
Elsewhere, each refresh compares the whole project.
"""

import asyncio
import contextlib
import math
import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from lsp_agent.system.aside import aside_if_many
from lsp_agent.system.files import Signature, signature_of
from lsp_agent.system.folder_watch import FolderWatch
from lsp_agent.workspace.files import DiskEvent, FileError, Listener, Workspace
from lsp_agent.workspace.search import NEVER_SOURCE, Search, within

MAX_FILES = 200_000
_SETTLE_SECONDS = 0.05
_POLL_SECONDS = 2
_POLLING_SHARE = 0.03
_FEW_FOLDERS = 8
_FEW_PLACES = 200
"""For more, it is as quick to list the whole project."""
_IGNORE_FILES = tuple(os.sep + name for name in (".gitignore", ".ignore", ".rgignore"))
_CLOCK_SLACK_NS = 2_000_000_000
"""The coarsest tick of a file system's clock."""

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
        """The folders that have had a listed file somewhere under them."""
        self._looked = 0
        """When the last refresh began, in the unit of file times."""
        self._ignored: set[str] = set()
        self._announced: set[str] = set()
        self._unconfirmed: set[str] = set()
        self._collectors: list[Events] = []
        self.files: dict[str, Signature] = {}
        """What is on disk and not ignored."""
        self.too_large = False
        self.has_looked = asyncio.Event()
        """Set once the first refresh is over."""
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
            began, touched = time.time_ns(), self._watch.drain()
            if not self._listed or touched is None:
                await self._relist(None, None)
            elif any(map(_is_ignore_file, touched)):
                await self._relist(touched, None)
            elif strangers := set(filter(self._is_stranger, touched)):
                await self._relist(touched, strangers | self._unconfirmed)
            else:
                candidates = [path for path in touched if path in self.files]
                self._announce(self._take(candidates, _signatures(candidates)))
            self._looked = began
            self.has_looked.set()

    def _is_stranger(self, path: str) -> bool:
        """Whether only a new listing can tell what became of it. A file that has come and gone needs none."""
        if path in self.files or path in self._ignored or os.path.basename(path) in NEVER_SOURCE:
            return False
        return os.path.lexists(path) or path in self._folders

    async def _relist(self, touched: set[str] | None, places: set[str] | None) -> None:
        """With None for `touched` any file may have changed, and with None for `places` any may have come or gone."""
        first = not self._listed
        self._announced.clear()
        if places is None:
            self._ignored.clear()
        moved = self._forget_folders(touched)
        try:
            listing, places = await self._list(places, touched or set())
        except FileError:
            return
        if touched is None:
            candidates, present = listing.union(self.files), listing
        elif places is None:
            candidates = (listing ^ self.files.keys()) | touched
            present = candidates & listing
        else:
            candidates = listing | touched | places | set(within(self.files, moved))
            present = listing | (touched.difference(within(touched, places)) & self.files.keys())
        now = await aside_if_many(len(present), _signatures, present)
        if first:  # Only what changed since following began is news: a server may have read it before this look.
            self.files = await aside_if_many(len(now), _older, now, self._began) | self.files
        differing = await aside_if_many(len(candidates), self._differing, candidates, now)
        self._ignored.update(path for path in touched or () if path not in present and os.path.isfile(path))
        # What we or the editor wrote meanwhile is no news, and is recorded more freshly. A save may be of a new file.
        events = self._take(differing - self._announced, now)
        self.files |= _signatures(file for file in self._announced if file in now and file not in self.files)
        self._unconfirmed &= self._announced
        if not self.too_large:
            self._announce(events, () if first else self._revealed(events, touched))

    def _forget_folders(self, touched: set[str] | None) -> set[str]:
        """Returns the folders that were touched, each of which may now be another one, or none."""
        moved = self._folders.intersection(touched or ())
        if doubtful := set(self._folders if touched is None else within(self._folders, moved)):
            self._folders -= doubtful
            self._holders -= doubtful
            self._watch.forget(doubtful)
        return moved

    async def _list(self, places: set[str] | None, touched: set[str]) -> tuple[set[str], set[str] | None]:
        """The files, and the places that they are all of. None stands for the whole project.

        A folder is listed again once it is watched, so that nothing falls between the two.
        """
        root = self._workspace.root
        while True:
            began, places = time.time_ns(), places if places and len(places) <= _FEW_PLACES else None
            listing = await (self._search.files_at(places) if places else self._search.files_on_disk(root))
            if places and not (listing.complete and len(listing.files) + len(self.files) <= MAX_FILES):
                places = None  # Only the whole listing tells whether there are too many.
                continue
            if not listing.complete or len(listing.files) > MAX_FILES:
                self.too_large = True
                self._watch.close()
                return set(), None
            self._listed = True
            watched = await self._watch_around(listing.files, touched)
            if places and watched:
                places |= watched.difference(within(watched, places))
            elif not await aside_if_many(len(watched), _changed_since, watched, began):
                return set(listing.files), places

    async def _watch_around(self, files: list[str], touched: set[str]) -> set[str]:
        """Returns the folders that were not being watched."""
        if not self._watch.working:
            return set()
        root = str(self._workspace.root)
        holders = await aside_if_many(len(files), _holders, root, files) - self._holders
        self._holders |= holders
        parents = {os.path.dirname(path) for path in touched - self._folders if os.path.isdir(path)}
        starts = holders | (parents & self._folders)
        if not starts:
            return set()
        folders = holders | await asyncio.to_thread(_beside, starts, self._holders, self._folders)
        self._folders |= folders
        return await self._watch.watch(folders)

    def _revealed(self, events: Mapping[str, DiskEvent], touched: set[str] | None) -> set[str]:
        """Files that were there all along, and are only no longer ignored. To undo their making would lose them."""
        if touched is None and not any(map(_is_ignore_file, events)):
            return set()
        new = (file for file, event in events.items() if event == DiskEvent.CREATED)
        old = {file for file in new if self.files[file][1] < self._looked}
        return old.difference(within(old, touched or set()))

    def _differing(self, candidates: Iterable[str], now: Mapping[str, Signature]) -> set[str]:
        return {file for file in candidates if self.files.get(file) != now.get(file)}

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

    def _announce(self, found: Mapping[str, DiskEvent], revealed: Collection[str] = ()) -> None:
        events = {Path(file): event for file, event in found.items()}
        self._workspace.announce(events, but=self)
        events = {path: event for path, event in events.items() if str(path) not in revealed}
        for collector in self._collectors:
            for path, event in events.items():
                # A file that is made and then written to is still new, and one that is made and removed never was.
                if collector.get(path) != DiskEvent.CREATED:
                    collector[path] = DiskEvent.CHANGED if path in collector and event == DiskEvent.CREATED else event
                elif event == DiskEvent.DELETED:
                    del collector[path]


def _signatures(files: Iterable[str]) -> dict[str, Signature]:
    return {file: signature for file in files if (signature := signature_of(file))}


def _older(files: Mapping[str, Signature], moment: float) -> dict[str, Signature]:
    return {file: signature for file, signature in files.items() if signature[1] < moment}


def _is_ignore_file(path: str) -> bool:
    return path.endswith(_IGNORE_FILES)


def _changed_since(folders: Iterable[str], moment: int) -> bool:
    return any(not (now := signature_of(folder)) or now[1] > moment - _CLOCK_SLACK_NS for folder in folders)


def _holders(root: str, files: Iterable[str]) -> set[str]:
    folders = {root}
    for folder in {file.rpartition(os.sep)[0] for file in files}:
        while folder not in folders and folder.startswith(root):
            folders.add(folder)
            folder = os.path.dirname(folder)
    return folders


def _beside(starts: set[str], holders: set[str], known: set[str]) -> set[str]:
    """The folders under these where a file may yet appear.

    A folder with no listed file is empty or ignored. It is watched, but only an empty one is entered.
    """
    folders, unexplored = set(), list(starts)
    while unexplored:
        folder = unexplored.pop()
        with contextlib.suppress(OSError), os.scandir(folder) as found:
            entries = [entry for entry in found if entry.name not in NEVER_SOURCE]
            inner = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            if folder in holders or len(inner) == len(entries) <= _FEW_FOLDERS:
                fresh = [path for path in inner if path not in holders and path not in known]
                unexplored += fresh
                folders.update(fresh)
    return folders
