"""One session at work: start a turn, steer it, cancel it, and leave the session fit to go on."""

import asyncio
import logging
from collections.abc import Callable, Sequence

import msgspec
from msgspec import Struct

from lsp_agent.agent.dispatcher import Dispatcher
from lsp_agent.agent.effects import Effects
from lsp_agent.agent.events import Sink, TurnEnded, TurnStarted
from lsp_agent.agent.loop import Loop, Outcome
from lsp_agent.agent.prompt import SYSTEM_PROMPT
from lsp_agent.agent.session import Epoch, Session
from lsp_agent.agent.tool import Toolbox
from lsp_agent.agent.turn import Observer, Turn, note
from lsp_agent.config.settings import Mode, Settings
from lsp_agent.models.conversation import Conversation
from lsp_agent.models.messages import ToolResult, UserMessage
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.system.database import StorageError
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.http import Http
from lsp_agent.system.spill import Spill
from lsp_agent.text.document import displayable

logger = logging.getLogger(__name__)

_CRASHED = "Error: lsp-agent was stopped before this call finished. It may have run, in whole or in part."


class Services(Struct):
    """What all the sessions of a workspace share."""

    settings: Settings
    http: Http
    tools: Toolbox
    effects: Effects
    spill: Spill
    observers: Callable[[Turn], Sequence[Observer]]
    sink: Sink
    chosen_mode: Mode | None = None
    """A switch holds for every session, so that starting another cannot undo `/mode plan`."""

    @property
    def mode(self) -> Mode:
        return self.chosen_mode or self.settings.mode


class Agent:
    def __init__(self, session: Session, services: Services) -> None:
        self.session, self._services = session, services
        self._conversation: tuple[Settings, Conversation] | None = None
        self._work: asyncio.Task[Outcome] | None = None
        self._task: asyncio.Task[None] | None = None
        self.turn: Turn | None = None
        """The turn that can still be steered."""

    def send(self, text: str, context: Sequence[str] = ()) -> str:
        """Start a turn in the background, or steer the one that is running. Returns the turn's id."""
        if self.turn is None:
            turn = self.turn = Turn(self.session, lambda: self._services.mode, self._services.sink)
            dispatcher = Dispatcher(turn, self._services.tools, self._services.effects, self._services.spill)
            earlier = [self._task] if self._task and not self._task.done() else []
            self._work = asyncio.create_task(self._run(turn, dispatcher, displayable(text), earlier))
            self._task = asyncio.create_task(self._conclude(turn, dispatcher, self._work, earlier))
        self.turn.inbox.append(displayable("\n\n".join([text, *context])))
        return self.turn.id

    async def cancel(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()
            self.turn = None
        await self.wait()

    async def wait(self) -> None:
        if self._task:
            await asyncio.wait([self._task])

    async def _run(self, turn: Turn, dispatcher: Dispatcher, text: str, earlier: list[asyncio.Task[None]]) -> Outcome:
        try:
            if earlier:
                await asyncio.wait(earlier)
            turn.emit(TurnStarted(text))
            self.session.catch_up()
            turn.add(*(ToolResult(call.id, _CRASHED, failed=True) for call in self.session.unanswered))
            conversation = self._open_epoch(turn)
            turn.observers = self._services.observers(turn)
            notes = [told for observer in turn.observers for told in await observer.turn_started()]
            turn.add(*map(note, notes), UserMessage(turn.inbox[0]))
            turn.inbox.popleft()
            return await Loop(turn, conversation, dispatcher, self._services.settings.max_steps).run()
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
    ) -> None:
        await asyncio.wait([work, *earlier])
        status, error = ("cancelled", None) if work.cancelled() else work.result()
        try:
            dispatcher.abandon(error or "the user cancelled the turn.")
            # What the user said too late for this turn is there for the next.
            turn.add(*map(UserMessage, turn.inbox))
            if status == "cancelled":
                turn.add(note("<context>The user cancelled that turn.</context>"))
        except StorageError as fault:
            status, error = "failed", str(fault)
        for outcome in await asyncio.gather(*(o.turn_ended() for o in turn.observers), return_exceptions=True):
            if outcome is not None:
                logger.error("A turn could not be closed", exc_info=outcome)
        changed = sorted(map(self._services.effects.workspace.name, turn.changed))
        turn.emit(TurnEnded(status, turn.text, error, turn.steps, turn.usage, changed, turn.denied))

    def _open_epoch(self, turn: Turn) -> Conversation:
        settings = self._services.settings
        if self._conversation is None or self._conversation[0] is not settings:
            endpoint = choose_endpoint(settings)
            tools = [tool.schema for tool in self._services.tools.values() if not tool.deferred]
            epoch = Epoch(endpoint.name, settings.effort, SYSTEM_PROMPT, msgspec.json.encode(tools).decode())
            if epoch != self.session.epoch:
                turn.add(epoch)
            self._conversation = (
                settings,
                Conversation(self._services.http, endpoint, settings, SYSTEM_PROMPT, tools),
            )
        return self._conversation[1]
