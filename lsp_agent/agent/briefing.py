"""Tell the model where it is working, and afterwards only what has changed about that."""

import platform
from collections.abc import Sequence
from datetime import date

from lsp_agent.agent.session import Told
from lsp_agent.agent.turn import Observer, Turn, note
from lsp_agent.config.settings import Mode
from lsp_agent.text.document import displayable
from lsp_agent.workspace.files import Workspace

_MODES: dict[Mode, str] = {
    "plan": "read only; edits and commands are refused, so investigate and propose a plan",
    "agent": "the user approves each edit and command",
    "auto": "edits in the workspace go ahead; commands need approval",
    "yolo": "edits and commands go ahead",
}
_OPEN_FILES_NAMED = 15


class Briefing(Observer):
    def __init__(self, turn: Turn, workspace: Workspace, shell: str) -> None:
        self._turn, self._workspace, self._shell = turn, workspace, shell

    async def turn_started(self) -> Sequence[str]:
        workspace = self._workspace
        buffers = sorted(workspace.buffers.values(), key=lambda buffer: not buffer.unsaved)[:_OPEN_FILES_NAMED]
        open_files = ", ".join(workspace.name(b.path) + (" (unsaved)" if b.unsaved else "") for b in buffers)
        return self._news(
            {
                "Workspace": str(workspace.root),
                "System": f"{platform.system()}; the bash tool runs {self._shell}",
                "Date": date.today().isoformat(),
                "Open in the editor": open_files,
            }
        )

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        return () if ending else self._news({})

    def _news(self, facts: dict[str, str]) -> Sequence[str]:
        facts["Mode"] = f"{self._turn.mode} ({_MODES[self._turn.mode]})"
        told = self._turn.session.told
        news = [
            Told(topic, displayable(text)) for topic, text in facts.items() if told.get(topic, "") != displayable(text)
        ]
        lines = "".join(f"{fact.topic}: {fact.text or 'none'}\n" for fact in news)
        # Stored here and not returned, so that a cancellation cannot keep the record and lose the note.
        self._turn.add(*news, *([note(f"<context>\n{lines}</context>")] if news else []))
        return ()
