"""A conversation, written to SQLite as it happens. Entries are only ever appended."""

import asyncio
import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self, TypeGuard

import msgspec
from msgspec import Struct

from lsp_agent.agent.events import Todo
from lsp_agent.agent.reading import Reading
from lsp_agent.agent.view import Compacted, View
from lsp_agent.models.messages import AssistantMessage, Message, ToolCall, ToolResult, Usage, UserMessage
from lsp_agent.system.database import StorageError, writing
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.locks import try_lock
from lsp_agent.system.paths import state_folder
from lsp_agent.text.document import displayable
from lsp_agent.text.phrases import one_line

_TITLE_LENGTH = 80


class Epoch(Struct, frozen=True, tag="epoch"):
    """What the provider's cache is keyed on. While it holds, every request extends the last."""

    model: str
    effort: str | None
    system: str
    tools: str


class Told(Struct, frozen=True, tag="told"):
    """The last that the model heard about a topic, such as the mode, so that only news is appended."""

    topic: str
    text: str


class Todos(Struct, frozen=True, tag="todos"):
    todos: list[Todo]


class Spent(Struct, frozen=True, tag="spent"):
    """Billed for a response that failed, or for one outside the conversation."""

    usage: Usage


class Aside(Struct, frozen=True, tag="aside"):
    """A turn that did its work outside the conversation, as a fix on save does."""

    title: str
    reply: str | None = None
    """If the title is a command of the user's, what they were told. A turn's last counts."""


class Answered(Struct, frozen=True, tag="answered"):
    """What the user said to a question. The model had it in a tool's result, and compaction must not lose it."""

    text: str

    @classmethod
    def to(cls, question: str, answer: str) -> Self:
        return cls(displayable(f"(You asked: {' '.join(question.split())[:300]})\n{answer}"))


class Goal(Struct, frozen=True, tag="goal"):
    """Empty once it is met. The user's belongs to no turn, so rewinding leaves it."""

    text: str


class Rewound(Struct, frozen=True, tag="rewound"):
    """The conversation goes back to before that turn. With None, the last rewinding is taken back."""

    before_turn: str | None
    undid: tuple[str, ...] = ()
    """The turns whose changes were undone with it, oldest first."""


Entry = Message | Epoch | Told | Todos | Spent | Aside | Rewound | Compacted | Answered | Goal
History = list[tuple[str, Entry]]
"""Each entry with its turn."""


class NoSuchSessionError(ExplainedError):
    pass


