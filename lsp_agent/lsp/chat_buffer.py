"""The chat as a file in the editor. The user writes at the top, and the rest is ours to rewrite.

A line that the user types further down is not lost: it counts as part of their message, and is moved there.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from lsp_agent.commands.host import CommandError
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.system.files import write_file
from lsp_agent.system.wire import RpcError, dig
from lsp_agent.text.document import Document, Position
from lsp_agent.workspace.buffer import Buffer
from lsp_agent.workspace.buffer_edit import ConflictError, edit_buffer
from lsp_agent.workspace.files import FileError, Listener, Step

_TITLE = "# Your message"
_DIVIDER = "# Conversation, latest first"
_FIRST_LINE = 2
# VS Code takes about 20 edits a second, and in Helix each is a step to undo.
_BATCH_SECONDS = 0.1


class ChatBuffer(Listener):
    def __init__(self, editor: EditorLink, conversation: Callable[[], str]) -> None:
        self._editor, self._conversation, self._path = editor, conversation, editor.chat_file
        self._ours: set[int] = set()
        """The hash of each line that we have written, since the user's undo can bring any of them back."""
        self._known: Buffer | None = None
        self._sent = ""
        """What is to leave the message box."""
        self._stale = False
        self._writing = asyncio.Lock()
        self._following: asyncio.Task[None] | None = None
        editor.chats.listeners.append(self)
        self.buffer_changed(self._path, ())

    @property
    def buffer(self) -> Buffer | None:
        return self._editor.chats.buffers.get(self._path)

    @property
    def draft(self) -> str:
        return self._draft(self.buffer.document).strip("\n") if self.buffer else ""

    def typed_before(self, position: Position) -> str:
        """The message up to a position, for completion."""
        document = self.buffer.document if self.buffer else Document()
        above = document.plain_lines[: position.line]
        text = "\n".join([*([] if _DIVIDER in above else above), document.line(position.line)[: position.column]])
        return text.removeprefix(_TITLE).lstrip("\n")

    def remove(self, sent: str) -> None:
        self._sent = sent
        self.refresh()

    def refresh(self) -> None:
        self._stale = True
        if self.buffer and (self._following is None or self._following.done()):
            self._following = asyncio.create_task(self._follow())

    async def show(self, addition: str = "", *, take_focus: bool = True) -> None:
        """The cursor is put at the end of the message."""
        if self.buffer:
            while not await self._write(addition):
                pass
            document = self.buffer.document if self.buffer else Document()
        else:
            stored = self._editor.chats.read_or_empty(self._path)
            self._adopt(stored)
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_file(self._path, (document := self._page(self._draft(stored) + addition)).encode())
        line = _FIRST_LINE + (draft := self._draft(document)).count("\n")
        end = Position(line, len(draft.rpartition("\n")[2]))
        uri = self.buffer.uri if self.buffer else self._path.as_uri()
        selection = document.lsp_range(end, end, self._editor.encoding)
        params = {"uri": uri, "takeFocus": take_focus and not self._editor.quirks.splits_without_focus}
        try:
            shown = await self._editor.connection.call("window/showDocument", params | {"selection": selection})
        except RpcError:
            shown = None
        if not dig(shown, "success"):
            raise CommandError(f"This editor cannot be asked to open the chat. Open {self._path} yourself.")

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        if self.buffer and self.buffer is not self._known:
            self._known = self.buffer
            self._adopt(self.buffer.disk)
            self.refresh()

    def close(self) -> None:
        self._editor.chats.listeners.remove(self)
        if self._following:
            self._following.cancel()

    async def _follow(self) -> None:
        """One edit at a time, and a slow editor gets as long a rest as it took."""
        while self._stale:
            self._stale, started = False, time.monotonic()
            try:
                if not await self._write():
                    self._stale = True
            except FileError:
                return
            await asyncio.sleep(max(_BATCH_SECONDS, time.monotonic() - started))

    async def _write(self, addition: str = "") -> bool:
        """False if the user's typing came between."""
        async with self._writing:
            if buffer := self.buffer:
                sent, page = self._sent, self._page(self._draft(buffer.document) + addition)
                try:
                    await edit_buffer(self._editor, buffer, buffer.document, page, "the chat")
                except ConflictError:
                    return False
                self._sent = "" if self._sent is sent else self._sent
        return True

    def _page(self, draft: str) -> Document:
        below = Document(self._conversation()).plain_lines
        self._ours.update(map(hash, below))
        return Document("\n".join([_TITLE, "", draft, "", _DIVIDER, "", *below, ""]))

    def _adopt(self, document: Document) -> None:
        self._ours.update(map(hash, _halves(document)[1]))

    def _draft(self, document: Document) -> str:
        above, below = _halves(document)
        draft = "\n".join(above).removeprefix(_TITLE).removeprefix("\n").removeprefix("\n").removesuffix("\n")
        strays = [line for line in below if line.strip() and hash(line) not in self._ours]
        draft = "\n".join([draft, *strays] if draft else strays)
        return draft.replace(self._sent, "", 1).lstrip("\n") if self._sent else draft


def _halves(document: Document) -> tuple[list[str], list[str]]:
    """If the divider has been deleted, only what we never wrote is the user's."""
    lines = document.plain_lines
    if _DIVIDER not in lines:
        return [], [line for line in lines if line != _TITLE]
    return lines[: lines.index(_DIVIDER)], lines[lines.index(_DIVIDER) + 1 :]
