"""Tasks in SQLite. Each method is one transaction, so a crash falls before it or after it."""

import os
import sqlite3
import time
from collections.abc import Mapping
from pathlib import Path

import msgspec

from lsp_agent.agent.session import new_id
from lsp_agent.system.database import writing
from lsp_agent.system.locks import try_lock
from lsp_agent.system.paths import state_folder
from lsp_agent.tasks.recurrence import Recurrence
from lsp_agent.tasks.task import Brief, State, Task, TaskError
from lsp_agent.tasks.timeline import Ended, Entry, Reopened, Timeline
from lsp_agent.text.document import displayable

_COLUMNS = "id, root, brief, recurrence, state, due, added, seconds, automation, occurrence"
_OPEN = "state IN ('open', 'cancelling')"
# Whoever only looks at a lock holds it for a moment, and so does the loser of a race for it.
_LOCK_SECONDS = 0.25


class Tasks:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def add(self, root: Path, brief: Brief, recurrence: Recurrence | None, due: float) -> Task:
        task_id, state = new_id(), "scheduled" if recurrence else "open"
        with writing(self.database) as database:
            database.execute(
                "INSERT INTO tasks (id, root, brief, recurrence, state, due, added) VALUES (?, ?, ?, ?, ?, ?, ?)",
                (task_id, os.fsencode(root), _json(brief), _json(recurrence), state, due, time.time()),
            )
        return self.get(task_id)

    def get(self, start_of_id: str) -> Task:
        found = self._select("id BETWEEN ?1 AND ?1 || '~' AND ?1 != ''", displayable(start_of_id))
        if len(found) != 1:
            problem = "Several tasks begin with" if found else "There is no task"
            raise TaskError(f"{problem} {start_of_id!r}. `lsp-agent tasks list --all` lists them.")
        return found[0]

    def listed(self, root: Path | None) -> list[Task]:
        """Without a root, those of every folder. Of an automation's runs, only the last."""
        last_run = "SELECT max(rowid) FROM tasks GROUP BY automation"
        condition = f"(?1 IS NULL OR root = ?1) AND (automation IS NULL OR rowid IN ({last_run}))"
        return self._select(condition, root and os.fsencode(root))

    def due(self, root: Path | None, now: float) -> list[Task]:
        """Open tasks come first, as an automation waits for its last run."""
        tasks = self._select(f"(?1 IS NULL OR root = ?1) AND (due <= ?2 OR {_OPEN})", root and os.fsencode(root), now)
        return sorted(tasks, key=lambda task: not task.is_open)

    def runs(self, automation: Task) -> list[Task]:
        return self._select("automation = ?", automation.id)

    def claim(self, automation: Task, now: float) -> Task | None:
        """Make one run of all the occurrences up to now, unless another runner has, or the last run is not over."""
        assert automation.recurrence is not None
        following = automation.recurrence.after(now)
        with writing(self.database) as database:
            claimed = database.execute(
                "UPDATE tasks SET due = ?1, state = ?2 WHERE id = ?3 AND due = ?4"
                f" AND NOT EXISTS (SELECT 1 FROM tasks WHERE automation = ?3 AND {_OPEN})",
                (following, "expired" if following is None else "scheduled", automation.id, automation.due),
            )
            return self._add_run(automation, automation.due) if claimed.rowcount else None

    def run_now(self, automation: Task) -> Task:
        """The run that is open, or else one outside the schedule."""
        with writing(self.database):
            return next((run for run in self.runs(automation) if run.is_open), None) or self._add_run(automation, None)

    def reschedule(self, automation: Task, state: State, due: float | None) -> None:
        with writing(self.database) as database:
            database.execute("UPDATE tasks SET state = ?, due = ? WHERE id = ?", (state, due, automation.id))

    def ask_to_cancel(self, task: Task) -> None:
        with writing(self.database) as database:
            database.execute("UPDATE tasks SET state = 'cancelling' WHERE id = ? AND state = 'open'", (task.id,))

    def reopen(self, task: Task) -> None:
        with writing(self.database) as database:
            if task.automation and (busy := self._select(f"automation = ? AND {_OPEN}", task.automation)):
                raise TaskError(f"Run {busy[0].id} of the same automation is not over.")
            query = "UPDATE tasks SET state = 'open', due = 0, seconds = 0 WHERE id = ? AND state = ?"
            if database.execute(query, (task.id, task.state)).rowcount:
                self._append(task, Reopened())

    def charge(self, task: Task, seconds: float) -> None:
        with writing(self.database) as database:
            database.execute("UPDATE tasks SET seconds = seconds + ? WHERE id = ?", (seconds, task.id))

    def record(self, task: Task, *entries: Entry, gate_files: Mapping[str, str] | None = None) -> None:
        """Only for the holder of the task's lock. `gate_files` is kept until the next entries that come with some."""
        with writing(self.database) as database:
            for entry in entries:
                self._append(task, entry)
                if isinstance(entry, Ended):
                    database.execute("UPDATE tasks SET state = ?, due = NULL WHERE id = ?", (entry.status, task.id))
            if gate_files is not None:
                database.execute("UPDATE tasks SET gate_files = ? WHERE id = ?", (_json(gate_files), task.id))

    def gate_files(self, task: Task) -> dict[str, str]:
        (stored,) = self.database.execute("SELECT gate_files FROM tasks WHERE id = ?", (task.id,)).fetchone()
        return msgspec.json.decode(stored, type=dict[str, str])

    def timeline(self, task: Task) -> Timeline:
        rows = self.database.execute(
            "SELECT body, time FROM timeline WHERE task = ? ORDER BY id", (task.id,)
        ).fetchall()
        return Timeline([msgspec.json.decode(body, type=Entry) for body, _ in rows], [when for _, when in rows])

    def delete(self, task: Task) -> None:
        with writing(self.database) as database:
            database.execute("DELETE FROM tasks WHERE id = ?", (task.id,))

    def lock(self, task: Task, patience: float = _LOCK_SECONDS) -> sqlite3.Connection | None:
        """None if a runner has the task."""
        return try_lock(state_folder() / "locks" / f"task-{task.id}", patience)

    def is_running(self, task: Task) -> bool:
        if not task.is_open or (lock := self.lock(task, patience=0)) is None:
            return task.is_open
        lock.close()
        return False

    def _add_run(self, automation: Task, occurrence: float | None) -> Task:
        self.database.execute(
            "INSERT INTO tasks (id, root, brief, state, due, added, automation, occurrence)"
            " SELECT ?, root, brief, 'open', 0, ?, id, ? FROM tasks WHERE id = ?",
            (run_id := new_id(), time.time(), occurrence, automation.id),
        )
        return self.get(run_id)

    def _append(self, task: Task, entry: Entry) -> None:
        query = "INSERT INTO timeline (task, time, body) VALUES (?, ?, ?)"
        self.database.execute(query, (task.id, time.time(), _json(entry)))

    def _select(self, condition: str, *values: object) -> list[Task]:
        rows = self.database.execute(f"SELECT {_COLUMNS} FROM tasks WHERE {condition} ORDER BY rowid", values)
        return [
            Task(
                task_id,
                Path(os.fsdecode(root)),
                msgspec.json.decode(brief, type=Brief),
                msgspec.json.decode(recurrence, type=Recurrence | None),
                *rest,
            )
            for task_id, root, brief, recurrence, *rest in rows
        ]


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
