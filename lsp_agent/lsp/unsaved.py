"""End a turn by naming the files that need saving or reloading, in this editor's words."""

from lsp_agent.agent.events import Notice
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.workspace.disk_sync import DiskSync, State

# Saving is advised first wherever it is right, because reloading drops what was typed since this was written.
_ADVICE: dict[State, str] = {
    "unsaved": "Not saved: {files}. Save with {how.save}",
    "unsaved_and_written": "Not saved: {files}. Save with {how.force_save}",
    "written": "Already on disk: {files}. Save with {how.force_save} or, if you have not typed there, {how.reload}",
    "diverged": "Changed on disk, but not in the editor: {files}. Compare the two before you save or reload",
    "deleted": "Deleted, but still open: {files}. Close without saving",
}


class UnsavedFiles(Observer):
    def __init__(self, turn: Turn, disk: DiskSync, editor: EditorLink) -> None:
        self._turn, self._disk, self._editor = turn, disk, editor

    async def turn_ended(self) -> None:
        for state, paths in self._disk.left_over(self._turn.changed).items():
            files = ", ".join(map(self._editor.workspace.name, paths))
            self._turn.emit(Notice(_ADVICE[state].format(files=files, how=self._editor.quirks)))
