"""A folder's stored sessions: list, search, rename, fork and delete them."""

import asyncio
import shutil
import sqlite3
import time
from pathlib import Path
from typing import NamedTuple

import msgspec

from lsp_agent.agent.hooks.transcript import transcript_file
from lsp_agent.agent.session import Session, new_id, title_of
from lsp_agent.guard.gate import plan_file
from lsp_agent.models.messages import AssistantMessage, UserMessage
from lsp_agent.system.database import writing
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.full_text import is_unspaced, term, words_of
from lsp_agent.system.paths import artifacts_folder
from lsp_agent.text.phrases import one_line

LISTED = 200
_EXCERPT_LENGTH = 100
_INDEXING_SECONDS = 0.01
# A request takes several rounds of the event loop. With no pause, each of them would wait for a batch.
_PAUSE_SECONDS = 0.002
_TITLED = "root = ? AND title != '' AND parent IS NULL"


class Stored(NamedTuple):
    id: str
    title: str
    updated: float
    excerpt: str = ""
    """Where a search matched."""

    def __str__(self) -> str:
        found = self.excerpt and f"\n    {self.excerpt}"
        return f"{self.id} {time.strftime('%Y-%m-%d %H:%M', time.localtime(self.updated))} {self.title}{found}"


def folders_with_sessions(database: sqlite3.Connection) -> list[str]:
    """As URIs."""
    return [root for (root,) in database.execute("SELECT DISTINCT root FROM sessions")]


class Archive(NamedTuple):
    database: sqlite3.Connection
    root: Path

    def latest(self, limit: int = LISTED, *, with_tasks: bool = True) -> list[Stored]:
        wanted = _TITLED if with_tasks else f"{_TITLED} AND id NOT IN (SELECT id FROM tasks)"
        query = f"SELECT id, title, updated FROM sessions WHERE {wanted} ORDER BY updated DESC LIMIT ?"
        return [Stored(*row) for row in self.database.execute(query, (self.root.as_uri(), limit))]

    async def search(self, text: str, limit: int = LISTED) -> list[Stored]:
        """Those whose title and talk have the start of every word, latest first. Tool results are left out."""
        if not (words := words_of(text)):
            raise ExplainedError("Give a word to search for.")
        await self._index()
        spaced, unspaced = [word for word in words if not is_unspaced(word)], list(filter(is_unspaced, words))
        conditions, values = [_TITLED, *("instr(words, ?)" for _ in unspaced)], [self.root.as_uri(), *unspaced]
        if spaced:
            conditions.append("number IN (SELECT rowid FROM session_words(?))")
            values.append(" ".join(f"{term(word)}*" for word in spaced))
        rows = self.database.execute(
            "SELECT id, title, updated, words FROM sessions JOIN indexed_sessions ON session = id"
            f" CROSS JOIN session_words ON session_words.rowid = number WHERE {' AND '.join(conditions)}"
            " ORDER BY updated DESC LIMIT ?",
            [*values, limit],
        )
        return [Stored(session, title, updated, _excerpt(indexed, words)) for session, title, updated, indexed in rows]

    def rename(self, session: Session, title: str) -> str:
        if not (title := title_of(title)):
            raise ExplainedError("The title is empty.")
        with writing(self.database) as database:
            if not database.execute("UPDATE sessions SET title = ? WHERE id = ?", (title, session.id)).rowcount:
                raise ExplainedError("This session has no message yet.")
            database.execute("UPDATE indexed_sessions SET as_of = 0 WHERE session = ?", (session.id,))
        return title

    def fork(self, session: Session) -> str:
        """Returns the id of a copy, whose first request finds the original's cache."""
        fork = new_id()
        with session.driving(), writing(self.database) as database:
            if not session.turns:
                raise ExplainedError("This session has no message yet.")
            title = f"{session.title.removesuffix(' (fork)')} (fork)"
            database.execute(
                "INSERT INTO sessions VALUES (?, ?, ?, ?, NULL)", (fork, self.root.as_uri(), title, time.time())
            )
            copied = database.execute(
                "INSERT INTO entries SELECT ?, seq, turn, kind, body FROM entries WHERE session = ?", (fork, session.id)
            ).rowcount
            # Memories of what came before are the original's to give.
            database.execute("INSERT INTO extractions (session, through) VALUES (?, ?)", (fork, copied))
        return fork

    def delete(self, session: Session) -> None:
        """With its sub-agents' sessions. The project's files stay as they are, and can no longer be put back."""
        with session.driving(), writing(self.database) as database:
            family = database.execute("SELECT id FROM sessions WHERE ?1 IN (id, parent)", (session.id,)).fetchall()
            indexed = "SELECT number FROM indexed_sessions WHERE session = ?"
            database.execute(f"DELETE FROM session_words WHERE rowid = ({indexed})", (session.id,))
            database.execute("DELETE FROM changes WHERE session = ? AND state != 'applying'", (session.id,))
            database.execute("DELETE FROM sessions WHERE id = ?", (session.id,))
        for (member,) in family:
            transcript_file(member).unlink(missing_ok=True)
        plan_file(session.id).unlink(missing_ok=True)
        shutil.rmtree(artifacts_folder(session.id), ignore_errors=True)

    async def _index(self) -> None:
        """The index catches up when it is needed, so that no step pays for it."""
        stale = self.database.execute(
            "SELECT id FROM sessions LEFT JOIN indexed_sessions ON session = id"
            f" WHERE {_TITLED} AND as_of IS NOT updated",
            (self.root.as_uri(),),
        ).fetchall()
        while stale:
            # A commit for each would take most of the time, and one for all would hold up the editor.
            with writing(self.database) as database:
                deadline = time.monotonic() + _INDEXING_SECONDS
                while stale and time.monotonic() < deadline:
                    self._index_one(database, *stale.pop())
            await asyncio.sleep(_PAUSE_SECONDS)

    def _index_one(self, database: sqlite3.Connection, session: str) -> None:
        noted = database.execute(
            "INSERT INTO indexed_sessions (session, as_of) SELECT id, updated FROM sessions WHERE id = ?1"
            " ON CONFLICT (session) DO UPDATE SET as_of = excluded.as_of"
            " RETURNING number, (SELECT title FROM sessions WHERE id = ?1)",
            (session,),
        ).fetchall()
        rows = [(number, f"{title}\n{self._talk(session)}") for number, title in noted]
        database.executemany("REPLACE INTO session_words (rowid, words) VALUES (?, ?)", rows)

    def _talk(self, session: str) -> str:
        query = "SELECT body FROM entries WHERE session = ? AND kind IN ('user', 'assistant') ORDER BY seq"
        decode = msgspec.json.Decoder(UserMessage | AssistantMessage).decode
        texts = []
        for (body,) in self.database.execute(query, (session,)):
            if isinstance(message := decode(body), AssistantMessage):
                texts.append(message.text)
            elif not message.note:
                texts.append(message.own_words)
        return "\n".join(filter(None, texts))


def _excerpt(indexed: str, words: list[str]) -> str:
    """Around the longest word, unless that is only in the title, which is the first line."""
    talk = indexed.partition("\n")[2]
    if (at := talk.lower().find(max(words, key=len))) < 0:
        return ""
    start = max(at - _EXCERPT_LENGTH // 3, talk.rfind("\n", 0, at) + 1)
    return one_line(talk[start : start + _EXCERPT_LENGTH].partition("\n")[0])
