"""The evidence of a task. It is also all that a runner knows, so one that starts after a crash knows as much."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from lsp_agent.agent.events import TurnStatus
from lsp_agent.models.messages import Usage
from lsp_agent.tasks.task import Ending


class _Entry(Struct, frozen=True):
    pass


class Worktree(_Entry, frozen=True, tag="worktree"):
    path: str
    folder: str
    """Where the agent works: the same part of the repository as the task was added in."""
    branch: str
    commit: str


class GateRan(_Entry, frozen=True, tag="gate"):
    passed: bool
    output: str
    seconds: float


class AttemptStarted(_Entry, frozen=True, tag="attempt_started"):
    number: int
    place: int
    """How long the session's history was."""


class PullRequest(_Entry, frozen=True, tag="pull_request"):
    url: str


class AttemptEnded(_Entry, frozen=True, tag="attempt_ended"):
    number: int
    status: TurnStatus
    text: str
    """The model's last words, which prove nothing."""
    error: str | None
    steps: int
    usage: Usage
    changed_files: list[str]
    unrecorded: list[str]
    """Changes that the journal could not keep, each with the reason."""
    gate_files: dict[str, str]
    """Those that the gate may run or go by, each as added, changed or deleted."""
    denied: list[str]


class Resumed(_Entry, frozen=True, tag="resumed"):
    """The last runner was stopped."""


class Reopened(_Entry, frozen=True, tag="reopened"):
    """The limits start afresh."""


class Ended(_Entry, frozen=True, tag="ended"):
    status: Ending
    reason: str


Entry = Worktree | GateRan | AttemptStarted | PullRequest | AttemptEnded | Resumed | Reopened | Ended
E = TypeVar("E", bound=_Entry)


class Timeline(Struct, frozen=True):
    entries: Sequence[Entry]
    times: Sequence[float]

    def all(self, kind: type[E]) -> list[E]:
        return [entry for entry in self.entries if isinstance(entry, kind)]

    @property
    def since_reopened(self) -> "Timeline":
        start = max((place + 1 for place, entry in enumerate(self.entries) if isinstance(entry, Reopened)), default=0)
        return Timeline(self.entries[start:], self.times[start:])

    @property
    def stage(self) -> GateRan | AttemptStarted | AttemptEnded | None:
        """The last thing to have happened to the work itself. A reopened task starts again from the gate."""
        if len(started := self.all(AttemptStarted)) > len(self.all(AttemptEnded)):
            return started[-1]
        entries = reversed(self.since_reopened.entries)
        return next((each for each in entries if isinstance(each, GateRan | AttemptEnded)), None)

    @property
    def worktree(self) -> Worktree | None:
        return next(iter(self.all(Worktree)), None)

    @property
    def usage(self) -> Usage:
        return sum((attempt.usage for attempt in self.all(AttemptEnded)), Usage())

    @property
    def gate_files(self) -> list[str]:
        return sorted({name for attempt in self.all(AttemptEnded) for name in attempt.gate_files})

    @property
    def proves_done(self) -> bool:
        """A gate that has always passed shows only that nothing broke, so the work must also have been seen through."""
        attempts, gate = self.all(AttemptEnded), self.stage
        seen_through = any(attempt.status == "completed" for attempt in attempts)
        turned = bool(attempts) and not all(each.passed for each in self.all(GateRan))
        return isinstance(gate, GateRan) and gate.passed and (seen_through or turned)
