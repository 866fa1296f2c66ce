"""Commands see only the disk. Before one runs, the disk catches up with the buffers; after, they with it."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.files import write_file
from lsp_agent.text.document import SURROGATE, Document
from lsp_agent.text.merge import rebase
from lsp_agent.workspace.buffer import Buffer, Editor, State
from lsp_agent.workspace.buffer_edit import ConflictError, edit_buffer
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import DiskEvent, FileError, Workspace
from lsp_agent.workspace.instances import Instances


class Prepared(NamedTuple):
    stale: list[Path]
    """Their text on disk is out of date."""
    behind: dict[Buffer, Document]
    """The files of the buffers that were already behind them."""
    elsewhere: set[Path]
    """Unsaved in another instance's editor, so not to be written."""


class Followed(NamedTuple):
    edits: list[FileEdit]
    diverged: list[Path]
    """Changed on disk where the user's buffer differs too, so the buffer was left alone."""


class DiskSync:
    def __init__(self, workspace: Workspace, instances: Instances, editor: Editor | None) -> None:
        self._workspace, self._instances, self._editor = workspace, instances, editor
        self._unmentioned: set[Path] = set()
        """Written for a command, perhaps in a later turn than the one that edited them."""

    async def save_for_command(self) -> Prepared:
        """Save what only the agent changed."""
        elsewhere = {path for path in self._instances.unsaved_elsewhere() if path.is_relative_to(self._workspace.root)}
        prepared = Prepared([], {}, elsewhere)
        for buffer in list(self._workspace.buffers.values()):
            self._workspace.reconcile(buffer)
            if buffer.unsaved and (buffer.holds_typing or buffer.path in elsewhere or not await self._save(buffer)):
                prepared.stale.append(buffer.path)
            if self._workspace.is_behind_disk(buffer):
                prepared.behind[buffer] = self._workspace.file_of(buffer) or Document()
        self._instances.publish()
        return prepared

    async def follow_disk(self, prepared: Prepared) -> Followed:
        """Only what changed during the command. An older difference is the user's business."""
        followed = Followed([], [])
        for buffer in list(self._workspace.buffers.values()):
            try:
                if edit := await self._follow(buffer, prepared.behind.get(buffer)):
                    followed.edits.append(edit)
            except FileError:
                followed.diverged.append(buffer.path)
        return followed

    def left_over(self, paths: Collection[Path]) -> dict[State, list[Path]]:
        """The open files, among these and those just written, about which the user has something to do."""
        paths, self._unmentioned = {*paths, *self._unmentioned}, set()
        left: dict[State, list[Path]] = {}
        for buffer in self._workspace.by_uri.values():
            if buffer.path in paths and (state := self._state(buffer)):
                left.setdefault(state, []).append(buffer.path)
        return left

    def _state(self, buffer: Buffer) -> State | None:
        if buffer.path not in self._workspace.buffers:
            return "diverged" if buffer.path.exists() else "deleted"
        self._workspace.reconcile(buffer)
        if self._workspace.is_behind_disk(buffer):
            return "diverged"
        if buffer.written_by_us:
            return "unsaved_and_written" if buffer.unsaved else "written"
        return "unsaved" if buffer.unsaved else None

    async def _save(self, buffer: Buffer) -> bool:
        if self._editor and await self._editor.save(buffer):
            self._workspace.reconcile(buffer)
        if not buffer.unsaved or buffer.holds_typing or _needs_legacy_encoding(buffer):
            return not buffer.unsaved
        try:
            disk = self._workspace.read_disk(buffer.path)
            # Merged, not copied: the editor may have normalised endings, dropped a BOM or decoded Latin-1.
            merged = rebase(buffer.saved, buffer.document, disk or Document())
            if merged is None:
                return False
            write_file(buffer.path, merged.encode())
        except (FileError, OSError, UnicodeError):
            return False
        # What others changed on disk is still not in the buffer.
        buffer.agree_with(rebase(buffer.saved, buffer.document, buffer.disk) or merged)
        buffer.written_by_us = True
        self._unmentioned.add(buffer.path)
        self._workspace.announce({buffer.path: DiskEvent.CHANGED if disk else DiskEvent.CREATED})
        return True

    async def _follow(self, buffer: Buffer, behind: Document | None) -> FileEdit | None:
        self._workspace.reconcile(buffer)
        disk = self._workspace.file_of(buffer)
        old = behind or buffer.disk
        if (disk or Document()).text in (old.text, buffer.disk.text) or self._editor is None:
            return None
        if disk is None:
            if not buffer.unsaved:
                self._workspace.hide(buffer.path)
            return None
        name = self._workspace.name(buffer.path)
        buffer.written_by_us = True
        saved, agreed = rebase(old, disk, buffer.saved), rebase(old, disk, buffer.disk)
        # An undecodable byte cannot be sent to the editor, which would save U+FFFD in its place.
        if not (saved and agreed) or saved.plain.count("\ufffd") > buffer.saved.plain.count("\ufffd"):
            raise ConflictError(name)
        edit = await edit_buffer(self._editor, buffer, FileEdit(buffer.path, buffer.saved, saved), name)
        buffer.disk, buffer.saved = agreed, saved
        if not buffer.unsaved and buffer.shows(disk) and await self._editor.save(buffer):
            buffer.written_by_us = False
        return edit


def _needs_legacy_encoding(buffer: Buffer) -> bool:
    """Only the editor knows in which encoding it read such a file, so only it can save new text beyond ASCII."""
    decoded_by_editor = SURROGATE.search(buffer.disk.text) and "\ufffd" not in buffer.saved.text
    new_lines = FileEdit(buffer.path, buffer.saved, buffer.document).added_lines if decoded_by_editor else ()
    return not all(map(str.isascii, new_lines))
