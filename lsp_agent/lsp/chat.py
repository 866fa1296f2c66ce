"""The `agent/*` requests that concern a conversation."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.actions import chosen_action
from lsp_agent.commands.completion import Completer
from lsp_agent.commands.host import require_idle
from lsp_agent.commands.mentions import Mentions
from lsp_agent.commands.places import write_place
from lsp_agent.commands.quoting import Quoter
from lsp_agent.commands.slash import is_slash_command
from lsp_agent.language.diagnostics import Diagnostic, read_diagnostic
from lsp_agent.lsp.editor import EditorLink, file_of
from lsp_agent.lsp.offers import is_problem
from lsp_agent.lsp.preferences import Preferences
from lsp_agent.protocol import messages
from lsp_agent.protocol.events import EventEncoder
from lsp_agent.protocol.messages import TurnReference
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.system.paths import path_of


class Chat:
    def __init__(self, editor: EditorLink, sessions: Sessions, preferences: Preferences) -> None:
        self._editor, self._sessions, self._preferences = editor, sessions, preferences
        self._services, project = sessions.services, sessions.services.project
        self._quoter = Quoter(project.pool, project.search, project.scan)
        self._mentions = Mentions(self._quoter, project.scan)
        self.completer = Completer(sessions, self._quoter, project.scan)
        self._in_order = asyncio.Lock()
        """A message that takes long to prepare is not overtaken by the next."""
        self.current: Agent | None = None
        """The session that was last used."""
        self.listeners: list[Callable[[], None]] = []
        """Called when `current` changes."""
        self.command_listeners: list[Callable[[TurnReference, str], None]] = []
        """Called with a slash command that starts no turn, since no event carries its words."""

    @property
    def current_id(self) -> str:
        self.current = self.current or self._sessions.new_agent()
        return self.current.session.id

    async def chat(self, params: messages.ChatParams) -> TurnReference:
        async with self._in_order:
            agent = await self.agent(params.session_id)
            context = [
                self._quoter.quote(file_of(item.uri), item.range.selection.lines if item.range else None)
                for item in params.context or ()
            ]
            if "@" in params.text and not is_slash_command(params.text):
                reported = [
                    problem
                    for file in params.diagnostics or ()
                    if (path := path_of(file.uri)) and path.is_relative_to(self._editor.workspace.root)
                    for problem in self._read(path, file.diagnostics)
                ]
                context += await self._mentions.quote(params.text, reported)
        agent, turn_id = await self._sessions.send(agent, params.text, context)
        reference = self.answering(agent, turn_id)
        if not (agent.turn and agent.turn.id == turn_id):
            for listener in self.command_listeners:
                listener(reference, params.text)
        return reference

    async def code_action(self, params: messages.CodeActionParams) -> TurnReference:
        async with self._in_order:
            agent = await self.agent(params.session_id or self.current_id)
            action = chosen_action(self._services.settings.actions, params.action, params.instruction)
            path, (lines, is_cursor) = file_of(params.text_document.uri), params.range.selection
            reported = self._read(path, params.diagnostics or ())
            context = await asyncio.gather(
                self._quoter.selection(path, lines, reported, is_cursor=is_cursor),
                self._mentions.quote(action.prompt, reported),
            )
        text = f"{action.prompt} ({write_place(self._editor.workspace.name(path), lines)})"
        approved = [path] if action.edits else []
        return self.answering(agent, self._sessions.ask(agent, text, [context[0], *context[1]], approved))

    async def cancel(self, params: messages.SessionParams) -> None:
        await self._sessions.agent(params.session_id).cancel()

    async def undo(self, params: messages.UndoParams) -> messages.UndoResult:
        agent, undo = self._sessions.agent(params.session_id), self._services.undo
        require_idle(agent)
        with self._sessions.rewinding(agent):
            if params.redo:
                outcome = await undo.redo(agent.session, params.turn_id)
            else:
                outcome = await undo.undo(agent.session, params.turn_id, rewind=params.rewind)
        return messages.UndoResult(
            text="\n".join([outcome.text, *self._services.advice(outcome.changed)]),
            changed_files=sorted(map(self._editor.workspace.name, outcome.changed)),
            left=outcome.left,
        )

    async def complete(self, params: messages.Text) -> messages.CompleteResult:
        start, found = await self.completer.complete(params.text)
        return messages.CompleteResult(
            start=len(params.text[:start].encode("utf-16-le", "surrogatepass")) // 2,
            items=[messages.Completion(label=label, detail=detail) for label, detail in found],
        )

    async def sessions(self, params: messages.NoParams) -> messages.SessionList:
        return messages.SessionList(
            sessions=[
                messages.StoredSession(session_id=each.id, title=each.title, updated=each.updated)
                for each in self._sessions.archive.latest()
            ]
        )

    async def history(self, params: messages.SessionParams) -> messages.History:
        self._use(agent := self._sessions.agent(params.session_id))
        encoder = EventEncoder(self._editor.uri_of)
        return messages.History(events=list(map(encoder.encode, self._sessions.replay(agent))))

    async def agent(self, session_id: str | None) -> Agent:
        """The session that a message goes to. The settings are read again first, so a correction needs no restart."""
        await self.reload()
        return self._sessions.agent(session_id) if session_id else self._sessions.new_agent()

    async def reload(self) -> None:
        await self._preferences.fetched()
        self._services.reload()

    def answering(self, agent: Agent, turn_id: str) -> TurnReference:
        self._use(agent)
        return TurnReference(session_id=agent.session.id, turn_id=turn_id)

    def _use(self, agent: Agent) -> None:
        if agent is not self.current:
            self.current = agent
            for listener in self.listeners:
                listener()

    def _read(self, path: Path, items: Sequence[messages.EditorDiagnostic]) -> list[Diagnostic]:
        document = self._editor.workspace.read_or_empty(path)
        return [
            read_diagnostic(item.wire(), path, document, item.source or "editor", self._editor.encoding)
            for item in items
            if is_problem(item.wire())
        ]
