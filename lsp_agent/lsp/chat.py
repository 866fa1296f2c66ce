"""The `agent/*` requests, and the commands that do the same for an editor that cannot send them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.actions import action_prompt, quote
from lsp_agent.commands.host import CommandError, require_idle
from lsp_agent.guard.questions import Answer
from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.language.survey import survey
from lsp_agent.lsp.asking import Asker
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.preferences import Preferences
from lsp_agent.lsp.reporting import Reporter
from lsp_agent.protocol import commands, methods
from lsp_agent.protocol.messages import (
    ChatParams,
    CodeActionParams,
    ContextItem,
    Message,
    Position,
    Range,
    ServerState,
    SessionParams,
    StatusParams,
    StatusResult,
    TurnReference,
    UndoParams,
    UndoResult,
    explain,
)
from lsp_agent.runtime.project import Project
from lsp_agent.runtime.services import Services
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import INVALID_PARAMS, METHOD_NOT_FOUND, Json, RpcError

# A code action is answered at once, so it carries the diagnostics only of a server that is as quick.
_DIAGNOSTICS_SECONDS = 1
_APPROVALS = {"": "allow", "edits": "allowEdits", "always": "always"}


class Chat:
    def __init__(self, editor: EditorLink, project: Project, preferences: Preferences) -> None:
        self._editor, self._project, self._preferences = editor, project, preferences
        self._asker = Asker(editor)
        self._services = Services(project, preferences.reload, Reporter(editor), self._asker, editor)
        self._sessions = Sessions(self._services)
        self._current: Agent | None = None
        """The session that the commands go on with."""
        self._requests: dict[methods.Method, Callable[[Any], Awaitable[Message | None]]] = {
            methods.CHAT: self._chat,
            methods.CODE_ACTION: self._code_action,
            methods.CANCEL: self._cancel,
            methods.UNDO: self._undo,
            methods.STATUS: self._status,
        }

    async def handle(self, name: str, params: Json) -> Json:
        """A request with its params, or a command with its arguments."""
        method = next((method for method in self._requests if method.name == name), None)
        if method is None and name not in commands.COMMANDS:
            raise RpcError(f"Method not found: {name}", METHOD_NOT_FOUND)
        try:
            result = await (
                self._requests[method](method.params.model_validate(params or {}))
                if method
                else self._command(name, params)
            )
        except ValidationError as error:
            raise RpcError(f"{explain(error)}.", INVALID_PARAMS) from None
        return result and result.wire()

    async def recover(self) -> None:
        for report in await self._services.disk.writer.recover():
            self._editor.show("warning", f"lsp-agent: {report}")

    async def cancel_turn(self, turn_id: str) -> None:
        for agent in self._sessions.working:
            if agent.turn and agent.turn.id == turn_id:
                await agent.cancel()

    async def close(self) -> None:
        await self._sessions.close()

    async def _chat(self, params: ChatParams) -> TurnReference:
        agent = await self._agent(params.session_id)
        quoted = [self._quote(item) for item in params.context or ()]
        self._current, turn_id = await self._sessions.send(agent, params.text, quoted)
        return TurnReference(session_id=self._current.session.id, turn_id=turn_id)

    async def _code_action(self, params: CodeActionParams) -> TurnReference:
        text, uri = action_prompt(params.action, params.instruction), params.text_document.uri
        found = await survey(self._project.pool, self._project.search, [_file(uri)], _DIAGNOSTICS_SECONDS)
        agent = await self._agent(params.session_id)
        turn_id = self._sessions.ask(
            agent, text, [self._quote(ContextItem(uri=uri, range=params.range), found.diagnostics)]
        )
        self._current = agent
        return TurnReference(session_id=agent.session.id, turn_id=turn_id)

    async def _cancel(self, params: SessionParams) -> None:
        await self._sessions.agent(params.session_id).cancel()

    async def _undo(self, params: UndoParams) -> UndoResult:
        agent, undo = self._sessions.agent(params.session_id), self._services.undo
        require_idle(agent)
        if params.redo:
            outcome = await undo.redo(agent.session, params.turn_id)
        else:
            outcome = await undo.undo(agent.session, params.turn_id, rewind=params.rewind)
        return UndoResult(
            text="\n".join([outcome.text, *self._services.advice(outcome.changed)]),
            changed_files=sorted(map(self._editor.workspace.name, outcome.changed)),
            left=outcome.left,
        )

    async def _status(self, params: StatusParams) -> StatusResult:
        agent = self._sessions.agent(params.session_id) if params.session_id else self._current
        return StatusResult(
            model=self._services.settings.model,
            mode=self._services.guard.mode,
            turn_id=agent.turn.id if agent and agent.turn else None,
            servers=[
                ServerState(
                    name=server.spec.name,
                    root=self._editor.uri_of(server.launch.root),
                    state=server.state,
                    failure=server.failure,
                )
                for server in self._project.pool.servers
            ],
        )

    async def _command(self, name: str, arguments: Sequence[Json]) -> TurnReference | None:
        if name == commands.CHAT:
            return await self._chat(self._chat_params(arguments))
        if name == commands.UNDO:
            agent = self._sessions.last_to_change(undone=False)
            return await self._chat(ChatParams(text="/undo", session_id=agent.session.id))
        if name == commands.CANCEL:
            await asyncio.gather(*(agent.cancel() for agent in self._sessions.working))
        elif not self._asker.answer(_answer(name, arguments)):
            raise CommandError("Nothing is waiting for an answer.")
        return None

    def _chat_params(self, arguments: Sequence[Json]) -> ChatParams:
        """The text, then optionally a file and a line from 1."""
        text, file, line, *_ = *arguments, None, None, None
        if not isinstance(text, str) or not isinstance(file, str | None) or not isinstance(line, int | None):
            raise CommandError("lsp-agent.chat takes the message as one string, then optionally a file and a line.")
        context: list[ContextItem] = []
        if file:
            at = Position(line=max(line - 1, 0), character=0) if line else None
            uri = file if file.startswith("file:") else self._editor.workspace.resolve(file).as_uri()
            context.append(ContextItem(uri=uri, range=at and Range(start=at, end=at)))
        self._current = self._current or self._sessions.new_agent()
        return ChatParams(text=text, session_id=self._current.session.id, context=context)

    async def _agent(self, session_id: str | None) -> Agent:
        """For a message, so under the settings as they now are."""
        await self._preferences.fetched()
        self._services.reload()
        return self._sessions.agent(session_id) if session_id else self._sessions.new_agent()

    def _quote(self, item: ContextItem, problems: Sequence[Diagnostic] = ()) -> str:
        return quote(self._editor.workspace, _file(item.uri), item.range.lines if item.range else None, problems)


def _answer(command: str, arguments: Sequence[Json]) -> Answer:
    words = " ".join(map(str, arguments))
    if command == commands.APPROVE:
        if words not in _APPROVALS:
            raise CommandError('lsp-agent.approve takes nothing, "edits" or "always".')
        return Answer(_APPROVALS[words])
    return Answer(words) if command == commands.ANSWER and words.isdecimal() else Answer("reject", words)


def _file(uri: str) -> Path:
    if (path := path_of(uri)) is None:
        raise CommandError(f"{uri} is not a file. Save it first.")
    return path
