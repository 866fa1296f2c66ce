"""What every agent is asked to do: cycles of read, grep, edit and `true` on the sources of rich.

Each edit gives one function a required parameter of an undefined type. That seeds an error in the edited
file, and another in its callers, which no step opens. Both carry the cycle's number, so a stale check cannot
pass for a fresh one.
"""

import enum
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tests.rig.scripted_model import Call

SOURCES = "rich==15.0.0"
PROMPT = "Change the signature of measure_renderables."
CYCLES = 5
EDITED_FILE = Path("rich", "measure.py")
_CALLER = "panel.py"
_FUNCTION = "measure_renderables"
_LAST_PARAMETER = '    renderables: Sequence["RenderableType"],\n'


class Tools(Protocol):
    """One agent's names for the four calls."""

    def read(self, path: str) -> Call: ...
    def grep(self, pattern: str) -> Call: ...
    def edit(self, path: str, old: str, new: str) -> Call: ...
    def bash(self, command: str) -> Call: ...


class Reach(enum.Enum):
    """Where an agent's check has to find the seeded error."""

    EDITED_FILE = enum.auto()
    DEPENDENTS = enum.auto()


@dataclass(frozen=True)
class Action:
    tool: str
    cycle: int
    call: Call
    evidence: str = ""
    """Text that the result holds only if the tool did its work. A tool that fails is fast."""


def plan(tools: Tools, workspace: Path) -> list[Action]:
    path = str(workspace / EDITED_FILE)
    return [
        action
        for cycle in range(1, CYCLES + 1)
        for action in (
            Action("read", cycle, tools.read(path), f"def {_FUNCTION}("),
            Action("grep", cycle, tools.grep(_FUNCTION), _CALLER),
            Action("edit", cycle, tools.edit(path, _parameter(cycle - 1), _parameter(cycle))),
            Action("true", cycle, tools.bash("true")),
        )
    ]


def edits_landed(workspace: Path) -> bool:
    # Each edit replaces the text of the one before, so the last proves them all.
    return _parameter(CYCLES) in (workspace / EDITED_FILE).read_text(encoding="utf-8")


def holds_seeded_error(text: str, cycle: int, reach: Reach) -> bool:
    # The servers' own words are matched, because an edit's result may echo the names alone.
    if reach is Reach.EDITED_FILE:
        return f'"Undefined{cycle}" is not defined' in text
    missing = rf"(No argument provided|Argument missing) for .*\brequired{cycle}\b"
    return _CALLER in text and re.search(missing, text) is not None


def _parameter(cycle: int) -> str:
    """The function's last parameter, as that cycle leaves it."""
    if cycle == 0:
        return _LAST_PARAMETER
    return f"{_LAST_PARAMETER}    required{cycle}: Undefined{cycle},\n"
