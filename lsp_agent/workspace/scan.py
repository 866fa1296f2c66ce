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
from lsp_agent.system.files import Signature, is_plain_file, signature_of
from lsp_agent.workspace.files import DiskEvent, FileError, Listener, Workspace
from lsp_agent.workspace.search import NEVER_SOURCE, Search, within
from lsp_agent.workspace.watched_folders import WatchedFolders

MAX_FILES = 200_000
_SETTLE_SECONDS = 0.05
_POLL_SECONDS = 2
_POLLING_SHARE = 0.03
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
        self._looked = 0
        """When the last refresh began, in the unit of file times."""
        self._ignored: set[str] = set()
        """Files that were touched and then not listed, so that the next touch needs no listing."""
        self._announced: set[str] = set()
        """What we or the editor have written since the last listing began."""
        self._unconfirmed: set[str] = set()
        """What we have created since then, which an ignore file may cover."""
        self._collectors: list[Events] = []
        self.files: dict[str, Signature] = {}
        """What is on disk and not ignored."""
        self.too_large = False
        self.has_looked = asyncio.Event()
        """Set once the first refresh is over."""
        workspace.listeners.append(self)

    @cached_property
    def _folders(self) -> WatchedFolders:
        return WatchedFolders(str(self._workspace.root), self._stirred.set)

    @property
    def is_watching(self) -> bool:
        return self._folders.watch.working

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
        """A file that we have just made counts as ignored until a listing shows it."""
        return self._listed and (str(path) not in self.files or str(path) in self._unconfirmed)

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        for path, event in events.items():
            file, created = str(path), event == DiskEvent.CREATED
            self._announced.add(file)
            if created:
                self._unconfirmed.add(file)
            if self.files.pop(file, None) or (created and self._listed):
                self.files |= _signatures([file])
            for collector in self._collectors:
                collector.pop(path, None)

    def close(self) -> None:
        if self._following:
            self._following.cancel()
        if "_folders" in vars(self):
            self._folders.watch.close()

    async def _follow(self) -> None:
        while not self.too_large:
            started = time.monotonic()
            self._stirred.clear()
            await self.refresh()
            if self.is_watching:
                await self._stirred.wait()
                await asyncio.sleep(_SETTLE_SECONDS)  # A checkout or a build comes as a burst.
            else:
                await asyncio.sleep(max((time.monotonic() - started) / _POLLING_SHARE, _POLL_SECONDS))

    async def _refresh(self) -> None:
        async with self._lock:
            if self.too_large:
                return
            began, touched = time.time_ns(), self._folders.watch.drain()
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
        if os.path.basename(path) in NEVER_SOURCE:
            return False
        if path in self.files:
            return not is_plain_file(path) and os.path.lexists(path)
        if path in self._ignored:
            return os.path.isdir(path)
        return os.path.lexists(path) or path in self._folders

    async def _relist(self, touched: set[str] | None, places: set[str] | None) -> None:
        """With None for `touched` any file may have changed, and with None for `places` any may have come or gone."""
        first = not self._listed
        self._announced.clear()
        if places is None:
            self._ignored.clear()
        moved = self._folders.forget(touched)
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
                self._folders.watch.close()
                return set(), None
            self._listed = True
            watched = await self._folders.extend(listing.files, touched)
            if places and watched:
                places |= watched.difference(within(watched, places))
            elif not await aside_if_many(len(watched), _changed_since, watched, began):
                return set(listing.files), places

    def _revealed(self, events: Mapping[str, DiskEvent], touched: set[str] | None) -> set[str]:
        """Files that were there all along, and are only no longer ignored. To undo their making would lose them."""
        if touched is None and not any(map(_is_ignore_file, events)):
            return set()
        new = (file for file, event in events.items() if event == DiskEvent.CREATED)
        old = {file for file in new if self.files[file].changed < self._looked}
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
            elif old and not is_plain_file(file):  # Otherwise it has only become ignored.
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
    return {file: signature for file, signature in files.items() if signature.changed < moment}


def _is_ignore_file(path: str) -> bool:
    return path.endswith(_IGNORE_FILES)


def _changed_since(folders: Iterable[str], moment: int) -> bool:
    return any(not (now := signature_of(folder)) or now.changed > moment - _CLOCK_SLACK_NS for folder in folders)
