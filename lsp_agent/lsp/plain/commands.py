"""The commands that users bind to keys, and that code actions run. Lines count from 1, as editors show them."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import ValidationError, validate_call

from lsp_agent.commands.host import CommandError
from lsp_agent.commands.reviewing import accept_hunks, hunks_at, reject_hunks
from lsp_agent.guard.questions import Answer
from lsp_agent.lsp.asking import Asker
from lsp_agent.lsp.chat import Chat
from lsp_agent.lsp.editor import EditorLink, file_of
from lsp_agent.lsp.fixing import Fixing
from lsp_agent.lsp.plain.chat import PlainChat
from lsp_agent.lsp.reviewing import Reviewing
from lsp_agent.protocol import commands
from lsp_agent.protocol.messages import ChatParams, CodeActionParams, ContextItem, Message, Position, Range
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.system.wire import Json

_APPROVALS = {"": "allow", "edits": "allowEdits", "always": "always"}


class PlainCommands:
    def __init__(
        self,
        editor: EditorLink,
        sessions: Sessions,
        chat: Chat,
        plain_chat: PlainChat,
        asker: Asker,
        reviewing: Reviewing,
        fixing: Fixing,
    ) -> None:
        self._editor, self._sessions, self._chat, self._asker = editor, sessions, chat, asker
        self._plain_chat, self._reviewing, self._fixing = plain_chat, reviewing, fixing
        self._table: dict[str, tuple[Callable[..., Awaitable[Message | None]], str]] = {
            commands.OPEN: (self._open, "nothing, or text to start the message with"),
            commands.SEND: (self._send, "nothing"),
            commands.CHAT: (self._say, "the message as one string, then optionally a file and a line"),
            commands.ACTION: (self._action, "an action's name, a file, a line, and optionally a last line"),
            commands.REVIEW: (self._review, '"accept" or "reject", then optionally a file and a line'),
            commands.FIX: (self._fix, "a file"),
            commands.CANCEL: (self._cancel, "nothing"),
            commands.UNDO: (self._undo, "nothing"),
            commands.APPROVE: (self._approve, 'nothing, "edits" or "always"'),
            commands.REJECT: (self._reject, "nothing, or what to do instead"),
            commands.ANSWER: (self._answer, "an option's number, or your own words"),
            commands.CHOOSE: (self._choose, "a question's number and an option's id"),
        }

    async def run(self, name: str, arguments: Sequence[Json]) -> Message | None:
        command, usage = self._table[name]
        try:
            return await validate_call(command)(*arguments)
        except ValidationError as error:
            raise CommandError(f"{name} takes {usage}.") from error

    async def _open(self, text: str = "") -> None:
        await self._plain_chat.buffer.show(text)

    async def _send(self) -> None:
        await self._plain_chat.send()

    async def _say(self, text: str, file: str | None = None, line: int | None = None) -> Message:
        span = _lines(line, line) if line else None
        context = [ContextItem(uri=self._file(file).as_uri(), range=span)] if file else []
        return await self._chat.chat(ChatParams(text=text, session_id=self._chat.current_id, context=context))

    async def _action(self, name: str, file: str, first: int, last: int | None = None) -> Message:
        span = _lines(first, last or first)
        span = span if last not in (None, first) else Range(start=span.start, end=span.start)
        document = ContextItem(uri=self._file(file).as_uri())
        return await self._plain_chat.code_action(CodeActionParams(text_document=document, range=span, action=name))

    async def _review(
        self, verdict: Literal["accept", "reject"], file: str | None = None, line: int | None = None
    ) -> Message:
        sessions = self._sessions
        hunks = sessions.services.review.hunks(None if file is None else self._file(file))
        hunks = hunks if line is None else hunks_at(hunks, range(line - 1, line))[:1]
        reply = accept_hunks(sessions, hunks) if verdict == "accept" else await reject_hunks(sessions, hunks)
        return self._reviewing.told(reply)

    async def _fix(self, file: str, suggestion: str | None = None) -> None:
        await self._fixing.apply(self._file(file), suggestion)

    async def _cancel(self) -> None:
        await asyncio.gather(*(agent.cancel() for agent in self._sessions.working))

    async def _undo(self) -> Message:
        return await self._chat.chat(ChatParams(text="/undo", session_id=self._sessions.services.undo.last_session()))

    async def _approve(self, scope: Literal["", "edits", "always"] = "") -> None:
        self._asker.approve(_APPROVALS[scope])

    async def _reject(self, feedback: str = "") -> None:
        self._asker.answer(Answer("reject", feedback))

    async def _answer(self, words: int | str) -> None:
        self._asker.answer_in_words(str(words))

    async def _choose(self, number: int, option: str) -> None:
        self._asker.answer(Answer(option), number)

    def _file(self, name: str) -> Path:
        """Helix names a file from its own folder, which may be below the project's, so open files are tried first."""
        if name.startswith("file:"):
            return file_of(name)
        workspace, parts = self._editor.workspace, Path(name).parts
        path, from_editor = (workspace.resolve(os.path.join(base, name)) for base in ("", os.environ.get("PWD", "")))
        alike = [each for each in workspace.buffers if each.parts[-len(parts) :] == parts]
        return next(
            (each for each in (from_editor, path) if each in workspace.buffers), alike[0] if len(alike) == 1 else path
        )


def _lines(first: int, last: int) -> Range:
    start, end = (Position(line=max(line, 0), character=0) for line in (first - 1, last))
    return Range(start=start, end=end)
