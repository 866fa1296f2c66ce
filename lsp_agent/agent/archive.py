"""A folder's stored sessions."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

_LISTED = 200


class Stored(NamedTuple):
    id: str
    title: str
    updated: float


def stored_sessions(database: sqlite3.Connection, root: Path) -> list[Stored]:
    """Latest first."""
    query = "SELECT id, title, updated FROM sessions WHERE root = ? AND title != '' ORDER BY updated DESC LIMIT ?"
    rows = database.execute(query, (root.as_uri(), _LISTED))
    return [Stored(session, title.partition(" <context>")[0], updated) for session, title, updated in rows]
