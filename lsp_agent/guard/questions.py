"""What the user is asked: a permission, the model's own question, a plan, or trust. Front ends show them alike."""

from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

Kind = Literal["permission", "question", "plan", "trust"]


class Option(NamedTuple):
    id: str
    label: str


class Origin(Struct, frozen=True):
    session_id: str = ""
    turn_id: str = ""
    call_id: str = ""
    approved: frozenset[Path] = frozenset()
    """Files that this turn may edit where only the mode would ask."""


class Question(Struct, frozen=True):
    kind: Kind
    title: str
    options: tuple[Option, ...]
    """All but the model's own questions have `allow` and `reject`."""
    reason: str = ""
    detail: str = ""
    """The diff, the command, the plan, or what the project wants to run."""
    tool: str = ""
    paths: tuple[Path, ...] = ()

    def in_words(self, answer: "Answer") -> str:
        return ". ".join(filter(None, [dict(self.options).get(answer.choice), answer.feedback.strip()]))


class Answer(NamedTuple):
    choice: str
    """An option's id. Any other counts as `reject`."""
    feedback: str = ""
    """The user's own words."""


class Approver(Protocol):
    async def ask(self, question: Question, origin: Origin) -> Answer | None:
        """None if there is nobody to ask."""
