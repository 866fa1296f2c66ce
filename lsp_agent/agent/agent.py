"""One session at work: start a turn, steer it, cancel it, and leave the session fit to go on."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from lsp_agent.agent.aftermath import results_after_crash
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.dispatcher import Dispatcher
from lsp_agent.agent.effects import Effects
from lsp_agent.agent.events import Notice, Sink, Text, TurnEnded, TurnStarted
from lsp_agent.agent.hooks.hooking import Hooking
from lsp_agent.agent.loop import Loop, Outcome
from lsp_agent.agent.role import Role
from lsp_agent.agent.session import Session
from lsp_agent.agent.turn import CANCELLED, Observer, Turn, note
from lsp_agent.guard.gate import Guard
from lsp_agent.guard.remit import REMIT, Remit
from lsp_agent.models.images import images_in
from lsp_agent.models.keys import without_keys
from lsp_agent.models.messages import UserMessage
from lsp_agent.models.providers import with_model
from lsp_agent.system.database import StorageError
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.http import Http
from lsp_agent.system.spill import Spill
from lsp_agent.text.document import displayable

logger = logging.getLogger(__name__)

Chore = Callable[[Turn, Dialogue], Awaitable[str | None]]
"""Work that takes a turn. It returns what to tell the user, or None if the model is to answer what it has added."""


class Services(Protocol):
    """What all the sessions of a workspace share."""

    http: Http
    spill: Spill
    sink: Sink
    guard: Guard

    @property
    def role(self) -> Role: ...

    async def before_turn(self, turn: Turn) -> None:
        """The settings may change here."""

    def effects(self, turn: Turn) -> Effects: ...

    def observers(self, turn: Turn, dialogue: Dialogue) -> Sequence[Observer]: ...

    def advice(self, changed: Collection[Path]) -> Sequence[str]:
        """What the user has to do about files that were changed."""


class Agent:
    def __init__(self, session: Session, services: Services, source: str, parent: Turn | None = None) -> None:
        """`source` tells hooks how the session came to start."""
        self.session, self._services, self._source, self._parent = session, services, source, parent
        self._dialogue: Dialogue | None = None
        self._work: asyncio.Task[Outcome] | None = None
        self._task: asyncio.Task[None] | None = None
        self._started_by: Hooking | None = None
        self.turn: Turn | None = None
        """The turn that can still be steered."""

    @property
    def busy(self) -> bool:
        return self._task is not None and not self._task.done()

    def send(self, text: str, context: Sequence[str] = (), approved: Collection[Path] = ()) -> str:
        """Start a turn in the background, or steer the one that is running. Returns the turn's id."""
        turn = self.turn or self.start(text)
        turn.approved |= set(approved)
        whole = displayable("\n\n".join([text, *map(without_keys, context)]))
        turn.inbox.append(UserMessage(whole, images=images_in(*context), own_length=len(displayable(text))))
        turn.spoken_to.set()
        return turn.id

    def start(self, text: str, chore: Chore | None = None) -> Turn:
        """A message that is sent during a chore is answered in the same turn."""
        driving = contextlib.ExitStack()
        driving.enter_context(self.session.driving())
        services, remit = self._services, Remit(self._parent.remit if self._parent else None)
        tools = services.role.tools
        turn = Turn(self.session, lambda: services.guard.mode, services.sink, self._parent, remit, tools.__contains__)
        self.turn = turn
        dispatcher = Dispatcher(turn, tools, services.effects(turn), services.spill)
        earlier = [self._task] if self._task and self.busy else []
        self._work = asyncio.create_task(self._run(turn, dispatcher, displayable(text), chore, earlier))
        self._task = asyncio.create_task(self._conclude(turn, dispatcher, self._work, earlier, driving))
        return turn

    async def end(self, reason: str) -> list[str]:
        """Returns what hooks have to say to the user."""
        await self.cancel()
        hooking, self._started_by, self._source = self._started_by, None, "resume"
        return await hooking.session_ended(reason) if hooking else []

    async def cancel(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()
            self.turn = None
        await self.wait()

    async def wait(self) -> None:
        if self._task:
            await asyncio.wait([self._task])

    async def _run(
        self, turn: Turn, dispatcher: Dispatcher, text: str, chore: Chore | None, earlier: list[asyncio.Task[None]]
    ) -> Outcome:
        REMIT.set(turn.remit)
        try:
            if earlier:
                await asyncio.wait(earlier)
            turn.emit(TurnStarted(text))
            for report in await dispatcher.effects.writer.recover():  # Another instance may have died meanwhile.
                turn.emit(Notice(report))
            turn.add(*results_after_crash(self.session, self._services.role.tools, dispatcher.effects.journal))
            await self._services.before_turn(turn)
            for rules in self._services.role.rules:
                turn.remit.add(rules)
            turn.prepare()
            dialogue, hooking = self._open_epoch(turn), dispatcher.effects.hooking
            turn.observers = [*self._services.observers(turn, dialogue), hooking]
            notes = [told for observer in turn.observers for told in await observer.turn_started()]
            if self._started_by is None:
                notes += await hooking.session_started(self._source)
                self._started_by = hooking
            turn.add(*map(note, notes))
            if not chore:
                await turn.hear()
            elif (said := await chore(turn, dialogue)) is not None:
                turn.add(*map(note, await hooking.after_step(ending=True)))
                turn.text = said
                turn.emit(Text(said))
                if not turn.inbox:
                    return "completed", None
            return await Loop(turn, dialogue, dispatcher, dialogue.settings.max_steps).run()
        except ExplainedError as error:
            return "failed", str(error)
        except Exception as error:
            logger.exception("A turn failed")
            return "failed", f"Internal error: {error!r}"
        finally:
            if self.turn is turn:
                self.turn = None

    async def _conclude(
        self,
        turn: Turn,
        dispatcher: Dispatcher,
        work: asyncio.Task[Outcome],
        earlier: list[asyncio.Task[None]],
        driving: contextlib.ExitStack,
    ) -> None:
        await asyncio.wait([work, *earlier])
        status, error = ("cancelled", None) if work.cancelled() else work.result()
        try:
            dispatcher.abandon(error or "the user cancelled the turn.")
            # What the user said too late for this turn is there for the next, unless a hook has yet to see it.
            for message in turn.inbox:
                if dispatcher.effects.hooking.screens_messages:
                    turn.emit(Notice(f"Not sent: {message.own_words}"))
                else:
                    turn.add(message)
            if status == "cancelled":
                turn.add(CANCELLED)
        except StorageError as fault:
            status, error = "failed", str(fault)
        for outcome in await asyncio.gather(*(o.turn_ended() for o in turn.observers), return_exceptions=True):
            if outcome is not None:
                logger.error("A turn could not be closed", exc_info=outcome)
        turn.remit.lapse()
        driving.close()
        for text in self._services.advice(turn.changed):
            turn.emit(Notice(text))
        changed = sorted(map(dispatcher.effects.workspace.name, turn.changed))
        turn.emit(TurnEnded(status, turn.text, error, turn.steps, turn.usage, changed, turn.denied))

    def _open_epoch(self, turn: Turn) -> Dialogue:
        role = self._services.role
        role = replace(role, settings=with_model(role.settings, turn.model)) if turn.model else role
        if self._dialogue is None or self._dialogue.role != role:
            self._dialogue = Dialogue(self.session, self._services.http, role)
        if self._dialogue.epoch != self.session.epoch:
            turn.add(self._dialogue.epoch)
        return self._dialogue
