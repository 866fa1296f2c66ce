"""Where the servers that take terminals can be reached, and the token for each.

All of it is in the state folder, which only the user can read and which the sandbox hides.
"""

import contextlib
import os
import secrets
import sqlite3
from pathlib import Path

import msgspec

from lsp_agent.system.files import write_file
from lsp_agent.system.locks import try_lock
from lsp_agent.system.paths import state_folder

LOOPBACK = "127.0.0.1"

Address = int | str
"""A port on loopback, or the path of a Unix socket."""


class Door(msgspec.Struct, frozen=True):
    root: str
    address: Address
    token: str


class Doorplate:
    """One server's entry. It counts for as long as its lock is held, so a server that was killed is not found."""

    def __init__(self) -> None:
        state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        # The model's tools take a `.key` for a secret. The name is short, as a socket's path has to be.
        self._file = _folder() / f"{os.urandom(4).hex()}.key"
        self._lock = try_lock(self._file.with_suffix(".lock"))
        _folder().chmod(0o700)
        self.socket = str(self._file.with_suffix(".sock"))
        self.token = secrets.token_urlsafe(32)

    def put_up(self, root: Path, address: Address) -> None:
        write_file(self._file, msgspec.json.encode(Door(root.as_uri(), address, self.token)), 0o600)

    def take_down(self) -> None:
        _remove(self._file, self._lock)


def open_doors() -> list[Door]:
    """The latest first."""
    found = []
    for file in _folder().glob("*.key"):
        if lock := try_lock(file.with_suffix(".lock")):
            _remove(file, lock)
        else:
            with contextlib.suppress(FileNotFoundError):  # Its server has just ended.
                found.append((file.stat().st_mtime_ns, msgspec.json.decode(file.read_bytes(), type=Door)))
    return [door for _, door in sorted(found, key=lambda pair: -pair[0])]


def _folder() -> Path:
    return state_folder() / "attach"


def _remove(file: Path, lock: sqlite3.Connection | None) -> None:
    if lock:
        lock.close()
    for suffix in (".key", ".sock", ".lock"):
        with contextlib.suppress(OSError):
            file.with_suffix(suffix).unlink()
