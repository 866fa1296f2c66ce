"""`write`, `edit` and `apply_patch`. Each only proposes a change."""

import asyncio
import contextlib
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, MismatchError, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.system.aside import aside_if_many
from lsp_agent.text.document import Document
from lsp_agent.text.patch_apply import apply_hunks
from lsp_agent.text.patch_parser import FilePatch, parse_patch
from lsp_agent.text.replace import overwrite, replace
from lsp_agent.text.restyle import EditError
from lsp_agent.tools.previews import FieldPreview, PatchPreview
from lsp_agent.tools.reading import FileArguments
from lsp_agent.workspace.change import Change
from lsp_agent.workspace.draft import Draft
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

_PATCHED_FILE = re.compile(r"\n(?:\*\*\* \w+ File: |\+\+\+ b/)(.*\S)")


class WriteArguments(FileArguments, frozen=True):
    content: str


class EditArguments(FileArguments, frozen=True):
    old_string: Annotated[str, Meta(description="The exact text, without line numbers")]
    new_string: str
    replace_all: bool = False


class PatchArguments(Arguments, frozen=True):
    patch: str

    @property
    def subject(self) -> str:
        return ", ".join(self.files)

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(_PATCHED_FILE.findall(f"\n{self.patch}")))


@contextlib.contextmanager
def _editing(draft: Draft, name: str) -> Iterator[Path]:
    path = draft.workspace.resolve(name)
    try:
        yield path
    except EditError as error:
        raise MismatchError(f"{name}: {error}", path) from None


def _proposal(draft: Draft, path: Path) -> Change:
    if not (change := draft.change()).edits:
        raise MismatchError("That changes nothing: the text is already so.", path)
    return change


def editing_tools(workspace: Workspace) -> list[Tool[Any]]:
    async def write(arguments: WriteArguments, turn: Turn) -> Change:
        draft = Draft(workspace)
        with _editing(draft, arguments.file_path) as path:
            current = draft[path] or Document()
            if current.plain.strip() and (gap := turn.session.reading.gap(path, current)):
                raise ToolError(f"{arguments.file_path} exists and {gap}. Read it first, or use edit.")
            draft[path] = overwrite(current, arguments.content)
        return _proposal(draft, path)

    async def edit(arguments: EditArguments, turn: Turn) -> Change:
        draft = Draft(workspace)
        with _editing(draft, arguments.file_path) as path:
            current = draft.existing(path) if arguments.old_string else draft[path] or Document()
            replaced = partial(replace, everywhere=arguments.replace_all)
            draft[path] = await aside_if_many(
                current.text.count("\n"), replaced, current, arguments.old_string, arguments.new_string
            )
        return _proposal(draft, path)

    async def apply_patch(arguments: PatchArguments, turn: Turn) -> Change:
        return await asyncio.to_thread(_patched, Draft(workspace), arguments.patch)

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


def _patched(draft: Draft, patch: str) -> Change:
    for file in parse_patch(patch):
        with _editing(draft, file.path) as path:
            _patch_file(draft, path, file)
    return _proposal(draft, path)


def _patch_file(draft: Draft, path: Path, file: FilePatch) -> None:
    if file.kind == "add":
        draft.create(path, apply_hunks(Document(), file.hunks))
        return
    document = draft.existing(path)
    destination = draft.workspace.resolve(file.move_to) if file.move_to else path
    if (file.kind == "delete" or destination != path) and (draft.workspace.root / file.path).is_symlink():
        raise EditError("it is a link, and its target would go instead. Use bash to move or delete a link.")
    draft[path] = None if file.kind == "delete" else apply_hunks(document, file.hunks)
    if destination != path:
        draft.move(path, destination)
