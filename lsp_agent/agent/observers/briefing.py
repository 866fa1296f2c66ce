"""Tell the model where it is working, and afterwards only what has changed about that."""

import platform
from collections.abc import Sequence
from datetime import date

from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.agent.undo import Undo
from lsp_agent.config.settings import Mode, SandboxKind
from lsp_agent.guard.gate import Guard, plan_file

_MODES: dict[Mode, str] = {
    "plan": "only reading is allowed",
    "agent": "the user approves each edit, and each command that does more than read",
    "auto": "edits in the workspace and sandboxed commands go ahead",
    "yolo": "edits and commands go ahead",
}
_SANDBOXES: dict[SandboxKind, str] = {
    "read-only": "commands can write only in $TMPDIR, and have no network",
    "workspace": "commands can write only in the workspace and $TMPDIR, and have no network",
    "off": "",
}
_PLANNING = ". Investigate, write a plan to {plan_file}, then call exit_plan_mode"
_UNTIL_MET = "(It stands until you have verified it and marked it met with the goal tool.)"
_OPEN_FILES_NAMED = 15


class Briefing(Observer):
    def __init__(self, turn: Turn, guard: Guard, undo: Undo, shell: str) -> None:
        self._turn, self._guard, self._undo, self._shell = turn, guard, undo, shell

    async def turn_started(self) -> None:
        self._turn.tell(self._surroundings() | self._terms())

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        if not ending:
            self._turn.tell(self._terms())
        return ()

    def _surroundings(self) -> dict[str, str]:
        workspace, session = self._undo.workspace, self._turn.session
        undone = self._undo.undone(session)
        buffers = sorted(workspace.buffers.values(), key=lambda buffer: not buffer.unsaved)[:_OPEN_FILES_NAMED]
        return {
            "Workspace": str(workspace.root),
            "System": f"{platform.system()}; the bash tool runs {self._shell}",
            "Date": date.today().isoformat(),
            "Open in the editor": ", ".join(
                workspace.name(buffer.path) + (" (unsaved)" if buffer.unsaved else "") for buffer in buffers
            ),
            "Turns whose changes the user took back": "; ".join(
                f"{number} {undone[turn]}" for number, turn in enumerate(session.turns, 1) if turn in undone
            ),
        }

    def _terms(self) -> dict[str, str]:
        """These can change in the middle of a turn."""
        guard, turn, goal = self._guard, self._turn, self._turn.session.goal
        meaning = _MODES[turn.mode]
        if guard.mode == "plan" and turn.has_tool("exit_plan_mode"):
            meaning += _PLANNING.format(plan_file=plan_file(turn.session.id))
        return {
            "Mode": f"{turn.mode} ({meaning})",
            "Sandbox": _SANDBOXES[guard.policy.settings.sandbox if guard.sandbox_works else "off"],
            "The user's goal": goal and f"{goal}\n{_UNTIL_MET}",
        }
