"""Tell the lines that the user changed during a step from those that the agent did."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from lsp_agent.text.diff import diff_lines
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import Workspace


class Authorship:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._before: dict[Path, Document] = {}
        self._agents: defaultdict[Path, set[str]] = defaultdict(set)

    def start(self) -> None:
        self._before = {path: buffer.document for path, buffer in self._workspace.buffers.items()}
        self._agents.clear()

    def credit(self, edits: Iterable[FileEdit], rewritten: Iterable[Path]) -> None:
        """`rewritten` were changed on disk by a command. The editor may have reloaded them by itself."""
        for edit in edits:
            if edit.path in self._before:
                self._agents[edit.path].update(edit.added_lines)
        for path in self._before.keys() & set(rewritten) & self._workspace.buffers.keys():
            self._agents[path].update(self._workspace.buffers[path].disk.plain_lines)

    def typed_lines(self) -> dict[Path, set[int]]:
        typed = {}
        for path in self._before.keys() & self._workspace.buffers.keys():
            now = self._workspace.buffers[path].document
            hunks = diff_lines(self._before[path].plain_lines, now.plain_lines) if now is not self._before[path] else []
            changed = (number for hunk in hunks for number in range(hunk.new_start, hunk.new_end))
            typed[path] = {number for number in changed if now.plain_lines[number] not in self._agents[path]}
        return {path: lines for path, lines in typed.items() if lines}
