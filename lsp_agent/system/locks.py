"""A lock between processes, which the system releases when its holder dies. SQLite has one on every platform.

Only its holder removes a lock's file. So whoever takes a lock checks that the file is still the one at that path.
"""

import contextlib
import sqlite3
import sys
from collections.abc import Iterable
from pathlib import Path

from lsp_agent.system.files import signature_of


class _Lock(sqlite3.Connection):
    path: Path | None = None
    """Set while it is held."""

    def close(self) -> None:
        path, self.path = self.path, None
        if sys.platform == "win32":
            super().close()  # There no file is removed while anyone has it open.
        if path:
            with contextlib.suppress(OSError):
                path.unlink()
        super().close()


def try_lock(path: Path, patience: float = 0) -> sqlite3.Connection | None:
    """None if it is held for that many seconds. Closing the result releases it, and removes its file.

    With no patience, two that ask at the same instant may both be refused.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    while True:
        # Opening a file that exists would release this process's own lock on it.
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
        found = signature_of(path)
        lock = sqlite3.connect(path, timeout=patience, factory=_Lock)
        try:
            lock.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            lock.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return None
        if found and found == signature_of(path):
            lock.path = path
            return lock
        lock.close()


def clear_abandoned(paths: Iterable[Path]) -> list[Path]:
    """Remove the locks whose holders were killed, and return them."""
    abandoned = []
    for path in paths:
        with contextlib.suppress(OSError, sqlite3.Error):
            if lock := try_lock(path):
                lock.close()
                abandoned.append(path)
    return abandoned
