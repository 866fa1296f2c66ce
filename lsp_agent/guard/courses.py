"""The ways in which a tool can ask for a program to run. Each is judged in a way of its own."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

from lsp_agent.guard.sandbox.grant import Grant

Variables = Mapping[str, str | None]
"""None is one that has been unset."""


class Scripted(Struct, frozen=True):
    """The shell runs the text."""

    folder: Path | None = None
    """Where it starts, if not in the workspace root."""
    variables: Variables = {}
    """What earlier commands have exported."""


class Typed(Struct, frozen=True):
    """The text is typed into a program that is running."""

    command: str
    """What started that."""
    grant: Grant | None
    key: str = ""
    """If so, the text only names the key."""


class Fixed(Struct, frozen=True):
    """We chose the program and its options, so what it does is known. The text only describes it."""

    does: Literal["look", "fetch", "publish"]
    """Reads the workspace; reads from a service, with the user's login; writes to one, in their name."""


Course = Scripted | Typed | Fixed


def in_full(text: str, course: Course, root: Path) -> str:
    """For whoever is asked: the command, after all that it takes over from earlier ones."""
    if isinstance(course, Typed):
        return f"{course.command}\n# It is running, and this is {'pressed' if course.key else 'typed'}:\n{text}"
    if isinstance(course, Fixed):
        return text
    moving = [f"cd {shlex.quote(str(course.folder))}"] if course.folder not in (None, root) else []
    exports = (
        f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
        for name, value in course.variables.items()
    )
    return "\n".join([*moving, *exports, text])
