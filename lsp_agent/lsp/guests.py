"""The terminals that are attached. Each is shown the session that was last used, and is asked what the editor is."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial

from pydantic import ValidationError

from lsp_agent.agent.events import Emitted, Notice, Sink, TurnEnded, TurnStarted
from lsp_agent.commands.host import CommandError
from lsp_agent.lsp.asking import Asker, Waiting
from lsp_agent.lsp.chat import Chat
from lsp_agent.protocol import methods
from lsp_agent.protocol.events import EventEncoder, as_notification
from lsp_agent.protocol.messages import Followed, TurnReference
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.system.rpc import Connection, Handler
from lsp_agent.system.wire import Json, RpcError

_OPEN_TO_GUESTS = [method.name for method in (methods.CHAT, methods.CANCEL, methods.STATUS, methods.COMPLETE)]
_SENDER: ContextVar["Guest | None"] = ContextVar("sender", default=None)
"""Who sent the request that is being answered. None stands for the editor."""


class Guests:
    def __init__(
        self,
        sessions: Sessions,
        chat: Chat,
        asker: Asker,
        request: Callable[[str, Json], Awaitable[Json]],
        tell_editor: Sink,
    ) -> None:
        """`request` answers as for the editor, and `tell_editor` reaches it alone."""
        self._sessions, self._chat, self._request, self._tell_editor = sessions, chat, request, tell_editor
        self.asker = asker
        self.present: set[Guest] = set()
        self._running: dict[str, list[Emitted]] = {}
        """The events of each running turn, for a terminal that attaches before they are all in storage."""
        chat.listeners.append(lambda: self._show_session(*self.present))
        chat.command_listeners.append(self._show_command)
        asker.listeners.append(lambda: self._put_question(*self.present))

    async def admit(self, connection: Connection) -> "Guest":
        guest = Guest(self, connection)
        self._show_session(guest)
        self._put_question(guest)
        self.present.add(guest)
        return guest

    def take(self, emitted: Emitted) -> None:
        if isinstance(emitted.event, TurnStarted):
            self._running[emitted.turn_id] = []
        elif isinstance(emitted.event, TurnEnded):
            self._running.pop(emitted.turn_id, None)
        if emitted.turn_id in self._running:
            self._running[emitted.turn_id].append(emitted)
        for guest in self.present:
            guest.tell(emitted)

    async def request(self, sender: "Guest", name: str, params: Json) -> Json:
        token = _SENDER.set(sender)
        try:
            return await self._request(name, params)
        finally:
            _SENDER.reset(token)

    def _show_command(self, turn: TurnReference, text: str) -> None:
        """Tell the others what the command was, or they would see only its answer."""
        sender = _SENDER.get()
        notice = Notice(f"From {'a terminal' if sender else 'the editor'}: {text}")
        others = [guest.tell for guest in self.present if guest is not sender]
        for tell in [*others, self._tell_editor] if sender else others:
            tell(Emitted(turn.session_id, turn.turn_id, notice))

    def _show_session(self, *guests: "Guest") -> None:
        if guests:
            agent = self._sessions.agent(session := self._chat.current_id)
            stored = [emitted for emitted in self._sessions.replay(agent) if emitted.turn_id not in self._running]
            live = [emitted for turn in self._running.values() for emitted in turn if emitted.session_id == session]
            for guest in guests:
                guest.follow(session, [*stored, *live])

    def _put_question(self, *guests: "Guest") -> None:
        for guest in guests:
            guest.ask(self.asker.waiting)


class Guest:
    def __init__(self, guests: Guests, connection: Connection) -> None:
        self._guests, self._connection = guests, connection
        self._encoder = EventEncoder()
        self._session: str | None = None
        self._asking: asyncio.Task[None] | None = None

    def route(self, method: str) -> Handler | None:
        return partial(self._guests.request, self, method) if method in _OPEN_TO_GUESTS else None

    def follow(self, session_id: str, past: list[Emitted]) -> None:
        self._session = session_id
        followed = Followed(session_id=session_id, events=list(map(self._encoder.encode, past)))
        self._connection.notify(methods.FOLLOWED.name, followed.wire())

    def tell(self, emitted: Emitted) -> None:
        if emitted.session_id == self._session:
            self._connection.notify(*as_notification(self._encoder.encode(emitted)))

    def ask(self, waiting: Waiting | None) -> None:
        """The last question is withdrawn."""
        if self._asking:
            self._asking.cancel()
        self._asking = asyncio.create_task(self._ask(waiting)) if waiting else None

    def leave(self) -> None:
        self._guests.present.discard(self)
        self.ask(None)

    async def _ask(self, waiting: Waiting) -> None:
        """If the terminal fails or is too late, the question is the editor's alone."""
        asker = self._guests.asker
        with contextlib.suppress(RpcError, ValidationError, CommandError):
            asker.answer(await asker.by_extension(self._connection, waiting), waiting.number)
