"""The SQLite file for what must last.

A commit survives the death of the process. A power cut may lose the last few, and never the file.
"""

import contextlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import state_folder
from lsp_agent.system.schema import MIGRATIONS

T = TypeVar("T")


class StorageError(ExplainedError):
    pass


def database_file() -> Path:
    return state_folder() / "sessions.db"


def open_database() -> sqlite3.Connection:
    path = database_file()
    try:
        # Private to the user, as it holds their code and conversations.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        database = sqlite3.connect(path, timeout=10, isolation_level="IMMEDIATE")
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA foreign_keys=ON")
        if _version(database) != len(MIGRATIONS):
            _migrate(database)
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"Cannot use {path}: {error}. LSP_AGENT_HOME moves it to another folder.") from error
    return database


def peek(read: Callable[[sqlite3.Connection], T]) -> T | None:
    """None if there is no database, or it cannot be read. Whoever needs it will say why."""
    with contextlib.suppress(StorageError, sqlite3.Error):
        if os.path.exists(database_file()):
            with contextlib.closing(open_database()) as database:
                return read(database)
    return None


@contextlib.contextmanager
def writing(database: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """One transaction, in which no other process writes between a read and a write."""
    try:
        with database:
            database.execute("BEGIN IMMEDIATE")
            yield database
    except sqlite3.Error as error:
        raise StorageError(f"Cannot write to {database_file()}: {error}.") from error


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _migrate(database: sqlite3.Connection) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        version = _version(database)  # Read under the lock: another process may have got here first.
        if version > len(MIGRATIONS):
            raise sqlite3.NotSupportedError("a newer lsp-agent wrote it, so upgrade this one")
        for migration in MIGRATIONS[version:]:
            for statement in migration.split(";"):
                database.execute(statement)
        database.execute(f"PRAGMA user_version={len(MIGRATIONS)}")
