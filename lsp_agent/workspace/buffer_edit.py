"""Land an edit in an open buffer while the user types in it.

The edit carries the version that it was made for, so an editor that is ahead of us drops it. What the editor
answers proves nothing (Neovim drops an edit and answers that it applied it); only the text that it reports
next does. If typing came first, the edit is merged with that and sent again.
"""

import asyncio
import contextlib

from lsp_agent.text.diff import text_edits
from lsp_agent.text.document import Document
from lsp_agent.text.merge import rebase
from lsp_agent.workspace.buffer import Buffer, Editor
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import FileError

DEADLINE_SECONDS = 5
# After a refusal, how long the typing that would explain it may take to reach us.
_REFUSAL_SECONDS = 1
_REPORT_SECONDS = 30
_reversing: set[asyncio.Task[None]] = set()


class ConflictError(FileError):
    def __init__(self, name: str) -> None:
        super().__init__(f"The user has just changed the same lines of {name}. Read it again.")


async def edit_buffer(editor: Editor, buffer: Buffer, edit: FileEdit, name: str) -> FileEdit:
    """Returns the edit as it landed. It neither creates nor deletes the file."""
    attempt = _Attempt(editor, buffer, name)
    landing = asyncio.create_task(attempt.land(edit))
    await asyncio.wait([landing], timeout=DEADLINE_SECONDS)
    if landing.done():
        return landing.result()
    attempt.abandoned = True
    _reversing.add(task := asyncio.create_task(_reverse_if_late(landing, editor, buffer, name)))
    task.add_done_callback(_reversing.discard)
    raise FileError(f"The editor did not apply the edit to {name} in time. If it still does, the edit is reversed.")


async def _reverse_if_late(landing: "asyncio.Task[FileEdit]", editor: Editor, buffer: Buffer, name: str) -> None:
    """A busy editor has the request in its queue, and will apply it after we have reported a failure."""
    with contextlib.suppress(FileError):
        await _Attempt(editor, buffer, name).land((await landing).inverse)


class _Attempt:
    def __init__(self, editor: Editor, buffer: Buffer, name: str) -> None:
        self._editor, self._buffer, self._name = editor, buffer, name
        self._sent: list[FileEdit] = []
        self._landed: FileEdit | None = None
        self._changed = asyncio.Event()
        self.abandoned = False

    async def land(self, wanted: FileEdit) -> FileEdit:
        buffer = self._buffer
        buffer.listeners.append(self._notice)
        try:
            while self._landed is None:
                await self._send(wanted)
        finally:
            buffer.listeners.remove(self._notice)
        edit = self._landed
        if edit.before and edit.after and edit.before.reads_as(buffer.untyped):
            buffer.untyped = edit.after
        return edit

    async def _send(self, wanted: FileEdit) -> None:
        buffer, current = self._buffer, self._buffer.document
        target = wanted.before and wanted.after and rebase(wanted.before, wanted.after, current)
        if target is None:
            raise ConflictError(self._name)
        if target.reads_as(current):
            # It arrived together with typing, in one report; or there was nothing to do.
            self._landed = self._sent[-1] if self._sent else FileEdit(buffer.path, current, current)
            return
        if buffer.closed or self.abandoned:
            raise FileError(f"The user closed {self._name} during the edit. Read it again.")
        self._sent.append(wanted if current is wanted.before else FileEdit(buffer.path, current, target))
        self._changed.clear()
        claimed = await self._editor.apply(buffer, text_edits(current, target))
        try:
            async with asyncio.timeout(_REPORT_SECONDS if claimed else _REFUSAL_SECONDS):
                await self._changed.wait()
        except TimeoutError:
            raise FileError(f"The editor did not apply the edit to {self._name}. It may be read-only.") from None

    def _notice(self) -> None:
        # A copy, so that the text that is joined to compare it is not kept for each step of a long report.
        document = Document(self._buffer.document.lines)
        matching = (edit for edit in self._sent if edit.after and document.reads_as(edit.after))
        self._landed = self._landed or next(matching, None)
        self._changed.set()
