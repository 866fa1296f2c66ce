"""The state of one turn, and the seam through which everything between its steps plugs in."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.agent.events import Emitted, Event, Sink
from lsp_agent.agent.session import Entry, Session, Spent, new_id
from lsp_agent.config.settings import Mode
from lsp_agent.models.messages import AssistantMessage, Usage, UserMessage
from lsp_agent.text.document import displayable
from lsp_agent.workspace.change import FileEdit


class Observer:
    """One is made for each turn. Notes that it returns are appended for the model."""

    async def turn_started(self) -> Sequence[str]:
        return ()

    def model_thinking(self) -> None:
        """The first request has been accepted, so slow set-up now costs the user nothing."""

    async def before_change(self, edits: Sequence[FileEdit]) -> None:
        """With no edits, a command is about to run, and may change any file."""

    async def after_change(self, edits: Sequence[FileEdit], *, by_command: bool) -> None:
        """After a command, `edits` holds only what was merged into buffers."""

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        """If the model has made no call, the turn is ending, and a note makes it go on."""
        return ()

    async def turn_ended(self) -> None:
        """Called however the turn ends."""


@dataclass
class Turn:
    session: Session
    current_mode: Callable[[], Mode]
    sink: Sink
    id: str = field(default_factory=new_id)
    inbox: deque[str] = field(default_factory=deque)
    """What the user has said and the model has not heard yet."""
    observers: Sequence[Observer] = ()
    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    text: str = ""
    changed: dict[Path, None] = field(default_factory=dict)
    """An ordered set."""
    denied: list[str] = field(default_factory=list)

    @property
    def mode(self) -> Mode:
        """The user can switch it at any moment."""
        return self.current_mode()

    def emit(self, event: Event) -> None:
        self.sink(Emitted(self.session.id, self.id, event))

    def add(self, *entries: Entry) -> None:
        if entries:
            self.session.add(self.id, *entries)
        for entry in entries:
            if isinstance(entry, AssistantMessage | Spent):
                self.usage += entry.usage


def note(text: str) -> UserMessage:
    return UserMessage(displayable(text), note=True)
