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
from lsp_agent.agent.on_disk import OnDisk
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
from lsp_agent.text.phrases import clipped

logger = logging.getLogger(__name__)

_QUOTED_CHARACTERS = 200

Chore = Callable[[Turn, Dialogue], Awaitable[str | None]]
"""A slash command's work, as a turn. It returns what to tell the user, or None if the model is to go on from there."""


class Services(Protocol):
    """What all the sessions of a workspace share."""

    http: Http
    spill: Spill
    sink: Sink
    guard: Guard

    @property
    def role(self) -> Role: ...

    async def before_turn(self, turn: Turn) -> None:
        """The role may change here, as when the user trusts the project."""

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
        self._conclusion: asyncio.Task[None] | None = None
        self._started_by: Hooking | None = None
        """What told the hooks that the session started, and will tell them that it ends."""
        self.turn: Turn | None = None
        """The turn that can still be steered."""

    @property
    def busy(self) -> bool:
        return self._conclusion is not None and not self._conclusion.done()

    def send(self, text: str, context: Sequence[str] = (), approved: Collection[Path] = ()) -> str:
        """Start a turn in the background, or steer the one that is running. Returns the turn's id."""
        turn = self.turn or self.start(text)
        turn.approved |= set(approved)
        whole = displayable("\n\n".join([text, *map(without_keys, context)]))
        turn.inbox.append(UserMessage(whole, images=images_in(*context), own_length=len(text)))
        turn.spoken_to.set()
        if turn.at_chore:
            turn.emit(Notice(f"The model will hear your message once {turn.opening.split()[0]} has finished."))
        return turn.id

    def start(self, text: str, chore: Chore | None = None) -> Turn:
        """Two tasks run a turn: one does the work and can be cancelled, and the other then concludes it."""
        services, parent = self._services, self._parent
        driving = contextlib.ExitStack()
        driving.enter_context(self.session.driving())
        turn = self.turn = Turn(
            self.session,
            lambda: services.guard.mode,
            services.sink,
            parent,
            Remit(parent.remit if parent else None),
            opening=displayable(text),
            at_chore=chore is not None,
        )
        dispatcher = Dispatcher(turn, services.effects(turn), services.spill)
        still_ending = [self._conclusion] if self._conclusion and self.busy else []
        self._work = asyncio.create_task(self._run(turn, dispatcher, chore, still_ending))
        self._conclusion = asyncio.create_task(self._conclude(turn, dispatcher, self._work, still_ending, driving))
        return turn

    async def wait(self) -> None:
        if self._conclusion:
            await asyncio.wait([self._conclusion])

    async def cancel(self) -> None:
        """Only once, as a second cancellation would cut the work's cleaning up short."""
        if self._work:
            self._work.cancel()
            self._work = self.turn = None
        await self.wait()

    async def end(self, reason: str) -> list[str]:
        """Returns what hooks have to say to the user."""
        await self.cancel()
        hooking, self._started_by, self._source = self._started_by, None, "resume"
        return await hooking.session_ended(reason) if hooking else []

    async def _run(
        self, turn: Turn, dispatcher: Dispatcher, chore: Chore | None, still_ending: list[asyncio.Task[None]]
    ) -> Outcome:
        REMIT.set(turn.remit)
        effects = dispatcher.effects
        try:
            if still_ending:
                await asyncio.wait(still_ending)
            async with self.session.undoing:
                turn.emit(TurnStarted(turn.opening))
            if not turn.parent:
                await self._recover(turn, effects.disk)
            dialogue = await self._take_role(turn)
            await self._start_observers(turn, dialogue, effects.hooking)
            if chore is None:
                await turn.hear()
            elif await _settled_by(chore, turn, dialogue, effects.hooking):
                return "completed", None
            return await Loop(turn, dialogue, dispatcher).run()
        except ExplainedError as error:
            return "failed", str(error)
        except Exception as error:
            logger.exception("A turn failed")
            return "failed", f"Internal error: {error!r}"
        finally:
            if self.turn is turn:
                self.turn = None

    async def _recover(self, turn: Turn, disk: OnDisk) -> None:
        """Another process may have died since the last turn, in this session or halfway through a change."""
        for report in await disk.writer.recover():
            turn.emit(Notice(report))
        turn.add(*results_after_crash(self.session, self._services.role.tools, disk.journal))

    async def _take_role(self, turn: Turn) -> Dialogue:
        """Settle the rules, tools and model of the whole turn, and start an epoch if the model would see a change."""
        await self._services.before_turn(turn)
        role = self._services.role
        turn.has_tool = role.tools.__contains__
        for rules in role.rules:
            turn.remit.add(rules)
        turn.prepare()
        if turn.model:
            role = replace(role, settings=with_model(role.settings, turn.model))
        if self._dialogue is None or self._dialogue.role != role:
            self._dialogue = Dialogue(self.session, self._services.http, role)
        if self._dialogue.epoch != self.session.epoch:
            turn.add(self._dialogue.epoch)
        return self._dialogue

    async def _start_observers(self, turn: Turn, dialogue: Dialogue, hooking: Hooking) -> None:
        turn.observers = [*self._services.observers(turn, dialogue), hooking]
        for observer in turn.observers:
            await observer.turn_started()
        if self._started_by is None:
            turn.add(*map(note, await hooking.session_started(self._source)))
            self._started_by = hooking

    async def _conclude(
        self,
        turn: Turn,
        dispatcher: Dispatcher,
        work: asyncio.Task[Outcome],
        still_ending: list[asyncio.Task[None]],
        driving: contextlib.ExitStack,
    ) -> None:
        await asyncio.wait([work, *still_ending])
        status, error = ("cancelled", None) if work.cancelled() else work.result()
        effects = dispatcher.effects
        try:
            if not turn.steps:  # It may have been stopped before it could recover.
                turn.add(*results_after_crash(self.session, self._services.role.tools, effects.disk.journal))
            dispatcher.abandon(error or "the user cancelled the turn.")
            if not effects.hooking.screens_messages:
                _keep_unheard(turn)
            if status == "cancelled":
                turn.add(CANCELLED)
        except StorageError as fault:
            status, error = "failed", str(fault)
        for message in turn.inbox:
            turn.emit(Notice(f"Not sent: {message.own_words}"))
        for outcome in await asyncio.gather(*(each.turn_ended() for each in turn.observers), return_exceptions=True):
            if outcome is not None:
                logger.error("A turn could not be closed", exc_info=outcome)
        turn.observers.clear()  # They refer back to the turn, and that cycle would keep the session in memory.
        turn.remit.lapse()
        driving.close()
        for text in self._services.advice(turn.changed):
            turn.emit(Notice(text))
        changed = sorted(map(effects.workspace.name, turn.changed))
        turn.emit(TurnEnded(status, turn.text, error, turn.steps, turn.usage, changed, turn.denied))


async def _settled_by(chore: Chore, turn: Turn, dialogue: Dialogue, hooking: Hooking) -> bool:
    """Whether it leaves nothing for the model to answer. A message that was sent meanwhile is answered now."""
    said = await chore(turn, dialogue)
    turn.at_chore = False
    if said is None:
        return False
    turn.add(*map(note, await hooking.after_step(ending=True)))
    turn.text = said
    turn.emit(Text(said))
    return not turn.inbox


def _keep_unheard(turn: Turn) -> None:
    """What the user said too late for this turn is there for the next."""
    while turn.inbox:
        turn.add(turn.inbox[0])
        if (words := turn.inbox.popleft().own_words) != turn.opening:
            turn.emit(Notice(f"Not answered, and kept for the next turn: {clipped(words, _QUOTED_CHARACTERS)}"))
