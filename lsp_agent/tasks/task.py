"""What was asked for, and where it stands. An automation is a task with a recurrence, and each of its runs another."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from lsp_agent.system.errors import ExplainedError
from lsp_agent.tasks.recurrence import Recurrence

Ending = Literal["done", "failed", "cancelled"]
State = Literal["open", "cancelling", "scheduled", "expired"] | Ending

USUAL_MAX_COST = 10.0


class TaskError(ExplainedError):
    pass


class Brief(Struct, frozen=True, forbid_unknown_fields=True):
    goal: Annotated[str, Meta(max_length=100_000)]
    gate: Annotated[str, Meta(max_length=10_000, pattern=r"^[^\x00]*$")]
    worktree: bool = False
    max_attempts: Annotated[int, Meta(ge=1, le=1000)] = 5
    timeout: Annotated[float, Meta(gt=0, le=1e7)] = 3600
    gate_timeout: Annotated[float, Meta(gt=0, le=3600)] = 1800
    max_cost: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    settings: dict[str, Any] = {}
    """They count as if given on the command line."""

    @property
    def cost_limit(self) -> float:
        """The usual one holds only where costs are known. One that was asked for demands that they are."""
        return self.max_cost or USUAL_MAX_COST


class Task(Struct, frozen=True):
    id: str
    """Also that of its session."""
    root: Path
    brief: Brief
    recurrence: Recurrence | None
    state: State
    due: float | None
    """From when a runner has something to do about it."""
    added: float
    seconds: float
    """How long runners have worked on it, since it was last reopened."""
    automation: str | None
    occurrence: float | None

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "cancelling")
