"""Tell the model where it is working, and afterwards only what has changed about that."""

import platform
from collections.abc import Mapping, Sequence
from datetime import date

from lsp_agent.agent.session import Told
from lsp_agent.agent.turn import Observer, Turn, inert, note
from lsp_agent.agent.undo import Undo
from lsp_agent.config.settings import Mode, SandboxKind
from lsp_agent.guard.gate import Guard, plan_file
from lsp_agent.text.document import displayable

_MODES: dict[Mode, str] = {
    "plan": "only reading is allowed. Investigate, write a plan to {plan_file}, then call exit_plan_mode",
    "agent": "the user approves each edit, and each command that does more than read",
    "auto": "edits in the workspace and sandboxed commands go ahead",
    "yolo": "edits and commands go ahead",
}
_SANDBOXES: dict[SandboxKind, str] = {
    "read-only": "commands can write only in $TMPDIR, and have no network",
    "workspace": "commands can write only in the workspace and $TMPDIR, and have no network",
    "off": "",
}
_OPEN_FILES_NAMED = 15


class Briefing(Observer):
    def __init__(self, turn: Turn, guard: Guard, undo: Undo, shell: str) -> None:
        self._turn, self._guard, self._undo, self._shell = turn, guard, undo, shell

    async def turn_started(self) -> Sequence[str]:
        workspace, session = self._undo.workspace, self._turn.session
        undone = self._undo.undone(session)
        buffers = sorted(workspace.buffers.values(), key=lambda buffer: not buffer.unsaved)[:_OPEN_FILES_NAMED]
        open_files = ", ".join(workspace.name(b.path) + (" (unsaved)" if b.unsaved else "") for b in buffers)
        return self._news(
            {
                "Workspace": str(workspace.root),
                "System": f"{platform.system()}; the bash tool runs {self._shell}",
                "Date": date.today().isoformat(),
                "Open in the editor": open_files,
                "Turns whose changes the user took back": "; ".join(
                    f"{number} {undone[turn]}" for number, turn in enumerate(session.turns, 1) if turn in undone
                ),
            }
        )

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        return () if ending else self._news({})

    def _news(self, facts: dict[str, str]) -> Sequence[str]:
        guard, turn = self._guard, self._turn
        meaning = _MODES[turn.mode].format(plan_file=plan_file(turn.session.id))
        if turn.mode == "plan" and not (guard.mode == "plan" and turn.has_tool("exit_plan_mode")):
            meaning = meaning.partition(".")[0]
        facts["Mode"] = f"{turn.mode} ({meaning})"
        facts["Sandbox"] = _SANDBOXES[guard.policy.settings.sandbox if guard.sandbox_works else "off"]
        goal = self._turn.session.goal
        facts["The user's goal"] = (
            goal and f"{goal}\n(It stands until you have verified it and marked it met with the goal tool.)"
        )
        tell(self._turn, facts)
        return ()


def tell(turn: Turn, facts: Mapping[str, str]) -> None:
    """Append those facts that are news, by topic. Compaction keeps the latest on each.

    The note is stored here and not returned, so that a cancellation cannot keep the record and lose the note.
    """
    told = turn.session.told
    news = [Told(topic, displayable(text)) for topic, text in facts.items() if told.get(topic, "") != displayable(text)]
    lines = "".join(f"{fact.topic}: {fact.text or 'none'}\n" for fact in news)
    turn.add(*news, *([note(f"<context>\n{inert(lines)}</context>")] if news else []))
