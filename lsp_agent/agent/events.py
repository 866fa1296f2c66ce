"""What happens in a turn. Every front end is a projection of this one stream."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from lsp_agent.language.findings import Status
from lsp_agent.models.messages import Usage

TurnStatus = Literal["completed", "failed", "cancelled", "step_limit"]


class _Event(Struct, frozen=True, rename="camel", tag=lambda name: name[0].lower() + name[1:]):
    pass


class TurnStarted(_Event, frozen=True):
    text: str


class Steered(_Event, frozen=True):
    """A message sent during the turn has reached the model."""

    text: str


class Text(_Event, frozen=True):
    text: str


class Reasoning(_Event, frozen=True):
    text: str


class Retrying(_Event, frozen=True):
    """The step starts again, and its text so far is void."""

    reason: str
    attempt: int
    delay: float

    @property
    def text(self) -> str:
        return f"Trying again in {self.delay:.0f} s: {self.reason}"


class Responded(_Event, frozen=True):
    step: int
    usage: Usage


class ToolStarted(_Event, frozen=True):
    call_id: str
    tool: str
    title: str


class ToolEnded(_Event, frozen=True):
    call_id: str
    tool: str
    failed: bool
    output: str
    diff: str = ""

    @property
    def gist(self) -> str:
        """One line of the output. A command says what went wrong last, and a tool says it first."""
        return (self.output.strip().splitlines() or [""])[-1 if self.tool == "bash" else 0][:500]


class PatchProgress(_Event, frozen=True):
    call_id: str
    path: Path
    state: Literal["streaming", "applied", "failed"]
    added: int
    removed: int


class Checked(_Event, frozen=True):
    status: Status
    text: str


class HookStarted(_Event, frozen=True):
    event: str
    source: str
    text: str
    """Its status message, or else its command."""


class Todo(Struct, frozen=True):
    content: str
    status: Literal["pending", "in_progress", "completed"]


def checklist(todos: list[Todo]) -> str:
    marks = {"pending": " ", "in_progress": ">", "completed": "x"}
    return "\n".join(f"[{marks[todo.status]}] {todo.content}" for todo in todos)


class TodosChanged(_Event, frozen=True):
    todos: list[Todo]


class Compacting(_Event, frozen=True):
    """The model is writing a summary. A notice follows."""


class Notice(_Event, frozen=True):
    """For the user, not the model."""

    text: str


class Rewound(_Event, frozen=True):
    """Turns have left the conversation, or come back to it."""


class TurnEnded(_Event, frozen=True):
    status: TurnStatus
    text: str = ""
    """The model's last words."""
    error: str | None = None
    steps: int = 0
    usage: Usage = Usage()
    changed_files: list[str] = []
    denied: list[str] = []


Event = (
    TurnStarted
    | Steered
    | Text
    | Reasoning
    | Retrying
    | Responded
    | ToolStarted
    | ToolEnded
    | PatchProgress
    | Checked
    | HookStarted
    | TodosChanged
    | Compacting
    | Notice
    | Rewound
    | TurnEnded
)


class Emitted(Struct, frozen=True):
    session_id: str
    turn_id: str
    event: Event


Sink = Callable[[Emitted], None]
