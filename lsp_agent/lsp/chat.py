"""The `agent/*` requests, and the commands that do the same for an editor that cannot send them."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.actions import action_prompt, quote
from lsp_agent.commands.slash import CommandError
from lsp_agent.config.settings import Settings
from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.language.survey import survey
from lsp_agent.lsp.asking import Asker
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.reporting import Reporter
from lsp_agent.lsp.unsaved import UnsavedFiles
from lsp_agent.protocol.messages import (
    ChatParams,
    CodeActionParams,
    ContextItem,
    Position,
    Range,
    ServerState,
    SessionParams,
    StatusParams,
    StatusResult,
    TurnReference,
)
from lsp_agent.runtime.project import Project
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import Json

# A code action is answered at once, so it carries the diagnostics only of a server that is as quick.
_DIAGNOSTICS_SECONDS = 1


class Chat:
    def __init__(self, editor: EditorLink, project: Project, settings: Settings) -> None:
        self._editor, self._project = editor, project
        self._asker = Asker(editor)
        self.sessions: Sessions = Sessions(
            project,
            settings,
            Reporter(editor),
            self._asker,
            editor,
            lambda turn: [UnsavedFiles(turn, self.sessions.disk, editor)],
        )
        self._current: Agent | None = None
        """The session that the commands go on with."""

    async def chat(self, params: ChatParams) -> TurnReference:
        quoted = [self._quote(item) for item in params.context or ()]
        return self._send(params.session_id, params.text, quoted)

    async def code_action(self, params: CodeActionParams) -> TurnReference:
        text, uri = action_prompt(params.action, params.instruction), params.text_document.uri
        found = await survey(self._project.pool, self._project.search, [_file(uri)], _DIAGNOSTICS_SECONDS)
        return self._send(
            params.session_id,
            text,
            [self._quote(ContextItem(uri=uri, range=params.range), found.diagnostics)],
        )

    async def cancel(self, params: SessionParams) -> None:
        await self.sessions.agent(params.session_id).cancel()

    async def status(self, params: StatusParams) -> StatusResult:
        agent = self.sessions.agent(params.session_id) if params.session_id else self._current
        return StatusResult(
            model=self.sessions.settings.model,
            mode=agent.mode if agent else self.sessions.settings.mode,
            turn_id=agent.turn.id if agent and agent.turn else None,
            servers=[
                ServerState(
                    name=server.spec.name,
                    state="failed" if server.failure else "running" if server.running else "starting",
                    failure=server.failure,
                )
                for server in self._project.pool.servers
            ],
        )

    async def command(self, name: str, arguments: Sequence[Json]) -> TurnReference | None:
        if name == "lsp-agent.chat":
            return await self.chat(self._chat_params(arguments))
        if name == "lsp-agent.cancel":
            await asyncio.gather(*(agent.cancel() for agent in self.sessions.working))
        elif not self._asker.answer("allow" if name == "lsp-agent.approve" else "reject"):
            raise CommandError("Nothing is waiting for an answer.")
        return None

    async def cancel_turn(self, turn_id: str) -> None:
        for agent in self.sessions.working:
            if agent.turn and agent.turn.id == turn_id:
                await agent.cancel()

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
        return ChatParams(text=text, session_id=self._current.session.id if self._current else None, context=context)

    def _send(self, session_id: str | None, text: str, quoted: Sequence[str]) -> TurnReference:
        agent = self.sessions.agent(session_id) if session_id else self.sessions.new_agent()
        self._current, turn_id = self.sessions.send(agent, text, quoted)
        return TurnReference(session_id=self._current.session.id, turn_id=turn_id)

    def _quote(self, item: ContextItem, problems: Sequence[Diagnostic] = ()) -> str:
        return quote(self._editor.workspace, _file(item.uri), item.range.lines if item.range else None, problems)


def _file(uri: str) -> Path:
    if (path := path_of(uri)) is None:
        raise CommandError(f"{uri} is not a file. Save it first.")
    return path
