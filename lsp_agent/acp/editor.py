"""The client's unsaved text, as buffers of the workspace.

The protocol does not say which files are open, or when they change. It can only be asked for a file's text, and told to
replace it, which a client may follow by saving. So:

- A file is asked for just before it is used, and is a buffer only while its text differs from the disk.
- An edit goes through the client if that shows unsaved text, or the file's very bytes. If the client has normalised
  them, the edit is made on disk, which keeps the BOM, the line endings and the encoding.
- An edit to a file with the user's typing in it needs their leave, since it may save that.
"""

import asyncio
import time
from collections.abc import Collection, Sequence
from functools import reduce
from pathlib import Path

from acp import RequestError, schema
from pydantic import ValidationError

from lsp_agent.acp.link import Link
from lsp_agent.guard.questions import Approver, Option, Origin, Question
from lsp_agent.text.document import Document, TextEdit
from lsp_agent.workspace.buffer import Buffer, State
from lsp_agent.workspace.buffer_edit import DEADLINE_SECONDS
from lsp_agent.workspace.files import DiskEvent, FileError, Workspace

_RECENT_FILES = 30
_BOM = "\ufeff"
_FAILURES = (RequestError, ValidationError, ConnectionError, TimeoutError)
_ADVICE: dict[State, str] = {
    "unsaved": "Not saved yet: {}.",
    "unsaved_and_written": "Not saved yet, and changed on disk: {}. Save over the file.",
    "written": "Written on disk behind the editor: {}. Reload if it asks.",
    "diverged": "The disk and your unsaved text both have changes: {}. Compare them before you save or reload.",
    "deleted": "Deleted, but still open in the editor: {}.",
}


class ClientEditor:
    def __init__(self, link: Link, workspace: Workspace, approver: Approver, clean: dict[Path, int]) -> None:
        """`clean` has a hash of what the client last showed of a file while that agreed with the disk."""
        self._link, self._workspace, self._approver, self._clean = link, workspace, approver, clean
        self._can = link.capabilities.fs or schema.FileSystemCapabilities()
        self._recent: list[Path] = []
        self._may_save: set[Path] = set()
        self._shown_with_bom: set[Path] = set()

    async def begin_turn(self, attached: Collection[Path]) -> None:
        self._may_save.clear()
        await self.refresh([*self._recent, *attached])

    async def display(self, path: Path) -> bool:
        """The protocol has no way to."""
        return False

    async def refresh(self, paths: Collection[Path], editing: Collection[Path] = ()) -> None:
        if not self._can.read_text_file:
            return
        paths = [path for path in paths if path.is_relative_to(self._link.root) and not path.is_dir()]
        self._recent = [*dict.fromkeys([*paths, *self._recent])][:_RECENT_FILES]
        wanted = {*paths, *(buffer.path for buffer in self._workspace.by_uri.values())}
        await asyncio.gather(*(self._look_at(path, editing=path in editing) for path in wanted))
        unsaved = [buffer for path in editing if (buffer := self._workspace.buffers.get(path)) and buffer.unsaved]
        if unsaved and not self._can.write_text_file:
            names = self._names([buffer.path for buffer in unsaved])
            raise FileError(f"The editor has unsaved changes in {names}, and takes no edits. The user must save first.")
        if typed := [buffer.path for buffer in unsaved if buffer.holds_typing and buffer.path not in self._may_save]:
            await self._ask_leave(typed)
            await self.refresh(paths, editing)

    async def apply(self, buffer: Buffer, edits: list[TextEdit]) -> bool:
        path, before, started = buffer.path, buffer.document, time.monotonic()
        if not self._can.write_text_file or (buffer.holds_typing and path not in self._may_save):
            return False
        # There are no versions, so this is the last look at whether the user has typed.
        if (shown := await self._read(path)) != before.text:
            if shown is not None:
                self._report(buffer, shown)
            return False
        after = reduce(Document.apply, sorted(edits, key=lambda edit: edit[:2])[::-1], before)
        try:
            content = _BOM * (path in self._shown_with_bom) + after.text
            await self._link.client.write_text_file(self._link.session_id, self._link.spell(path), content)
        except _FAILURES:
            return False
        shown, disk = await self._read(path), self._workspace.file_of(buffer) or Document()
        if shown in (None, before.text) and not disk.reads_as(after):
            return False
        # Whatever else has changed, as by formatting on save, comes after the edit.
        self._report(buffer, after.text)
        self._workspace.announce({path: DiskEvent.CHANGED})
        # An edit that came too late is about to be reversed, in this buffer.
        if time.monotonic() - started < DEADLINE_SECONDS:
            self._take(path, None if shown == before.text else shown, disk)
        return True

    async def save(self, buffer: Buffer) -> bool:
        return False

    def advise(self, state: State, paths: Sequence[Path]) -> str:
        return _ADVICE[state].format(self._names(paths))

    async def _look_at(self, path: Path, *, editing: bool) -> None:
        if not (path.as_uri() in self._workspace.by_uri or path.is_file()):
            return
        shown, held = await self._read(path), self._workspace.by_uri.get(path.as_uri())
        if held and held.listeners:
            return  # Another agent's edit is on its way there, and will see for itself.
        try:
            disk = self._workspace.read_disk(path)
        except FileError:
            shown = disk = None
        if shown is not None or not (held and held.unsaved):
            self._take(path, shown, disk, editing=editing)

    def _take(self, path: Path, shown: str | None, disk: Document | None, *, editing: bool = False) -> None:
        uri, held = path.as_uri(), self._workspace.by_uri.get(path.as_uri())
        if shown is None:
            return self._workspace.close(uri)
        if disk and Buffer(uri, path, "", 0, Document(shown)).shows(disk):
            self._clean[path] = hash(shown)
            is_exact = shown == disk.text and disk.bom == (path in self._shown_with_bom)
            is_buffer = editing and is_exact and bool(self._can.write_text_file)
        else:
            # If it shows what the file used to hold, the client has yet to reload that, and nobody has typed.
            is_buffer = self._clean.get(path) != hash(shown)
        if not is_buffer:
            self._workspace.close(uri)
        elif held is None:
            self._workspace.open(uri, path, "", 0, shown)
        elif shown != held.document.text:
            self._report(held, shown)
        return None

    def _report(self, buffer: Buffer, text: str) -> None:
        self._workspace.edit(buffer.uri, buffer.version + 1, [(None, text)], "utf-32")

    async def _read(self, path: Path) -> str | None:
        """None if the client cannot say, as for a file that it does not count as part of the project."""
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                text = (await self._link.client.read_text_file(self._link.session_id, self._link.spell(path))).content
        except _FAILURES:
            return None
        (self._shown_with_bom.add if text.startswith(_BOM) else self._shown_with_bom.discard)(path)
        return text.removeprefix(_BOM)

    async def _ask_leave(self, paths: list[Path]) -> None:
        names, options = self._names(paths), (Option("allow", "Edit, and let it be saved"), Option("reject", "Reject"))
        reason = "The editor may save your unsaved changes along with the edit"
        answer = await self._approver.ask(Question("permission", f"Edit unsaved {names}?", options, reason), Origin())
        if answer is None or answer.choice != "allow":
            raise FileError(f"The user has unsaved changes in {names}, and does not want them saved. Ask what to do.")
        self._may_save.update(paths)

    def _names(self, paths: Sequence[Path]) -> str:
        return ", ".join(map(self._workspace.name, paths))
