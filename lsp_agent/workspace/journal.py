"""A record of each change, written before it is applied."""

import os
import sqlite3
import time
from pathlib import Path
from typing import Literal

from lsp_agent.workspace.change import Change
from lsp_agent.workspace.files import Workspace

QUOTA_BYTES = 256 << 20


class Journal:
    def __init__(self, database: sqlite3.Connection, workspace: Workspace) -> None:
        self._database, self._workspace = database, workspace
        self._since_pruning = QUOTA_BYTES

    def begin(self, change: Change, turn_id: str) -> int:
        files = [
            (
                os.fsencode(edit.path),
                _mode(edit.path),
                edit.path in self._workspace.buffers,
                edit.before and edit.before.encode(),
                edit.after and edit.after.encode(),
            )
            for edit in change.edits
        ]
        size = sum(len(before or b"") + len(after or b"") for *_, before, after in files)
        with self._database as database:
            self._prune(size)
            (number,) = database.execute(
                "INSERT INTO changes (root, turn, state, owner, created, size)"
                " VALUES (?, ?, 'applying', ?, ?, ?) RETURNING id",
                (self._workspace.root.as_uri(), turn_id, os.getpid(), time.time(), size),
            ).fetchone()
            database.executemany(
                "INSERT INTO change_files VALUES (?, ?, ?, ?, ?, ?)", [(number, *file) for file in files]
            )
        return int(number)

    def end(self, number: int, state: Literal["applied", "reversed", "partial"]) -> None:
        with self._database as database:
            database.execute("UPDATE changes SET state = ? WHERE id = ?", (state, number))

    def _prune(self, adding: int) -> None:
        """The oldest changes make room, a tenth of the quota at a time."""
        self._since_pruning += adding
        if self._since_pruning > QUOTA_BYTES // 10:
            self._since_pruning = 0
            self._database.execute(
                "DELETE FROM changes WHERE id <= (SELECT max(id) FROM"
                " (SELECT id, sum(size) OVER (ORDER BY id DESC) AS total FROM changes) WHERE total > ?)",
                (QUOTA_BYTES * 9 // 10,),
            )


def _mode(path: Path) -> int | None:
    return path.stat().st_mode & 0o7777 if path.exists() else None
