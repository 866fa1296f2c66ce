"""Tell the user how an edit is coming along, file by file, while the model is still writing it."""

import asyncio
from pathlib import Path

from lsp_agent.agent.events import PatchProgress
from lsp_agent.agent.tool import EditPreview
from lsp_agent.agent.toolbox import Toolbox
from lsp_agent.agent.turn import Turn
from lsp_agent.models.messages import CallDelta
from lsp_agent.workspace.change import Change
from lsp_agent.workspace.files import FileError, Workspace


class Progress:
    """Every file that is reported as streaming is later reported as applied or failed."""

    def __init__(self, turn: Turn, workspace: Workspace) -> None:
        self._turn, self._workspace = turn, workspace
        self._previews: dict[str, EditPreview] = {}
        self._paths: dict[str, Path] = {}
        self._streaming: dict[str, dict[Path, tuple[int, int]]] = {}
        """By call and file, the lines added and removed so far."""
        self._unsent: dict[tuple[str, Path], tuple[int, int]] = {}

    def feed(self, delta: CallDelta, tools: Toolbox) -> None:
        tool = tools.get(delta.name)
        if tool is None or tool.preview is None:
            return
        if delta.call_id not in self._previews:
            self._previews[delta.call_id], self._streaming[delta.call_id] = tool.preview(), {}
        reported = self._streaming[delta.call_id]
        for name, counts in self._previews[delta.call_id].feed(delta.arguments).items():
            try:
                path = self._paths[name] = self._paths.get(name) or self._workspace.resolve(name)
            except FileError:
                continue
            if reported.get(path) != counts:
                if not self._unsent:
                    asyncio.get_running_loop().call_soon(self._send)
                reported[path] = self._unsent[delta.call_id, path] = counts

    def _send(self) -> None:
        """Deltas that came together make one report for each file, so that a fast stream floods no editor."""
        unsent, self._unsent = self._unsent, {}
        for (call_id, path), counts in unsent.items():
            self._turn.emit(PatchProgress(call_id, path, "streaming", *counts))

    def applied(self, call_id: str, change: Change) -> None:
        self._send()
        streamed = self._streaming.pop(call_id, {})
        # A file that was named but needed no edit is done too.
        final = dict.fromkeys(streamed, (0, 0)) | {edit.path: (edit.added, edit.removed) for edit in change.edits}
        for path, counts in final.items():
            self._turn.emit(PatchProgress(call_id, path, "applied", *counts))

    def fail(self, call_id: str) -> None:
        self._send()
        for path, counts in self._streaming.pop(call_id, {}).items():
            self._turn.emit(PatchProgress(call_id, path, "failed", *counts))

    def fail_all(self) -> None:
        for call_id in list(self._streaming):
            self.fail(call_id)
        self._previews.clear()
        self._paths.clear()
