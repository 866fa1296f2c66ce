"""`write`, `edit` and `apply_patch`. Each only proposes a change."""

import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, MismatchError, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.text.document import Document
from lsp_agent.text.patch_apply import apply_hunks
from lsp_agent.text.patch_parser import FilePatch, parse_patch
from lsp_agent.text.replace import overwrite, replace
from lsp_agent.text.restyle import EditError
from lsp_agent.tools.previews import FieldPreview, PatchPreview
from lsp_agent.tools.reading import FileArguments
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.files import Workspace

_PATCH_DESCRIPTION = """\
Change several files or places at once; if any hunk fails, nothing changes. Takes a unified diff, or:
*** Begin Patch
*** Update File: path
*** Move to: new_path (optional)
@@ enclosing def or class line (optional)
 context
-removed
+added
*** Add File: path
+content
*** Delete File: path
*** End Patch"""


class WriteArguments(FileArguments, frozen=True):
    content: str


class EditArguments(FileArguments, frozen=True):
    old_string: Annotated[str, Meta(description="The exact text, without line numbers")]
    new_string: str
    replace_all: bool = False


class PatchArguments(Arguments, frozen=True):
    patch: str


class _Draft:
    """The files as a change would leave them. A later part of it sees what the earlier parts did."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._before: dict[Path, Document | None] = {}
        self._after: dict[Path, Document | None] = {}
        self._modes: dict[Path, int] = {}

    def __getitem__(self, path: Path) -> Document | None:
        if path not in self._before:
            self._before[path] = self._after[path] = self.workspace.read(path)
        return self._after[path]

    def __setitem__(self, path: Path, document: Document | None) -> None:
        self[path]
        self._after[path] = document

    @contextlib.contextmanager
    def editing(self, name: str) -> Iterator[Path]:
        path = self.workspace.resolve(name)
        try:
            yield path
        except EditError as error:
            raise MismatchError(f"{name}: {error}", path) from None

    def existing(self, path: Path) -> Document:
        if (document := self[path]) is None:
            raise EditError("there is no such file.")
        return document

    def create(self, path: Path, document: Document, like: Path | None = None) -> None:
        if (present := self[path]) and present.plain.strip():
            raise EditError(f"{self.workspace.name(path)} already exists. Update it instead.")
        # A file that one patch deletes and adds again is being rewritten, and keeps its style.
        old = self._before[path]
        self[path] = overwrite(old, document.text) if old and old.plain.strip() and not like else document
        if like and like.exists():
            self._modes[path] = like.stat().st_mode & 0o7777

    def change(self) -> Change:
        edits = [
            FileEdit(path, self._before[path], after, self._modes.get(path)) for path, after in self._after.items()
        ]
        real = [e for e in edits if (e.before and e.before.text) != (e.after and e.after.text)]
        if not real:
            raise MismatchError("That changes nothing: the text is already so.", next(iter(self._after)))
        return Change(tuple(real))


def editing_tools(workspace: Workspace) -> list[Tool[Any]]:
    async def write(arguments: WriteArguments, turn: Turn) -> Change:
        draft = _Draft(workspace)
        with draft.editing(arguments.file_path) as path:
            current = draft[path] or Document()
            if current.plain.strip() and (gap := turn.session.reading.gap(path, current)):
                raise ToolError(f"{arguments.file_path} exists and {gap}. Read it first, or use edit.")
            draft[path] = overwrite(current, arguments.content)
        return draft.change()

    async def edit(arguments: EditArguments, turn: Turn) -> Change:
        draft = _Draft(workspace)
        with draft.editing(arguments.file_path) as path:
            current = draft.existing(path) if arguments.old_string else draft[path] or Document()
            draft[path] = replace(current, arguments.old_string, arguments.new_string, everywhere=arguments.replace_all)
        return draft.change()

    async def apply_patch(arguments: PatchArguments, turn: Turn) -> Change:
        draft = _Draft(workspace)
        for file in parse_patch(arguments.patch):
            with draft.editing(file.path) as path:
                _patch_file(draft, path, file)
        return draft.change()

    return [
        Tool(
            "write",
            "Create a file, or replace all of one that you have read.",
            WriteArguments,
            write,
            "write",
            partial(FieldPreview, "content"),
        ),
        Tool(
            "edit",
            "Replace text in a file. old_string must occur once, unless replace_all is set.",
            EditArguments,
            edit,
            "write",
            partial(FieldPreview, "new_string", "old_string"),
        ),
        Tool("apply_patch", _PATCH_DESCRIPTION, PatchArguments, apply_patch, "write", PatchPreview),
    ]


def _patch_file(draft: _Draft, path: Path, file: FilePatch) -> None:
    if file.kind == "add":
        draft.create(path, apply_hunks(Document(), file.hunks))
        return
    document = draft.existing(path)
    destination = draft.workspace.resolve(file.move_to) if file.move_to else path
    if file.kind == "update" and destination == path:
        draft[path] = apply_hunks(document, file.hunks)
        return
    if (draft.workspace.root / file.path).is_symlink():
        raise EditError("it is a link, and its target would go instead. Use bash to move or delete a link.")
    if file.kind == "update":
        draft.create(destination, apply_hunks(document, file.hunks), like=path)
    draft[path] = None
