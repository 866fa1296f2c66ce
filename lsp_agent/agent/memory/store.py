"""The memories that one project can see: its own, and those for all of the user's projects."""

import sqlite3
import time
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_agent.agent.memory.screening import holds_secret
from lsp_agent.system.database import writing
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.full_text import term, words_of
from lsp_agent.text.document import displayable
from lsp_agent.text.phrases import one_line

Kind = Literal["preference", "convention", "decision"]

LONGEST = 300
_FILLERS = frozenset(
    "a an the this that it is are be to of in on for and with we i you my our please always user project".split()  # noqa: SIM905
)
_VISIBLE = "root IN ('', ?)"
_COLUMNS = "memories.id, memories.text, kind, root = ''"


class NotRememberedError(ExplainedError):
    pass


class Memory(NamedTuple):
    id: int
    text: str
    kind: Kind
    everywhere: bool

    def __str__(self) -> str:
        return f"#{self.id} ({self.kind}{', all projects' if self.everywhere else ''}) {self.text}"


class Memories:
    def __init__(self, database: sqlite3.Connection, root: Path) -> None:
        self._database, self._root = database, root.as_uri()

    def all(self) -> list[Memory]:
        """Newest first."""
        query = f"SELECT {_COLUMNS} FROM memories WHERE {_VISIBLE} ORDER BY updated DESC"
        return [Memory(*row) for row in self._database.execute(query, (self._root,))]

    def relevant(self, text: str, room: int) -> list[Memory]:
        """Within so many bytes: those that match, best first, and then those that hold whatever the task."""
        if not (memories := self.all()):
            return []
        words = " OR ".join(term(word) for word in words_of(text) if word not in _FILLERS)
        query = f"SELECT {_COLUMNS} FROM memory_words(?) JOIN memories ON id = memory_words.rowid WHERE {_VISIBLE}"
        matches = self._database.execute(f"{query} ORDER BY rank", (words, self._root)) if words else ()
        best = _within([Memory(*row) for row in matches], room * 2 // 3)
        return _within([*best, *(each for each in memories if each.kind != "decision" and each not in best)], room)

    def add(self, text: str, kind: Kind, *, everywhere: bool = False) -> tuple[Memory, bool]:
        """Returns it, and whether it is new."""
        text = acceptable(text)
        with writing(self._database) as database:
            for known in self.all():
                if _gist(known.text) == _gist(text):
                    if known.everywhere >= everywhere:
                        return known, False
                    self._remove(known)
            row = ("" if everywhere else self._root, kind, text, time.time())
            number = database.execute("INSERT INTO memories VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0
            database.execute("INSERT INTO memory_words (rowid, text) VALUES (?, ?)", (number, text))
        return Memory(number, text, kind, everywhere), True

    def edit(self, memory: Memory, text: str) -> Memory:
        text = acceptable(text)
        with writing(self._database) as database:
            database.execute("UPDATE memories SET text = ?, updated = ? WHERE id = ?", (text, time.time(), memory.id))
            database.execute("UPDATE memory_words SET text = ? WHERE rowid = ?", (text, memory.id))
        return memory._replace(text=text)

    def forget(self, memory: Memory) -> None:
        with writing(self._database):
            self._remove(memory)

    def _remove(self, memory: Memory) -> None:
        self._database.execute("DELETE FROM memories WHERE id = ?", (memory.id,))
        self._database.execute("DELETE FROM memory_words WHERE rowid = ?", (memory.id,))


def acceptable(text: str) -> str:
    """On one line, with nothing in it that the user cannot see."""
    text = "".join(filter(str.isprintable, one_line(displayable(text))))
    if not words_of(text) or len(text) > LONGEST:
        raise NotRememberedError(f"A memory is a sentence or two, of at most {LONGEST} characters.")
    if holds_secret(text):
        raise NotRememberedError("That looks like a secret, so it is not remembered. Say where it is kept instead.")
    return text


def _gist(text: str) -> list[str]:
    """The order counts: tabs over spaces is not spaces over tabs."""
    words = (word.strip(".,;:!?`'\"()") for word in text.lower().split())
    return [word.removesuffix("s") for word in words if word and word not in _FILLERS]


def _within(memories: list[Memory], room: int) -> list[Memory]:
    kept = []
    for memory in memories:
        if (size := len(memory.text.encode()) + 3) <= room:
            kept.append(memory)
            room -= size
    return kept
