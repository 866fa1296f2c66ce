"""What the guard is asked about, and what it says."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from lsp_agent.config.settings import Decision, Mode, Rule
from lsp_agent.guard.courses import Course, Scripted
from lsp_agent.guard.sandbox.grant import Grant

Effect = Literal["read", "write", "command", "inquiry", "web", "external"]
"""A tool's tier. An inquiry only asks the user. What an external tool does is unknown, as with one from MCP."""

Need = Literal["network", "no_sandbox"]


class Action(Struct, frozen=True):
    tool: str
    effect: Effect
    title: str
    subject: str = ""
    """What a rule's pattern is matched against, if there are no paths."""
    paths: tuple[Path, ...] = ()
    """Canonical, so a link is judged by its target."""
    detail: str = ""
    """The diff or the command, for whoever is asked."""
    needs: Need | None = None
    justification: str = ""
    private: tuple[str, ...] = ()
    """The private addresses that a fetch's host has turned out to have."""
    course: Course = Scripted()
    text: str | None = None
    """A command's text, where that is not the subject."""

    @property
    def script(self) -> str:
        return self.subject if self.text is None else self.text


class Stance(Struct, frozen=True):
    """How much the user has let one session do."""

    mode: Mode
    plan_file: Path
    edits_approved: bool = False


class Verdict(Struct, frozen=True):
    answer: Decision
    reason: str = ""
    remember: tuple[Rule, ...] = ()
    """The rules that would allow it from now on. None can, if there are none."""
    cause: Literal["edit", "mode", "guarded"] = "guarded"
    """Why it asks: as an ordinary edit, as anything else that the mode asks for, or for a reason of its own."""
    grant: Grant | None = None
    """What a command may do in the sandbox. None if it runs outside."""
    only_reads: bool = False
    """The command changes no file, so nothing need be kept for undo."""
    named: tuple[Path, ...] = ()
    """The files that a command names and may change. Undo covers these even if they are ignored."""


ALLOW = Verdict("allow")


def together(verdicts: Iterable[Verdict]) -> Verdict:
    """One verdict on the parts of an action, so that the user is asked once."""
    verdicts = list(verdicts)
    if denial := next((verdict for verdict in verdicts if verdict.answer == "deny"), None):
        return denial
    if not (asks := [verdict for verdict in verdicts if verdict.answer == "ask"]):
        return ALLOW
    rules = dict.fromkeys(rule for verdict in asks for rule in verdict.remember)
    return Verdict(
        "ask",
        "; ".join(list(dict.fromkeys(verdict.reason for verdict in asks))[:5]),
        tuple(rules) if all(verdict.remember for verdict in asks) else (),
        max((verdict.cause for verdict in asks), key=("edit", "mode", "guarded").index),
    )


def allowing(tool: str, pattern: str) -> tuple[Rule]:
    return (Rule(tool=tool, pattern=pattern, action="allow"),)