class Session:
    def __init__(
        self, database: sqlite3.Connection, root: Path, session_id: str | None = None, *, parent: str | None = None
    ) -> None:
        """A sub-agent's has a parent. It is in no list, and is deleted with that."""
        self.id = session_id or new_id()
        self._database, self._root, self._parent = database, root, parent
        self._length = 0
        """The number of stored entries, with those that were rewound."""
        self._cut: list[tuple[Rewound, History]] = []
        """What rewinding has removed since anything was last said."""
        self._goals: list[tuple[str, str]] = []
        """Each with its turn."""
        self._lock: sqlite3.Connection | None = None
        self._drivers = 0
        self.undoing = asyncio.Lock()
        """Held through an undo or a redo. Another of those waits for it, and so does a turn."""
        self._spent = self._spent_on_memories = Usage()
        self._start_over()

    def _start_over(self) -> None:
        """What follows is derived from the history, and is derived again after a rewinding."""
        self.history: History = []
        self.messages: list[Message] = []
        """Only ever appended to. Rewinding makes a new list."""
        self.view = View()
        self.instructions: list[tuple[int, UserMessage]] = []
        """All of the user's own words, each with its place among the messages."""
        self.instructions_size = 0
        self.turns: dict[str, str] = {}
        """By id, what the user said to start each."""
        self.epoch: Epoch | None = None
        self.told: dict[str, str] = {}
        """By topic."""
        self.todos: list[Todo] = []
        self.unanswered: list[ToolCall] = []
        """The calls of the last response that have no result yet."""
        self.reading = Reading()

    @classmethod
    def load(cls, database: sqlite3.Connection, root: Path, session_id: str | None) -> Self:
        """Without an id, the latest in this folder that is not a durable task's."""
        if session_id is None:
            query = (
                "SELECT id FROM sessions WHERE root = ? AND parent IS NULL"
                " AND id NOT IN (SELECT id FROM tasks) ORDER BY title = '', updated DESC LIMIT 1"
            )
            if not (latest := database.execute(query, (root.as_uri(),)).fetchone()):
                raise NoSuchSessionError(f"There is no session in {root} yet.")
            session_id = str(latest[0])
        if not (
            row := database.execute("SELECT root FROM sessions WHERE id = ?", (displayable(session_id),)).fetchone()
        ):
            raise NoSuchSessionError(f"There is no session {session_id}. `lsp-agent sessions` lists them.")
        if row[0] != root.as_uri():
            raise NoSuchSessionError(f"Session {session_id} belongs to {row[0]}. Resume it there.")
        session = cls(database, root, session_id)
        session.catch_up()
        return session

    @property
    def usage(self) -> Usage:
        return self._spent + self._spent_on_memories

    @property
    def title(self) -> str:
        rows = self._database.execute("SELECT title FROM sessions WHERE id = ?", (self.id,)).fetchall()
        return str(rows[0][0]) if rows else ""

    @property
    def goal(self) -> str:
        return next((text for turn, text in reversed(self._goals) if not turn or turn in self.turns), "")

    @property
    def rewinding(self) -> Rewound | None:
        """The last, while it can still be taken back."""
        return self._cut[-1][0] if self._cut else None

    @contextlib.contextmanager
    def driving(self) -> Iterator[None]:
        """Keep other processes out of the session, and take in what they stored."""
        self._lock = self._lock or try_lock(state_folder() / "locks" / self.id)
        if self._lock is None:
            raise StorageError(f"Another lsp-agent is working in session {self.id}. Try again when it has finished.")
        self._drivers += 1
        try:
            self.catch_up()
            yield
        finally:
            self._drivers -= 1
            if not self._drivers:
                self._lock.close()
                self._lock = None

    def catch_up(self) -> None:
        """Take in what has been stored since, as by `--continue` in a terminal."""
        query = "SELECT coalesce(usage, '{}') FROM sessions LEFT JOIN extractions ON session = id WHERE id = ?"
        if stored := self._database.execute(query, (self.id,)).fetchall():
            self._spent_on_memories = msgspec.json.decode(stored[0][0], type=Usage)
        elif self._length:
            raise NoSuchSessionError(f"Session {self.id} has been deleted. /clear starts another.")
        query = "SELECT turn, body FROM entries WHERE session = ? AND seq >= ? ORDER BY seq"
        for turn_id, body in self._database.execute(query, (self.id, self._length)).fetchall():
            self._take(turn_id, msgspec.json.decode(body, type=Entry))

    def charge_extraction(self, usage: Usage) -> None:
        """It is no entry, because another process may be driving, and the session is no more recent for it."""
        with writing(self._database) as database:
            self.catch_up()
            self._spent_on_memories += usage
            query = "UPDATE extractions SET usage = ? WHERE session = ?"
            database.execute(query, (msgspec.json.encode(self._spent_on_memories).decode(), self.id))

    def add(self, turn_id: str, *entries: Entry) -> None:
        """All of the entries are stored, or none."""
        rows = [
            (self.id, seq, turn_id, entry.__struct_config__.tag, msgspec.json.encode(entry).decode())
            for seq, entry in enumerate(entries, self._length)
        ]
        said = filter(None, map(_users_words, entries))
        try:
            with self._database as database:
                database.execute(
                    "INSERT INTO sessions VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
                    " updated = excluded.updated, title = coalesce(nullif(title, ''), excluded.title)",
                    (self.id, self._root.as_uri(), title_of(next(said, "")), time.time(), self._parent),
                )
                database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", rows)
        except sqlite3.Error as error:
            raise StorageError(f"The session cannot be saved: {error}.") from error
        for entry in entries:
            self._take(turn_id, entry)

    def _take(self, turn_id: str, entry: Entry) -> None:
        self._length += 1
        if isinstance(entry, Spent | AssistantMessage):
            self._spent += entry.usage
        match entry:
            case Goal():
                self._goals.append((turn_id, entry.text))
            case Rewound():
                self._rewind(entry)
            case Spent():  # A bill says nothing, so a rewinding can still be taken back.
                self._follow(turn_id, entry)
            case _:
                self._cut.clear()
                self._follow(turn_id, entry)

    def _rewind(self, rewound: Rewound) -> None:
        history = self.history
        if rewound.before_turn is None:
            kept = history + self._cut.pop()[1]
        else:
            start = [turn for turn, _ in history].index(rewound.before_turn)
            # A turn after a crash begins by answering the calls of the turn before.
            while isinstance(history[start][1], ToolResult):
                start += 1
            kept = history[:start]
            self._cut.append((rewound, history[start:]))
        self._start_over()
        for turn_id, entry in kept:
            self._follow(turn_id, entry)

    def _follow(self, turn_id: str, entry: Entry) -> None:
        self.history.append((turn_id, entry))
        match entry:
            case Epoch():
                self.epoch = entry
                self.view.restart(len(entry.system) + len(entry.tools))
            case Compacted():
                self.view = self.view.after(entry, self.messages)
                self.reading.forget(before=entry.whole_from)
            case Answered():
                self._instruct(UserMessage(entry.text))
            case Told():
                self.told[entry.topic] = entry.text
            case Todos():
                self.todos = entry.todos
            case UserMessage(note=False):
                self.turns.setdefault(turn_id, entry.own_words)
                self._instruct(UserMessage(entry.own_words, images=entry.images))
            case Aside():
                self.turns[turn_id] = entry.title
            case AssistantMessage():
                self.unanswered = list(entry.calls)
            case ToolResult():
                del self.unanswered[:1]
        if isinstance(entry, Message):
            self.messages.append(entry)
            self.view.follow(entry)
            self.reading.now = len(self.messages)

    def _instruct(self, said: UserMessage) -> None:
        self.instructions.append((len(self.messages), said))
        self.instructions_size += len(said.text.encode())


def is_from_user(entry: Entry) -> TypeGuard[UserMessage]:
    return isinstance(entry, UserMessage) and not entry.note


def _users_words(entry: Entry) -> str:
    """The first of these give a session its title."""
    match entry:
        case UserMessage(note=False):
            return entry.own_words
        case Aside(reply=str()):
            return entry.title
        case Goal():
            return entry.text
    return ""


def title_of(text: str) -> str:
    line = "".join(filter(str.isprintable, one_line(text[: 4 * _TITLE_LENGTH])))
    return line if len(line) <= _TITLE_LENGTH else f"{line[:_TITLE_LENGTH].rsplit(' ', 1)[0]}..."


def new_id() -> str:
    return os.urandom(6).hex()
