"""The other lsp-agent processes of this user: which are alive, and what their editors hold unsaved or have saved.

Each holds a lock for as long as it lives, and keeps a list of those files beside that.
"""

import asyncio
import contextlib
import json
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict

from lsp_agent.system.files import write_file
from lsp_agent.system.locks import clear_abandoned, try_lock
from lsp_agent.system.paths import project_record, state_folder
from lsp_agent.workspace.files import FileError, Listener, Step, Workspace

_RECHECK_SECONDS = 0.5
_PATIENCE_SECONDS = 2
_SAVES_KEPT = 200


class _Listing(TypedDict):
    unsaved: list[str]
    saved: dict[str, int]
    """When the user last saved each, oldest first."""


class Instances(Listener):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._folder = workspace, state_folder() / "instances"
        self._id = int.from_bytes(os.urandom(7))
        self._lock: sqlite3.Connection | None = None
        self._published: set[Path] = set()
        self._saved: dict[str, int] = {}
        self._recheck: asyncio.Handle | None = None
        self._retry: asyncio.Handle | None = None
        workspace.listeners.append(self)

    def own_id(self) -> int:
        """Others can see that its owner is alive from the first call on."""
        self._lock = self._lock or try_lock(self._file(self._id, "lock"), _PATIENCE_SECONDS)
        return self._id

    def is_alive(self, instance: int) -> bool:
        if instance == self._id:
            return True
        if (lock := try_lock(self._file(instance, "lock"))) is None:
            return True
        self._remove(instance, lock)
        return False

    def unsaved_elsewhere(self) -> set[Path]:
        return {Path(file) for listing in self._others() for file in listing["unsaved"]}

    def saved_since(self, since: int) -> set[Path]:
        """By the user, in this editor or another."""
        return self.saved_elsewhere(since) | {Path(file) for file, when in self._saved.items() if when >= since}

    def saved_elsewhere(self, since: int) -> set[Path]:
        return {Path(file) for listing in self._others() for file, when in listing["saved"].items() if when >= since}

    @contextlib.contextmanager
    def alone_in(self, folder: Path) -> Iterator[None]:
        """Keep the others from writing a file there between our reading and writing it. Await nothing meanwhile."""
        with contextlib.ExitStack() as held:
            # Where no lock can be made, no other change can be journalled, and ours must still be reversed.
            with contextlib.suppress(OSError, sqlite3.Error):
                if (lock := try_lock(project_record("locks", folder).with_suffix(".files"), _PATIENCE_SECONDS)) is None:
                    raise FileError(f"Another lsp-agent is writing in {folder}. Try again.")
                held.callback(lock.close)
            yield

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        """The first keystroke is published at once. Whether the file is still unsaved is checked when typing pauses."""
        if self._recheck:
            self._recheck.cancel()
        if path not in self._published or not steps:
            self.publish()
        if self._published:
            self._recheck = asyncio.get_running_loop().call_later(_RECHECK_SECONDS, self.publish)

    def buffer_saved(self, path: Path) -> None:
        others = [(file, when) for file, when in self._saved.items() if file != str(path)]
        self._saved = dict([*others[-_SAVES_KEPT:], (str(path), time.time_ns())])
        self.publish(anyway=True)

    def publish(self, *, anyway: bool = False) -> None:
        unsaved = {path for path, buffer in self._workspace.buffers.items() if buffer.unsaved}
        if anyway or unsaved != self._published:
            self._published, listing = unsaved, _Listing(unsaved=list(map(str, unsaved)), saved=self._saved)
            if self._retry:
                self._retry.cancel()
            try:
                state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
                write_file(self._file(self.own_id(), "json"), json.dumps(listing).encode())
            except (OSError, sqlite3.Error):
                # Until the state folder can be written no turn runs, here or elsewhere. The editor is served meanwhile.
                self._retry = asyncio.get_running_loop().call_later(_RECHECK_SECONDS, lambda: self.publish(anyway=True))

    def close(self) -> None:
        """Also clears away what killed instances have left."""
        self._workspace.listeners.remove(self)
        for timer in filter(None, (self._recheck, self._retry)):
            timer.cancel()
        if self._lock:
            self._remove(self._id, self._lock)
        clear_abandoned(state_folder().glob("locks/*"))
        for lock in clear_abandoned(self._folder.glob("*.lock")):
            with contextlib.suppress(OSError):
                lock.with_suffix(".json").unlink()

    def _others(self) -> Iterator[_Listing]:
        for file in self._folder.glob("*.json"):
            with contextlib.suppress(OSError, ValueError):
                if int(file.stem) != self._id and self.is_alive(int(file.stem)):
                    yield json.loads(file.read_bytes())

    def _remove(self, instance: int, lock: sqlite3.Connection) -> None:
        with contextlib.closing(lock), contextlib.suppress(OSError):
            self._file(instance, "json").unlink()

    def _file(self, instance: int, kind: str) -> Path:
        return self._folder / f"{instance}.{kind}"
