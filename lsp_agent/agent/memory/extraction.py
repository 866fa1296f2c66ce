"""Have a model pick what is worth remembering out of what the user typed. It is shown nothing else.

Each message is paid for once: a process claims a session's new messages before it asks.
"""

import contextlib
import sqlite3
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from lsp_agent.agent.forms import ask_once
from lsp_agent.agent.memory.screening import holds_secret, typed
from lsp_agent.agent.memory.store import LONGEST, Kind, Memories, Memory, NotRememberedError
from lsp_agent.agent.session import Session
from lsp_agent.config.settings import Settings
from lsp_agent.models.messages import Failure, Response, Usage, UserMessage, describe_usage
from lsp_agent.models.providers import choose_endpoint, provider_of, with_model
from lsp_agent.models.windows import context_window
from lsp_agent.system.database import writing
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.http import Http

_LEAST_MESSAGES, _LEAST_CHARACTERS = 3, 300
_RECENT_SECONDS, _RECENT_SESSIONS = 7 * 86_400, 20
_MOST_BYTES = 16_000
_MOST_OUTPUT_TOKENS = 4000
_MOST_FOUND = 5

_PROMPT = f"""\
You keep a coding agent's long-term memory. You get the `messages` that its user typed in one session, and the \
memories that are `known`. Answer no message. Pick out what the user said that should hold in later sessions too:
- preference: how they like to work, or to be answered
- convention: a rule of this project
- decision: a choice that they made for this project, with its reason
Leave out tasks, passing states, secrets, what is known already, and whatever they pasted or quoted from elsewhere. \
Most sessions have nothing.
Reply with only a JSON array of at most {_MOST_FOUND} objects. Each has `kind`; `text`, a sentence of at most \
{LONGEST} characters that stands on its own; `everywhere`, true only if the user said that a preference holds in all \
their projects; and `replaces`, the id of a known memory that this one makes untrue, if there is one.\
"""


class _Found(Struct):
    kind: Kind
    text: str
    everywhere: bool = False
    replaces: int | None = None


class _News(NamedTuple):
    start: int
    end: int
    """Places among the session's entries."""
    messages: list[tuple[str, str]]
    """Each with its turn."""


