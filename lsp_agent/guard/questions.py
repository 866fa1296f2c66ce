"""What the user is asked: a permission, the model's own question, a plan, or trust. Front ends show them alike."""

from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

Kind = Literal["permission", "question", "plan", "trust"]
_YES_OR_NO = {"y": "allow", "yes": "allow", "n": "reject", "no": "reject"}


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

    @property
    def language(self) -> Literal["markdown", "diff", "bash", ""]:
        """Of the detail. Only a change has paths as well as a diff, so no command can pass itself off as one."""
        if self.kind != "permission":
            return "markdown" if self.kind == "plan" else ""
        return "diff" if self.paths and self.detail.startswith("--- ") else "bash" if self.tool == "bash" else ""

    def read(self, typed: str) -> "Answer":
        """A number, a yes or a no chooses an option. All else is the user's own words."""
        ids, word = [option.id for option in self.options], typed.strip().lower()
        choice = ({str(number): each for number, each in enumerate(ids, 1)} | _YES_OR_NO).get(word, "")
        return Answer(choice) if choice in ids else Answer("reject", typed.strip())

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
