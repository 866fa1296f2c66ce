"""A change that is being put together. A later part of it sees what the earlier parts did."""

from pathlib import Path

from lsp_agent.system.files import mode_of
from lsp_agent.text.document import Document, same_text
from lsp_agent.text.replace import overwrite
from lsp_agent.text.restyle import EditError
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.files import Workspace


class Draft:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._before: dict[Path, Document | None] = {}
        self._after: dict[Path, Document | None] = {}
        self._modes: dict[Path, int | None] = {}

    def __getitem__(self, path: Path) -> Document | None:
        self._load(path)
        return self._after[path]

    def __setitem__(self, path: Path, document: Document | None) -> None:
        self._load(path)
        self._after[path] = document

    def existing(self, path: Path) -> Document:
        if (document := self[path]) is None:
            raise EditError("there is no such file.")
        return document

    def create(self, path: Path, document: Document) -> None:
        """A file that one change deletes and adds again is being rewritten, and keeps its style."""
        self._refuse_to_overwrite(path)
        old = self._before[path]
        self[path] = overwrite(old, document.text) if old and old.plain.strip() else document

    def move(self, path: Path, destination: Path) -> None:
        self._refuse_to_overwrite(destination)
        document = self.existing(path)
        if buffer := self.workspace.buffers.get(path):
            document = buffer.as_file(document)
        self._modes[destination] = mode_of(path)
        self[path], self[destination] = None, document

    def change(self) -> Change:
        edits = (
            FileEdit(path, self._before[path], after, self._modes.get(path)) for path, after in self._after.items()
        )
        return Change(tuple(edit for edit in edits if not same_text(edit.before, edit.after)))

    def _load(self, path: Path) -> None:
        if path not in self._before:
            self._before[path] = self._after[path] = self.workspace.read(path)

    def _refuse_to_overwrite(self, path: Path) -> None:
        if (present := self[path]) and present.plain.strip():
            raise EditError(f"{self.workspace.name(path)} already exists. Update it instead.")
