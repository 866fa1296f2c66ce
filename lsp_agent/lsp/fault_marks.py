"""Show what is wrong with a skill or a custom command on its file: as it is typed, and whenever they are all read."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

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
        self._faults: dict[Path, list[Fault]] = {}
        self._workspace.listeners.append(self)

    def show(self, faults: Sequence["Fault"]) -> None:
        by_file: dict[Path, list[Fault]] = {path: [] for path in self._faults}
        for fault in faults:
            by_file.setdefault(canonical(fault.path), []).append(fault)
        for path, found in by_file.items():
            self._set(path, found or (self._own(path) if path in self._workspace.buffers else []))

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        if skill_at(path):
            among_others = [fault for fault in self._faults.get(path, ()) if fault.among_others]
            self._set(path, self._own(path) + among_others)

    def marks(self, path: Path) -> list[Json]:
        return [
            self._editor.mark(
                self._workspace.read_or_empty(path),
                range(fault.line - 1, fault.line),
                ERROR if fault.fatal else WARNING,
                fault.message,
            )
            for fault in self._faults.get(path, ())
        ]

    def _own(self, path: Path) -> list["Fault"]:
        from lsp_agent.extensions.skills import read_skill

        file, text = skill_at(path), self._workspace.read_or_empty(path).plain
        return read_skill(file, text)[1] if file and text else []

    def _set(self, path: Path, faults: list["Fault"]) -> None:
        if self._faults.get(path, []) != faults:
            self._faults[path] = faults
            self._refresh(path)
