"""Commands see only the disk. Before one runs, the disk catches up with the buffers; after, they with it."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_agent.system.files import write_file
from lsp_agent.text.document import Document
from lsp_agent.text.merge import rebase
from lsp_agent.workspace.buffer import Buffer, Editor
from lsp_agent.workspace.buffer_edit import ConflictError, edit_buffer
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import DiskEvent, FileError, Workspace


class Followed(NamedTuple):
    edits: list[FileEdit]
    diverged: list[Path]
    """Changed on disk where the user's buffer differs too, so the buffer was left alone."""


State = Literal["unsaved", "unsaved_and_written", "written", "diverged", "deleted"]
"""How an open file stands to the disk. An editor asks before it saves over a file that was written behind it."""


class DiskSync:
    def __init__(self, workspace: Workspace, editor: Editor | None) -> None:
        self._workspace, self._editor = workspace, editor

    async def save_for_command(self) -> list[Path]:
        """Save what only the agent changed. Returns the files whose text on disk stays out of date."""
        stale = []
        for buffer in self._unsaved():
            if buffer.holds_typing or not await self._save(buffer):
                stale.append(buffer.path)
        return stale

    async def follow_disk(self) -> Followed:
        followed = Followed([], [])
        for buffer in list(self._workspace.buffers.values()):
            try:
                if edit := await self._follow(buffer):
                    followed.edits.append(edit)
            except FileError:
                followed.diverged.append(buffer.path)
        return followed

    def left_over(self, paths: Collection[Path]) -> dict[State, list[Path]]:
        """The open files among these about which the user has something to do."""
        left: dict[State, list[Path]] = {}
        for buffer in self._workspace.by_uri.values():
            if buffer.path in paths and (state := self._state(buffer)):
                left.setdefault(state, []).append(buffer.path)
        return left

    def _state(self, buffer: Buffer) -> State | None:
        if buffer.path not in self._workspace.buffers:
            return "deleted"
        unsaved = self._workspace.is_unsaved(buffer)
        if self._workspace.is_behind_disk(buffer):
            return "diverged"
        if buffer.written_by_us:
            return "unsaved_and_written" if unsaved else "written"
        return "unsaved" if unsaved else None

    def _unsaved(self) -> list[Buffer]:
        return list(filter(self._workspace.is_unsaved, self._workspace.buffers.values()))

    async def _save(self, buffer: Buffer) -> bool:
        if self._editor and await self._editor.save(buffer) and not self._workspace.is_unsaved(buffer):
            return True
        if buffer.holds_typing:
            return False
        try:
            disk = self._workspace.read_disk(buffer.path)
            # Merged, not copied: the editor may have normalised endings, dropped a BOM or decoded Latin-1.
            merged = rebase(buffer.saved, buffer.document, disk or Document())
            if merged is None:
                return False
            write_file(buffer.path, merged.encode())
        except (FileError, OSError, UnicodeError):
            return False
        # What others changed on disk is not in the buffer yet, and `follow_disk` must still see that.
        buffer.agree_with(rebase(buffer.saved, buffer.document, buffer.disk) or merged)
        buffer.written_by_us = True
        self._workspace.announce({buffer.path: DiskEvent.CHANGED if disk else DiskEvent.CREATED})
        return True

    async def _follow(self, buffer: Buffer) -> FileEdit | None:
        try:
            disk = self._workspace.read_disk(buffer.path)
        except FileError:
            return None
        if disk is None:
            if buffer.disk.text and not buffer.unsaved:
                self._workspace.hide(buffer.path)
            return None
        if disk.text == buffer.disk.text or self._editor is None:
            return None
        old, name = buffer.disk, self._workspace.name(buffer.path)
        buffer.written_by_us = True
        saved = rebase(old, disk, buffer.saved)
        # An undecodable byte cannot be sent to the editor, which would save U+FFFD in its place.
        if saved is None or saved.plain.count("\ufffd") > buffer.saved.plain.count("\ufffd"):
            raise ConflictError(name)
        edit = await edit_buffer(self._editor, buffer, buffer.saved, saved, name)
        buffer.disk, buffer.saved = disk, saved
        return edit
