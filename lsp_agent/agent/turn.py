"""The state of one turn, and the seam through which everything between its steps plugs in."""

import asyncio
import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeVar

from msgspec import Struct, field

from lsp_agent.agent.events import Emitted, Event, Sink
from lsp_agent.agent.session import Entry, Session, Spent, Told, new_id
from lsp_agent.config.settings import Mode
from lsp_agent.guard.actions import Action, Verdict
from lsp_agent.guard.questions import Origin
from lsp_agent.guard.remit import Remit
from lsp_agent.models.messages import AssistantMessage, Failure, Usage, UserMessage
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.spill import INLINE_BYTES
from lsp_agent.text.document import displayable
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.journal import Author
from lsp_agent.workspace.scan import Events

Trigger = Literal["manual", "auto"]


class RefusedMessageError(ExplainedError):
    """The user's message must not reach the model."""


class Observer:
    """One is made for each turn. Notes that it returns are appended for the model."""

    async def turn_started(self) -> None:
        """Before the user's first message is heard."""

    async def before_message(self, text: str) -> Sequence[str]:
        """It may raise RefusedMessageError."""
        return ()

    async def before_request(self) -> None:
        """An ExplainedError ends the turn."""

    async def recover(self, failure: Failure) -> bool:
        """Whether the cause has been removed, so that the model can be asked again."""
        return False

    async def before_compaction(self, trigger: Trigger, focus: str) -> Sequence[str]:
        """Returns objections, which stop it."""
        return ()

    async def after_compaction(self, trigger: Trigger, summary: str) -> Sequence[str]:
        return ()

    def model_thinking(self) -> None:
        """The first request has been accepted, so slow set-up now costs the user nothing."""

    async def before_asking(self, action: Action, verdict: Verdict) -> Verdict | None:
        """Advice for the guard, which is about to ask the user. It may raise NotPermittedError."""
        return None

    async def before_change(self, edits: Sequence[FileEdit]) -> None:
        """With no edits, a command is about to run, and may change any file."""

    def after_change(self, edits: Sequence[FileEdit], on_disk: Events | None = None) -> None:
        """After a command, `on_disk` is all that it changed, and `edits` the part whose texts are known."""

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        """If the model has made no call, the turn is ending, and a note makes it go on."""
        return ()

    async def before_stopping(self) -> Sequence[str]:
        """Nothing else keeps the turn going. A note does."""
        return ()

    async def turn_ended(self) -> None:
        """Called however the turn ends."""


ObserverT = TypeVar("ObserverT", bound=Observer)


class Turn(Struct, eq=False):
    session: Session
    current_mode: Callable[[], Mode]
    sink: Sink
    parent: "Turn | None" = None
    """A sub-agent's turn is part of that one: it asks, spends and changes files in its name."""
    remit: Remit = field(default_factory=Remit)
    opening: str = ""
    """What the user said to start it."""
    at_chore: bool = False
    """A slash command is doing its work, and messages wait for that."""
    has_tool: Callable[[str], bool] = lambda name: False
    id: str = field(default_factory=new_id)
    inbox: deque[UserMessage] = field(default_factory=deque)
    """What the user has said and the model has not heard yet."""
    spoken_to: asyncio.Event = field(default_factory=asyncio.Event)
    """Set with each message, for whoever would break off a wait."""
    observers: list[Observer] = []
    preparations: deque[Callable[["Turn"], None]] = field(default_factory=deque)
    """What the commands in the inbox do to the turn, once its settings stand."""
    model: str | None = None
    """For this turn only. It counts if it is set before the first message is heard."""
    steps: int = 0
    usage: Usage = Usage()
    text: str = ""
    changed: dict[Path, None] = {}
    """An ordered set."""
    approved: frozenset[Path] = frozenset()
    """The files that the user asked to have edited, by choosing a code action there."""
    denied: list[str] = []
    aborted: str | None = None
    """Why no more calls may run, and the model is not asked again."""
    room: int = INLINE_BYTES
    """The bytes that one tool result may take."""
    changing: asyncio.Lock = field(default_factory=asyncio.Lock)
    """The outermost turn's is held while any of its agents changes files, so that each change has one author."""
    parting_notes: str | None = None
    """The model has asked for a compaction, with these as its summary."""

    @property
    def mode(self) -> Mode:
        """The user can switch it at any moment."""
        return self.remit.limit(self.current_mode())

    @property
    def outermost(self) -> "Turn":
        """The turn that the user sees."""
        return self.parent.outermost if self.parent else self

    @property
    def author(self) -> Author:
        return Author(self.outermost.session.id, self.outermost.id)

    def observer(self, kind: type[ObserverT]) -> ObserverT | None:
        return next((observer for observer in self.observers if isinstance(observer, kind)), None)

    def origin(self, call_id: str = "") -> Origin:
        if self.parent:
            return self.parent.origin(f"{self.id}/{call_id}")
        return Origin(self.session.id, self.id, call_id, self.approved)

    def prepare(self) -> None:
        while self.preparations:
            self.preparations.popleft()(self)

    async def screen(self, text: str) -> list[str]:
        """Before words of the user's reach a model. Returns notes to go with them, or raises RefusedMessageError."""
        return [told for observer in self.observers for told in await observer.before_message(text)]

    async def hear(self) -> str:
        """Pass the oldest waiting message on to the model."""
        self.prepare()
        try:
            notes = await self.screen(self.inbox[0].text)
        except RefusedMessageError:
            self.inbox.popleft()
            raise
        self.add(*map(note, notes), self.inbox[0])
        return self.inbox.popleft().own_words

    def tell(self, facts: Mapping[str, str]) -> None:
        """Tell the model those facts that are news, by topic. Compaction keeps the latest on each."""
        given = (Told(topic, displayable(text)) for topic, text in facts.items())
        if news := [fact for fact in given if self.session.told.get(fact.topic, "") != fact.text]:
            lines = (f"{fact.topic}: {fact.text or 'none'}" for fact in news)
            # Stored together, so that a cancellation cannot keep the record and lose the note.
            self.add(*news, note(in_context(*lines)))

    def emit(self, event: Event) -> None:
        self.sink(Emitted(self.session.id, self.id, event))

    def add(self, *entries: Entry) -> None:
        if entries:
            self.session.add(self.id, *entries)
        for entry in entries:
            if isinstance(entry, AssistantMessage | Spent):
                self.usage += entry.usage
                if self.parent:
                    self.parent.add(Spent(entry.usage))


def note(text: str) -> UserMessage:
    """A message to the model that is lsp-agent's, and not the user's."""
    return UserMessage(displayable(text), note=True)


def in_context(*lines: str) -> str:
    """In the tags by which the model knows a note."""
    return "\n".join(["<context>", *map(inert, lines), "</context>"])


def inert(text: str) -> str:
    """For the inside of a note, which it cannot then close."""
    return re.sub(r"(?i)</(?=context|check)", r"<\\/", text)


CANCELLED = note("<context>The user cancelled that turn.</context>")
