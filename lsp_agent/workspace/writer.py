"""The one way to write: a change lands in all of its files, or is reversed."""

import asyncio
import contextlib
import os
from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from lsp_agent.system.aside import paced
from lsp_agent.system.database import StorageError
from lsp_agent.system.files import mode_of, remove_drafts, write_file
from lsp_agent.text.document import same_text
from lsp_agent.text.merge import rebase
from lsp_agent.workspace.buffer import Editor
from lsp_agent.workspace.buffer_edit import ConflictError, edit_buffer
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.files import MAX_FILE_BYTES, DiskEvent, FileError, Workspace
from lsp_agent.workspace.instances import Instances
from lsp_agent.workspace.journal import Author, Journal

_FILES_AT_A_STRETCH = 16


class Writer:
    def __init__(self, workspace: Workspace, journal: Journal, instances: Instances, editor: Editor | None) -> None:
        self._workspace, self._journal, self._instances, self._editor = workspace, journal, instances, editor
        self.lock = asyncio.Lock()

    async def apply(self, change: Change, author: Author, call: str = "") -> Change:
        """Returns the change as it landed, merged with what was typed since it was proposed."""
        reworded = (
            edit for edit in change.edits if edit.before and edit.after and not edit.after.reads_as(edit.before)
        )
        await self.refresh(change.paths, (edit.path for edit in reworded))
        async with self.lock:
            edits = [self._up_to_date(edit) async for edit in paced(change.edits)]
            self.refuse_if_unsaved_elsewhere(change.paths)
            entry = self._journal.begin(Change(tuple(map(self._restorable, edits))), author, call=call)
            landed: list[FileEdit] = []
            try:
                await self._land(sorted(edits, key=self._rank), landed)
                self._journal.end(entry, "applied", change.reverses)
            except (FileError, StorageError) as error:
                stuck = await self._reverse(landed)
                with contextlib.suppress(StorageError):  # Recovery ends the entry then.
                    self._journal.end(entry, "partial" if stuck else "reversed")
                outcome = f"These stay changed: {', '.join(stuck)}." if stuck else "No file was changed."
                raise FileError(f"{error} {outcome}") from error
        order = {path: place for place, path in enumerate(change.paths)}
        return Change(tuple(sorted(landed, key=lambda edit: order[edit.path])))

    async def refresh(self, paths: Collection[Path], editing: Iterable[Path] = ()) -> None:
        if self._editor:
            await self._editor.refresh(paths, {*editing})

    def refuse_if_unsaved_elsewhere(self, paths: Iterable[Path]) -> None:
        if (unsaved := self._instances.unsaved_elsewhere()) and (held := unsaved.intersection(paths)):
            names = ", ".join(sorted(map(self._workspace.name, held)))
            raise FileError(f"Another editor has unsaved changes in {names}. The user must save or close it there.")

    async def recover(self) -> list[str]:
        """Roll back the changes whose owners died halfway, in the files that are still as they left them."""
        reports, holds = [], self._workspace.holds
        async with self.lock:
            for entry in self._journal.interrupted():
                for folder in {edit.path.parent for edit in entry.edits}:
                    remove_drafts(folder)
                held = self._instances.unsaved_elsewhere() | self._journal.overtaken(entry.number)
                landed = [edit for edit in entry.edits if edit.path not in held and holds(edit.path, edit.after)]
                await self._reverse(landed)
                # The editor may still have the edit in a buffer that we are not shown.
                unseen = self._journal.made_in_buffers(entry.number) - self._workspace.buffers.keys()
                left = [edit.path for edit in entry.edits if edit.path in unseen or not holds(edit.path, edit.before)]
                # A command's entry has no edits yet, and stays so that an undo can say what it does not know.
                self._journal.end(entry.number, "partial" if left or not entry.edits else "reversed")
                restored = [edit.path for edit in landed if edit.path not in left]
                for paths, outcome in ((restored, "was rolled back in"), (left, "may remain in")):
                    if names := ", ".join(map(self._workspace.name, paths)):
                        reports.append(f"A change that was interrupted {outcome} {names}.")
        return reports

    def _rank(self, edit: FileEdit) -> tuple[bool, bool, str]:
        """An editor is the likeliest to refuse, so it goes first; a deletion is the worst to undo."""
        return not edit.after, not self._goes_to_buffer(edit), os.path.dirname(edit.path)

    def _goes_to_buffer(self, edit: FileEdit) -> bool:
        return bool(self._editor and edit.before and edit.after and edit.path in self._workspace.buffers)

    def _up_to_date(self, edit: FileEdit) -> FileEdit:
        name = self._workspace.name(edit.path)
        if edit.after and len(edit.after.text) > MAX_FILE_BYTES:
            raise FileError(f"{name} would be over the limit of {MAX_FILE_BYTES >> 20} MB.")
        current = self._workspace.read(edit.path, binary=True)
        if not edit.after and (buffer := self._workspace.buffers.get(edit.path)):
            if buffer.holds_typing:
                raise FileError(f"{name} holds the user's unsaved typing, so it cannot be deleted or moved.")
            if self._workspace.is_behind_disk(buffer):
                raise FileError(f"{name} has newer text on disk than in the editor, so it cannot be deleted or moved.")
        if same_text(current, edit.before):
            return edit
        if not (edit.before and edit.after and current) or current.is_binary:
            raise FileError(f"{name} has just been created, changed or deleted. Look at it again.")
        if (merged := rebase(edit.before, edit.after, current)) is None:
            raise ConflictError(name)
        return replace(edit, before=current, after=merged)

    def _restorable(self, edit: FileEdit) -> FileEdit:
        """An open file that is deleted comes back on disk, and not through its buffer."""
        if edit.before and not edit.after and (buffer := self._workspace.buffers.get(edit.path)):
            return replace(edit, before=buffer.as_file(edit.before))
        return edit

    async def _land(self, edits: Iterable[FileEdit], landed: list[FileEdit]) -> None:
        """Each is added to `landed` as it lands. The first failure stops the rest."""
        waiting = deque(edits)
        while waiting:
            if self._editor and self._goes_to_buffer(waiting[0]):
                landed.append(await self._edit_buffer(self._editor, self._up_to_date(waiting.popleft())))
            else:
                self._write_some(waiting, landed)
                await asyncio.sleep(0)  # The editor's requests go between.

    async def _edit_buffer(self, editor: Editor, edit: FileEdit) -> FileEdit:
        name = self._workspace.name(edit.path)
        if edit.before and edit.after and edit.after.reads_as(edit.before) and not same_text(edit.after, edit.before):
            raise FileError(f"{name} is open in the editor, which decides its line endings and final newline.")
        return await edit_buffer(editor, self._workspace.buffers[edit.path], edit, name)

    def _write_some(self, waiting: deque[FileEdit], landed: list[FileEdit]) -> None:
        """Files of one folder share a lock and an announcement, each of which costs as much as a write."""
        folder, events = waiting[0].path.parent, {}
        try:
            with self._instances.alone_in(folder):
                for _ in range(min(len(waiting), _FILES_AT_A_STRETCH)):
                    if waiting[0].path.parent != folder or self._goes_to_buffer(waiting[0]):
                        break
                    landed.append(edit := self._write(self._up_to_date(waiting.popleft())))
                    event = DiskEvent.CHANGED if edit.before else DiskEvent.CREATED
                    events[edit.path] = event if edit.after else DiskEvent.DELETED
        finally:
            self._workspace.announce(events)

    def _write(self, edit: FileEdit) -> FileEdit:
        try:
            if edit.after:
                write_file(edit.path, edit.after.encode(), edit.mode)
            else:
                edit = self._restorable(edit)
                with contextlib.suppress(FileNotFoundError):
                    edit = replace(edit, mode=mode_of(edit.path) or edit.mode)
                    edit.path.unlink()
                self._workspace.hide(edit.path)
        except OSError as error:
            raise FileError(f"Cannot write {self._workspace.name(edit.path)}: {error.strerror}.") from error
        return edit

    async def _reverse(self, landed: list[FileEdit]) -> list[str]:
        """Returns the names of the files that could not be put back."""
        stuck = []
        for edit in reversed(landed):
            try:
                await self._land([edit.inverse], [])
            except FileError:
                stuck.append(self._workspace.name(edit.path))
        return stuck
