"""What the files held before a command, which does not say what it will change.

Git has most of a large project already. The rest is copied into memory, smallest first, up to a cap. So is any
other file that the command names. Only what a command turns out to have changed goes on into the journal.
"""

import asyncio
import contextlib
import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from lsp_agent.system.aside import paced
from lsp_agent.system.files import Signature, is_plain_file, mode_of, signature_of
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import MAX_FILE_BYTES, DiskEvent, Listener, Workspace
from lsp_agent.workspace.git_blobs import Blob, GitBlobs
from lsp_agent.workspace.instances import Instances
from lsp_agent.workspace.scan import DiskScan, Events

SNAPSHOT_BYTES = 64 << 20
COMMAND_BYTES = 128 << 20
"""The most that one command adds to the journal."""
_COPIED_WITHOUT_GIT_BYTES = 4 << 20
_COPIED_WITHOUT_GIT_FILES = 1000
if sys.platform == "win32":
    _PLAIN_READ = os.O_RDONLY | os.O_BINARY
else:
    # A command may have put a link or a pipe there, and we read with more rights than it had.
    _PLAIN_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class Copy(Struct, frozen=True, gc=False):
    data: bytes
    mode: int

    @property
    def size(self) -> int:
        return len(self.data)


class Earlier(NamedTuple):
    """The disk as one command found it."""

    began: int
    files: dict[str, Copy | Blob]
    unlisted: dict[str, os.stat_result]
    """What it names and the scan does not follow: ignored files, links and folders."""


