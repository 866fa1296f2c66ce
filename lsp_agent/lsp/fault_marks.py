"""Show what is wrong with a skill, a custom command or an agent file on that file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.config.files import AGENT_FOLDERS, is_markdown_in
from lsp_agent.config.settings import Settings
from lsp_agent.config.skill_files import skill_at
from lsp_agent.language.diagnostics import ERROR, WARNING
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.system.paths import canonical
from lsp_agent.system.wire import Json
from lsp_agent.workspace.files import Listener, Step

if TYPE_CHECKING:
    from lsp_agent.extensions.reader import Fault


class FaultMarks(Listener):
    def __init__(self, editor: EditorLink, refresh: Callable[[Path], None]) -> None:
        self._editor, self._workspace, self._refresh = editor, editor.workspace, refresh
        self._read: dict[str, dict[Path, list[Fault]]] = {}
        """By kind of file, what was found when they were last all read."""
        self._shown: dict[Path, list[Fault]] = {}
        self._workspace.listeners.append(self)

    def show(self, kind: str, faults: Sequence["Fault"]) -> None:
        before, self._read[kind] = self._read.get(kind, {}), {}
        for fault in faults:
            self._read[kind].setdefault(canonical(fault.path), []).append(fault)
        for path in before | self._read[kind]:
            self._update(path)

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        if skill_at(path) or is_markdown_in(path, AGENT_FOLDERS):
            self._update(path)

    def marks(self, path: Path) -> list[Json]:
        return [
            self._editor.mark(
                self._workspace.read_or_empty(path),
                range(fault.line - 1, fault.line),
                ERROR if fault.fatal else WARNING,
                fault.message,
            )
            for fault in self._shown.get(path, ())
        ]

    def _update(self, path: Path) -> None:
        faults = [fault for found in self._read.values() for fault in found.get(path, ())]
        if (own := _faults_in(path, self._workspace.read_or_empty(path).plain)) is not None:
            faults = [*own, *(fault for fault in faults if fault.among_others)]
        if self._shown.get(path, []) != faults:
            self._shown[path] = faults
            self._refresh(path)


def _faults_in(path: Path, text: str) -> list["Fault"] | None:
    """None if its path does not tell what kind of file it is. A new, empty file is not at fault yet."""
    if file := skill_at(path):
        from lsp_agent.extensions.skills import read_skill

        return read_skill(file, text)[1] if text else []
    if is_markdown_in(path, AGENT_FOLDERS):
        from lsp_agent.extensions.agent_files import read_agent_file

        return read_agent_file(path, text, Settings(), trusted=False)[1]
    return None
