"""All of the server that needs the agent, and which of its parts takes each request."""

from collections.abc import Awaitable, Callable
from itertools import chain
from typing import Any

from pydantic import ValidationError

from lsp_agent.agent.events import Emitted
from lsp_agent.lsp.annotating import Annotating
from lsp_agent.lsp.asking import Asker
from lsp_agent.lsp.chat import Chat
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.fixing import Fixing
from lsp_agent.lsp.guests import Guests
from lsp_agent.lsp.inline_completion import InlineCompletion
from lsp_agent.lsp.offers import Spot, offer, wanted
from lsp_agent.lsp.plain.chat import PlainChat
from lsp_agent.lsp.plain.commands import PlainCommands
from lsp_agent.lsp.preferences import Preferences
from lsp_agent.lsp.publishing import Publisher
from lsp_agent.lsp.reporting import Reporter
from lsp_agent.lsp.reviewing import Reviewing
from lsp_agent.protocol import commands, methods
from lsp_agent.protocol.messages import Message, StatusParams, StatusResult, Text, explain
from lsp_agent.protocol.status import status_of
from lsp_agent.runtime.project import Project
from lsp_agent.runtime.services import Services
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.system.wire import INVALID_PARAMS, METHOD_NOT_FOUND, Json, RpcError


class AgentSide:
    def __init__(
        self, editor: EditorLink, project: Project, preferences: Preferences, publisher: Publisher, *, listening: bool
    ) -> None:
        self._editor, self._listening = editor, listening
        asker = self._asker = Asker(editor, publisher)
        self._reporter = Reporter(editor)
        self._services = Services(project, preferences.reload, self._report, asker, editor)
        self._services.show_faults = publisher.faults.show
        sessions = self._sessions = Sessions(self._services, attended=True)
        chat = self._chat = Chat(editor, sessions, preferences)
        reviewing = self._reviewing = Reviewing(editor, sessions, chat, publisher)
        self._annotating = Annotating(editor, self._services.annotations, publisher)
        self.plain_chat = PlainChat(editor, sessions, chat, asker)
        self.inline = InlineCompletion(editor, self._services, chat, preferences)
        self.fixing = Fixing(editor, sessions, chat, publisher)
        self._commands = PlainCommands(editor, sessions, chat, self.plain_chat, asker, reviewing, self.fixing)
        self.guests = Guests(sessions, chat, asker, self.request, self._show)
        asker.listeners.append(lambda: self._reporter.waiting(asker.waiting and asker.waiting.origin.turn_id))
        self._requests: dict[methods.Method, Callable[[Any], Awaitable[Message | None]]] = {
            methods.CHAT: chat.chat,
            methods.CODE_ACTION: self.plain_chat.code_action,
            methods.CANCEL: chat.cancel,
            methods.UNDO: chat.undo,
            methods.STATUS: self._status,
            methods.COMPLETE: chat.complete,
            methods.SESSIONS: chat.sessions,
            methods.HISTORY: chat.history,
            methods.HUNKS: reviewing.files,
            methods.ACCEPT: reviewing.accept,
            methods.REJECT: reviewing.reject,
            methods.COMMENT: reviewing.comment,
            methods.ORIGINAL: reviewing.original,
        }

    async def request(self, name: str, params: Json) -> Json:
        result = await self._request(name, params)
        return result and result.wire()

    async def command(self, name: str, arguments: Json) -> Json:
        """Editors drop a command's result, so what it has to say is shown."""
        result = await (self._request(*arguments) if name == commands.REQUEST else self._commands.run(name, arguments))
        if isinstance(result, Text) and not self._editor.extended:
            self._editor.show("info", result.text)
        return result and result.wire()

    def offers(self, spot: Spot) -> tuple[list[Json], list[Json]]:
        """Our code actions that go before the real servers', and those that go after."""
        in_chat = spot.path == self._editor.chat_file
        here = self.plain_chat.offers() if in_chat else [*self.fixing.offers(spot), *self._reviewing.offers(spot)]
        first = [*self._asker.offers(), *here, *self._annotating.offers(spot)]
        if self._editor.extended or not spot.invoked:
            return first, []
        if self._sessions.working:
            return first, [offer("Cancel the turn", commands.CANCEL)]
        agent = self._chat.current
        can_undo = agent and self._services.disk.journal.authors(agent.session.id, undoing=False)
        return first, [offer("Undo the last turn", commands.CHAT, "/undo")] if can_undo else []

    async def chat_offers(self, spot: Spot, params: Json) -> list[Json]:
        return wanted([*chain(*self.offers(spot))], params)

    async def recover(self) -> None:
        for report in await self._services.disk.writer.recover():
            self._editor.show("warning", f"lsp-agent: {report}")

    async def cancel_turn(self, turn_id: str) -> None:
        for agent in self._sessions.working:
            if agent.turn and agent.turn.id == turn_id:
                await agent.cancel()

    async def close(self) -> None:
        self.inline.close()
        await self.fixing.close()
        await self._sessions.close()
        self.plain_chat.buffer.close()

    async def _request(self, name: str, params: Json = None) -> Message | None:
        if (method := next((method for method in self._requests if method.name == name), None)) is None:
            raise RpcError(f"Method not found: {name}", METHOD_NOT_FOUND)
        try:
            return await self._requests[method](method.params.model_validate(params or {}))
        except ValidationError as error:
            raise RpcError(f"{explain(error)}.", INVALID_PARAMS) from None

    async def _status(self, params: StatusParams) -> StatusResult:
        await self._chat.reload()
        agent = self._sessions.agent(params.session_id) if params.session_id else self._chat.current
        return status_of(self._services, agent, self._editor.uri_of)

    def _report(self, emitted: Emitted) -> None:
        self._show(emitted)
        if self._listening:
            self.guests.take(emitted)

    def _show(self, emitted: Emitted) -> None:
        self._reporter(emitted)
        if not self._editor.extended:
            self.plain_chat.take(emitted)
