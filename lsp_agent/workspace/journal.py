"""A record of each change, written before it is applied. Undo reads it, and so does recovery from a crash.

An entry begins as `applying`. It ends as `applied`, as `reversed` if it failed and was taken back, or as `partial` if
that failed too. An undo makes it `undone`, or `outstanding` if something could not be restored.
"""

import os
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_agent.system.database import writing
from lsp_agent.system.files import mode_of
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.instances import Instances

QUOTA_BYTES = 256 << 20
_PRUNED = "earlier changes, whose text was dropped to keep the journal within its quota"
_STANDING = "state IN ('applied', 'partial')"
_REVERSIBLE = "state IN ('applied', 'partial', 'outstanding')"


class Author(NamedTuple):
    session: str
    turn: str
    undoing: bool = False
    """The change reverses that turn, and is what a redo reverses."""


class Entry(NamedTuple):
    number: int
    edits: list[FileEdit]
    lost: list[str]
    """What it changed that cannot be restored, and why."""


class Journal:
    def __init__(self, database: sqlite3.Connection, workspace: Workspace, instances: Instances) -> None:
        self._database, self._workspace, self._instances = database, workspace, instances
        self._root = workspace.root.as_uri()
        self._since_pruning = QUOTA_BYTES

    def begin(self, change: Change, author: Author, lost: Sequence[str] = (), call: str = "") -> int:
        with writing(self._database) as database:
            (number,) = database.execute(
                "INSERT INTO changes (root, session, turn, undoing, call, state, owner, created, size)"
                " VALUES (?, ?, ?, ?, ?, 'applying', ?, ?, 0) RETURNING id",
                (self._root, *author, call, self._instances.own_id(), time.time()),
            ).fetchone()
            self._store(number, change.edits, lost)
        return int(number)

    def end(self, number: int, state: Literal["applied", "reversed", "partial"], reverses: Sequence[int] = ()) -> None:
        with writing(self._database) as database:
            database.execute("UPDATE changes SET state = ? WHERE id = ?", (state, number))
            database.executemany("UPDATE changes SET state = 'undone' WHERE id = ?", [(each,) for each in reverses])

    def leave_outstanding(self, numbers: Sequence[int]) -> None:
        """These were not wholly reversed. They no longer count as standing, but can be tried again."""
        with writing(self._database) as database:
            database.executemany("UPDATE changes SET state = 'outstanding' WHERE id = ?", [(each,) for each in numbers])

    def fill(self, number: int, edits: Sequence[FileEdit], lost: Sequence[str]) -> None:
        """End an entry that was begun before its edits were known, as for a command. It then comes last."""
        with writing(self._database) as database:
            if edits or lost:
                (filled,) = database.execute(
                    "INSERT INTO changes (root, session, turn, undoing, state, owner, created, size) SELECT"
                    " root, session, turn, undoing, 'applied', owner, created, 0 FROM changes WHERE id = ?"
                    " RETURNING id",
                    (number,),
                ).fetchone()
                self._store(filled, edits, lost)
            database.execute("DELETE FROM changes WHERE id = ?", (number,))

    def authors(self, session: str | None, *, undoing: bool) -> list[Author]:
        """The turns whose changes stand, or those that are undone, latest first. With no session, in the folder."""
        rows = self._database.execute(
            f"SELECT session, turn FROM changes WHERE root = ?1 AND undoing = ?2 AND {_STANDING}"
            " AND (?3 IS NULL OR session = ?3) GROUP BY session, turn ORDER BY max(id) DESC",
            (self._root, undoing, session),
        )
        return [Author(session, turn, undoing) for session, turn in rows]

    def entries(self, author: Author) -> list[Entry]:
        """Oldest first."""
        query = f"SELECT id, lost FROM changes WHERE turn = ? AND undoing = ? AND {_REVERSIBLE} ORDER BY id"
        return [self._entry(*row) for row in self._database.execute(query, author[1:]).fetchall()]

    def paths(self, author: Author) -> list[Path]:
        return sorted(self._paths_where(f"turn = ? AND undoing = ? AND {_REVERSIBLE}", *author[1:]), key=str)

    def has_landed(self, call: str) -> bool | None:
        """Whether the change that a call made stands. None if it may have landed in part, or was undone since."""
        row = self._database.execute("SELECT state FROM changes WHERE call = ?", (call,)).fetchone()
        return {"applied": True, "reversed": False}.get(row[0]) if row else False

    def interrupted(self) -> list[Entry]:
        """The changes whose owners died while applying them."""
        query = "SELECT id, lost, owner FROM changes WHERE root = ? AND state = 'applying' ORDER BY id DESC"
        rows = self._database.execute(query, (self._root,)).fetchall()
        return [self._entry(number, lost) for number, lost, owner in rows if not self._instances.is_alive(owner)]

    def overtaken(self, number: int) -> set[Path]:
        """The files that later changes have written, and that recovering from this one must leave alone."""
        return self._paths_where(f"id > ? AND {_STANDING}", number)

    def made_in_buffers(self, number: int) -> set[Path]:
        return self._paths_where("id = ? AND in_buffer", number)

    def _paths_where(self, condition: str, *values: object) -> set[Path]:
        query = f"SELECT DISTINCT path FROM change_files JOIN changes ON id = change WHERE {condition}"
        return {Path(os.fsdecode(path)) for (path,) in self._database.execute(query, values)}

    def _entry(self, number: int, lost: str) -> Entry:
        query = "SELECT path, before, after, mode FROM change_files WHERE change = ? ORDER BY rowid"
        edits = [
            FileEdit.decoded(Path(os.fsdecode(path)), before, after, mode)
            for path, before, after, mode in self._database.execute(query, (number,))
        ]
        return Entry(number, edits, lost.splitlines())

    def _store(self, number: int, edits: Sequence[FileEdit], lost: Sequence[str]) -> None:
        files = [
            (
                number,
                os.fsencode(edit.path),
                mode_of(edit.path) if edit.mode is None else edit.mode,
                edit.path in self._workspace.buffers,
                edit.before and edit.before.encode(),
                edit.after and edit.after.encode(),
            )
            for edit in edits
        ]
        size = sum(len(before or b"") + len(after or b"") for *_, before, after in files)
        self._prune(size)
        self._database.executemany("INSERT INTO change_files VALUES (?, ?, ?, ?, ?, ?)", files)
        reasons = "\n".join(lost).encode(errors="replace").decode()
        self._database.execute("UPDATE changes SET size = ?, lost = ? WHERE id = ?", (size, reasons, number))

    def _prune(self, adding: int) -> None:
        """The oldest changes make room, a tenth of the quota at a time. Undo can still say that they were made."""
        self._since_pruning += adding
        if self._since_pruning > QUOTA_BYTES // 10:
            self._since_pruning = 0
            dropped = self._database.execute(
                "UPDATE changes SET size = 0, lost = ? WHERE size > 0 AND id <= (SELECT max(id) FROM"
                " (SELECT id, sum(size) OVER (ORDER BY id DESC) AS total FROM changes) WHERE total > ?) RETURNING id",
                (_PRUNED, QUOTA_BYTES * 9 // 10 - adding),
            ).fetchall()
            self._database.executemany("DELETE FROM change_files WHERE change = ?", dropped)
