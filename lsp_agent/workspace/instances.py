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
from lsp_agent.system.locks import try_lock
from lsp_agent.system.paths import state_folder
from lsp_agent.workspace.files import Listener, Step, Workspace

_RECHECK_SECONDS = 0.5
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
        workspace.listeners.append(self)

    def own_id(self) -> int:
        """Others can see that its owner is alive from the first call on."""
        self._lock = self._lock or try_lock(self._file(self._id, "lock"))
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

    def saved_elsewhere(self, since: int) -> set[Path]:
        return {Path(file) for listing in self._others() for file, when in listing["saved"].items() if when >= since}

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        """The first keystroke is published at once. Later ones only put off a look at whether it still holds."""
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
            # Without a state folder no turn can run, here or elsewhere, and the editor must still be served.
            with contextlib.suppress(OSError, sqlite3.Error):
                state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
                write_file(self._file(self.own_id(), "json"), json.dumps(listing).encode())

    def close(self) -> None:
        self._workspace.listeners.remove(self)
        if self._recheck:
            self._recheck.cancel()
        if self._lock:
            self._remove(self._id, self._lock)

    def _others(self) -> Iterator[_Listing]:
        for file in self._folder.glob("*.json"):
            with contextlib.suppress(OSError, ValueError):
                if int(file.stem) != self._id and self.is_alive(int(file.stem)):
                    yield json.loads(file.read_bytes())

    def _remove(self, instance: int, lock: sqlite3.Connection) -> None:
        lock.close()
        for kind in ("json", "lock"):
            with contextlib.suppress(OSError):
                self._file(instance, kind).unlink()

    def _file(self, instance: int, kind: str) -> Path:
        return self._folder / f"{instance}.{kind}"
