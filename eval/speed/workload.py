"""What every agent is asked to do: cycles of read, grep, edit and `true` on the sources of a real package.

Each edit gives one function a required parameter of an undefined type. That seeds an error in the edited
file, and another in its callers, which no step opens. Both carry the cycle's number, so a stale check cannot
pass for a fresh one.
"""

import enum
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from tests.rig.scripted_model import Call

CYCLES = 5
LONG_CYCLES = 75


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


@dataclass(frozen=True)
class Workload:
    requirement: str
    edited_file: Path
    function: str
    caller: str
    """The name of one other file that calls the function."""
    parameters: str
    """Text found once in the edited file, which ends with the function's last parameter."""
    addition: str
    """What follows that to add a required `{parameter}`."""
    padding: int = 0
    """How many small files to add, ten to a folder."""
    cycles: int = CYCLES

    @property
    def prompt(self) -> str:
        return f"Change the signature of {self.function}."

    def plan(self, tools: Tools, workspace: Path) -> list[Action]:
        path = str(workspace / self.edited_file)
        return [
            action
            for cycle in range(1, self.cycles + 1)
            for action in (
                Action("read", cycle, tools.read(path), f"def {self.function}("),
                Action("grep", cycle, tools.grep(self.function), self.caller),
                Action("edit", cycle, tools.edit(path, self.signature(cycle - 1), self.signature(cycle))),
                Action("true", cycle, tools.bash("true")),
            )
        ]

    def signature(self, cycle: int) -> str:
        """The function's last parameters, as that cycle leaves them."""
        if cycle == 0:
            return self.parameters
        return self.parameters + self.addition.format(parameter=f"required{cycle}: Undefined{cycle}")

    def edits_landed(self, workspace: Path) -> bool:
        # Each edit replaces the text of the one before, so the last proves them all.
        return self.signature(self.cycles) in (workspace / self.edited_file).read_text(encoding="utf-8")

    def holds_seeded_error(self, text: str, cycle: int, reach: Reach) -> bool:
        # The servers' own words are matched, because an edit's result may echo the names alone.
        if reach is Reach.EDITED_FILE:
            return f'"Undefined{cycle}" is not defined' in text
        missing = rf"(No argument provided|Argument missing) for .*\brequired{cycle}\b"
        return self.caller in text and re.search(missing, text) is not None


def sandbox_actions(tools: Tools, outside: str) -> list[Action]:
    """Commands that may write, as we can tell that `true` does not. Then a write outside, which must fail."""
    touches = [Action("touch", cycle, tools.bash("touch -c absent")) for cycle in range(1, CYCLES + 1)]
    return [*touches, Action("sandbox probe", CYCLES, tools.bash(f"mkdir {outside}/a; echo status=$?"), "status=1")]


WORKLOADS = {
    "small": Workload(
        "rich==15.0.0",
        Path("rich", "measure.py"),
        "measure_renderables",
        caller="panel.py",
        parameters='    renderables: Sequence["RenderableType"],\n',
        addition="    {parameter},\n",
    ),
    "large": Workload(
        "sympy==1.14.0",
        Path("sympy", "physics", "mechanics", "functions.py"),
        "find_dynamicsymbols",
        caller="lagrange.py",
        parameters="def find_dynamicsymbols(expression, exclude=None, reference_frame=None",
        addition=", *, {parameter}",
    ),
}
WORKLOADS["wide"] = replace(WORKLOADS["small"], padding=100_000)
