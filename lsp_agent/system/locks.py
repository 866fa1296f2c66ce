"""A lock between processes, which the system releases when its holder dies. SQLite has one on every platform."""

import sqlite3
from pathlib import Path


def try_lock(path: Path, patience: float = 0) -> sqlite3.Connection | None:
    """None if it is held for that many seconds. Closing the result releases it.

    With no patience, two that ask at the same instant may both be refused.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = sqlite3.connect(path, timeout=patience)
    try:
        lock.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return None
    return lock