class Baseline(Listener):
    def __init__(self, workspace: Workspace, scan: DiskScan, instances: Instances, git: GitBlobs) -> None:
        self._workspace, self._scan, self._instances, self._git = workspace, scan, instances, git
        self._kept: dict[str, Copy | Blob] = {}
        self._copied_bytes = 0
        self._stale: set[str] | None = None
        """The files that have changed since they were kept. None until the first update."""
        self._lent: list[Earlier] = []
        """One for each command that is running."""
        self._lock = asyncio.Lock()
        workspace.listeners.append(self)

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        if self._stale is not None:
            self._stale.update(map(str, events))

    def buffer_saved(self, path: Path) -> None:
        """What the user saves during a command is what that command starts from, if it changes the file later."""
        for earlier in self._lent:
            earlier.files.update(_copies([str(path)]))
            if str(path) in earlier.unlisted:
                earlier.unlisted.update(_statuses([str(path)]))

    async def update(self) -> None:
        """The scan must be fresh. A cancellation does not stop it, as the stale files would be forgotten."""
        await asyncio.shield(self._update())

    async def prepare(self) -> None:
        """Do the first update, which is the long one, ahead of any command."""
        if self._stale is None:
            await self.update()

    @contextlib.contextmanager
    def held(self, named: Iterable[Path]) -> Iterator[Earlier]:
        """The files as they are now, whatever other commands do meanwhile."""
        files, statuses = self._kept.copy(), _statuses(map(str, named))
        for path, buffer in self._workspace.buffers.items():
            if str(path) not in files and not self._workspace.is_behind_disk(buffer) and path.is_file():
                files[str(path)] = Copy(buffer.disk.encode(), mode_of(path) or 0)
        sizes = {file: status.st_size for file, status in statuses.items() if file not in files}
        files |= _copies(_smallest(sizes, SNAPSHOT_BYTES))
        unlisted = {file: status for file, status in statuses.items() if file not in self._scan.files}
        self._lent.append(earlier := Earlier(time.time_ns(), files, unlisted))
        try:
            yield earlier
        finally:
            self._lent = [other for other in self._lent if other is not earlier]

    def attribute(self, earlier: Earlier, scanned: Events) -> Events:
        """What the command changed, out of all that did."""
        found, now = dict(scanned), _statuses(earlier.unlisted)
        for file, old in earlier.unlisted.items():
            if stat.S_ISDIR(old.st_mode):
                # Where the scan saw what it held, those files stand for it.
                if file not in now and not any(str(path).startswith(file + os.sep) for path in scanned):
                    found[Path(file)] = DiskEvent.DELETED
            elif file not in now:
                found[Path(file)] = DiskEvent.DELETED
            elif not stat.S_ISFIFO(old.st_mode) and _stamp(old) != _stamp(now[file]):
                found[Path(file)] = DiskEvent.CHANGED
        return self.less_users_saves(found, since=earlier.began)

    def less_users_saves(self, found: Events, *, since: int) -> Events:
        """Those in another instance's editor. The scan leaves out those in our own."""
        users = self._instances.saved_elsewhere(since)
        return {path: event for path, event in found.items() if path not in users}

    async def changes(self, earlier: Earlier, found: Events) -> tuple[list[FileEdit], list[str]]:
        """The edits that a command made, and the files that cannot be put back, each with the reason."""
        lost: dict[str, str] = {}
        sizes: dict[str, int] = {}
        for path, event in found.items():
            file = str(path)
            old, now = earlier.files.get(file), self._scan.files.get(file) or signature_of(file)
            if old or event == DiskEvent.CREATED:
                sizes[file] = max(now.size if now else 0, old.size if old else 0)
            elif now or event == DiskEvent.DELETED:
                lost[file] = "no copy was kept from before the command"
        files = _smallest(sizes, COMMAND_BYTES // 2)  # Each is stored as it was and as it is.
        lost |= dict.fromkeys(sizes.keys() - files, "it is too large to keep")
        blobs = await self._git.read([old for file in files if isinstance(old := earlier.files.get(file), Blob)])
        copies = await asyncio.to_thread(_copies, files) if files else {}
        edits = []
        async for file in paced(files):
            old, new = earlier.files.get(file), copies.get(file)
            before = blobs.get(old) if isinstance(old, Blob) else old.data if old else None
            if old and new and old.mode != new.mode:
                lost[file] = f"its permissions, which were {old.mode:o}"
            if old and before is None:
                lost[file] = "git no longer has the text that it held"
            elif not new and is_plain_file(file):
                lost[file] = "it can no longer be read"
            elif before != (after := new.data if new else None):
                edits.append(FileEdit.decoded(Path(file), before, after, old.mode if old else None))
        return edits, sorted(f"{self._workspace.name(Path(file))}: {reason}" for file, reason in lost.items())

    async def _update(self) -> None:
        async with self._lock:
            listed = self._scan.files
            stale, self._stale = self._stale, set()
            for file in stale or ():
                if isinstance(old := self._kept.pop(file, None), Copy):
                    self._copied_bytes -= old.size
            wanted = listed.copy() if stale is None else {file: listed[file] for file in stale if file in listed}
            if len(wanted) > _COPIED_WITHOUT_GIT_FILES or _total_size(wanted) > _COPIED_WITHOUT_GIT_BYTES:
                self._kept |= await self._git.matching(wanted)
            if wanted:
                copies = await asyncio.to_thread(self._copy_the_rest, wanted)
                self._kept |= copies
                self._copied_bytes += sum(copy.size for copy in copies.values())

    def _copy_the_rest(self, wanted: Mapping[str, Signature]) -> dict[str, Copy]:
        sizes = {file: signature.size for file, signature in wanted.items() if file not in self._kept}
        return _copies(_smallest(sizes, SNAPSHOT_BYTES - self._copied_bytes))


def _total_size(files: Mapping[str, Signature]) -> int:
    return sum(signature.size for signature in files.values())


def _smallest(sizes: Mapping[str, int], room: int) -> list[str]:
    """As many files as fit in the room, of those that are not over the limit."""
    chosen = []
    for file in sorted(sizes, key=sizes.__getitem__):
        if (room := room - sizes[file]) < 0 or sizes[file] > MAX_FILE_BYTES:
            break
        chosen.append(file)
    return chosen


def _statuses(files: Iterable[str]) -> dict[str, os.stat_result]:
    """Of those that exist. A link is not followed."""
    statuses = {}
    for name in files:
        with contextlib.suppress(OSError):
            statuses[name] = os.lstat(name)
    return statuses


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ctime_ns, status.st_size, status.st_ino


def _copies(files: Iterable[str]) -> dict[str, Copy]:
    copies = {}
    for name in files:
        with contextlib.suppress(OSError):
            descriptor = os.open(name, _PLAIN_READ)  # A file object would take three times as long.
            try:
                status = os.fstat(descriptor)
                if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
                    copies[name] = Copy(os.read(descriptor, status.st_size), stat.S_IMODE(status.st_mode))
            finally:
                os.close(descriptor)
    return copies