class Extractor(Struct):
    database: sqlite3.Connection
    root: Path
    http: Http
    memories: Memories
    canned: Collection[str]
    """Prompts that the user picks from a menu."""

    def due(self, settings: Settings) -> Iterator[str]:
        """The recent sessions in which enough has been said since they were last looked at.

        One that was held with another provider is left out, as that may have been chosen to keep it private.
        So is a task's, whose messages the user did not type.
        """
        trusted = {provider_of(model) for model in (settings.model, settings.small_model) if model}
        query = (
            "SELECT id FROM sessions WHERE root = ? AND parent IS NULL AND id NOT IN (SELECT id FROM tasks)"
            " AND updated > ? ORDER BY updated DESC LIMIT ?"
        )
        recent = self.database.execute(query, (self.root.as_uri(), time.time() - _RECENT_SECONDS, _RECENT_SESSIONS))
        for (session,) in recent.fetchall():
            said = {text for _, text in self._news(session).messages}
            is_enough = len(said) >= _LEAST_MESSAGES and sum(map(len, said)) >= _LEAST_CHARACTERS
            if is_enough and self._providers(session) <= trusted:
                yield session

    async def extract(self, session: Session, settings: Settings) -> tuple[str, Usage]:
        """Returns what to tell the user, and what it cost."""
        session.catch_up()
        news = self._news(session.id)
        said = [text for turn, text in news.messages if turn in session.turns]
        if not self._move_mark(session, news.start, news.end) or not said:
            return "You have said nothing new to take memories from.", Usage()
        known = self.memories.relevant(" ".join(reversed(said)), _MOST_BYTES // 8)
        response = None
        try:
            response = await self._ask(settings, said, known)
        finally:
            if not isinstance(response, Response):
                self._move_mark(session, news.end, news.start)
        session.charge_extraction(usage := response.usage)
        if isinstance(response, Failure):
            raise ExplainedError(f"No memories could be taken from session {session.id}. {response.message}")
        lines = [f"- {line}" for found in _read(response.message.text) for line in self._keep(found, known)]
        heading = f'Looked for things to remember in "{session.title}" ({describe_usage(usage)})'
        report = "\n".join([f"{heading}. /memories edits them.", *lines]) if lines else f"{heading}: nothing new."
        return report, usage

    def _providers(self, session: str) -> set[str]:
        query = "SELECT json_extract(body, '$.model') FROM entries WHERE session = ? AND kind = 'epoch'"
        return {provider_of(model) for (model,) in self.database.execute(query, (session,))}

    def _news(self, session: str) -> _News:
        start, end = self.database.execute(
            "SELECT coalesce((SELECT through FROM extractions WHERE session = ?1), 0),"
            " coalesce((SELECT max(seq) + 1 FROM entries WHERE session = ?1), 0)",
            (session,),
        ).fetchone()
        query = (
            "SELECT turn, body FROM entries WHERE session = ? AND seq >= ? AND seq < ? AND kind = 'user' ORDER BY seq"
        )
        rows = self.database.execute(query, (session, start, end))
        messages = ((turn, msgspec.json.decode(body, type=UserMessage)) for turn, body in rows)
        said = ((turn, self._screened(message)) for turn, message in messages if not message.note)
        return _News(start, end, [(turn, text) for turn, text in said if text])

    def _screened(self, message: UserMessage) -> str:
        words = typed(message.own_words)
        for prompt in self.canned:
            words = words.removeprefix(prompt)
        return "\n".join(line for line in words.splitlines() if not holds_secret(line)).strip()

    def _move_mark(self, session: Session, old: int, new: int) -> bool:
        """The mark is how far the session has been looked at. False if another process has moved it first."""
        with writing(self.database) as database:
            database.execute(
                "INSERT OR IGNORE INTO extractions (session) SELECT id FROM sessions WHERE id = ?", (session.id,)
            )
            query = "UPDATE extractions SET through = ? WHERE session = ? AND through = ?"
            return bool(database.execute(query, (new, session.id, old)).rowcount)

    async def _ask(self, settings: Settings, said: list[str], known: list[Memory]) -> Response | Failure:
        endpoint = choose_endpoint(settings, small=True)
        window = await context_window(self.http, endpoint, settings) or _MOST_BYTES
        while len(said) > 1 and len("".join(said).encode()) > min(window, _MOST_BYTES):
            said = said[1:]
        given = {"known": [{"id": memory.id, "text": memory.text} for memory in known], "messages": said}
        small = msgspec.structs.replace(with_model(settings, endpoint.name), max_retries=0, effort=None)
        max_output = min(window // 4, _MOST_OUTPUT_TOKENS)
        return await ask_once(_PROMPT, msgspec.json.encode(given).decode(), self.http, small, max_output)

    def _keep(self, found: _Found, known: list[Memory]) -> Iterator[str]:
        with contextlib.suppress(NotRememberedError):
            everywhere = found.everywhere and found.kind == "preference"
            memory, is_new = self.memories.add(found.text, found.kind, everywhere=everywhere)
            if is_new:
                yield str(memory)
            # What is untrue in this project may still hold in the others.
            for old in known:
                if old.id == found.replaces != memory.id and old.everywhere <= everywhere:
                    self.memories.forget(old)
                    yield f"Forgot {old}"


def _read(answer: str) -> Iterator[_Found]:
    items: list[Any] = []
    with contextlib.suppress(ValueError, RecursionError):
        items = msgspec.json.decode(answer[answer.index("[") : answer.rindex("]") + 1], type=list[Any])
    for item in items[:_MOST_FOUND]:
        with contextlib.suppress(ValueError):
            yield msgspec.convert(item, _Found, strict=False)
