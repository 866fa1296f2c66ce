"""The chat as a file in the editor. The user writes at the top, and the rest is ours to rewrite.

A line that the user types further down is not lost: it counts as part of their message, and is moved there.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from lsp_agent.commands.host import CommandError
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.plain.authorship import Authorship, Lines
from lsp_agent.system.files import write_file
from lsp_agent.text.document import Document, Position
from lsp_agent.workspace.buffer import Buffer
from lsp_agent.workspace.buffer_edit import ConflictError, edit_buffer
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import FileError, Listener, Step

_TITLE = "# Your message"
_DIVIDER = "# Conversation, latest first"
_FIRST_LINE = 2
# VS Code takes about 20 edits a second, and in Helix each is a step to undo.
_BATCH_SECONDS = 0.1


class ChatBuffer(Listener):
    def __init__(self, editor: EditorLink, conversation: Callable[[], str]) -> None:
        self._editor, self._conversation, self._path = editor, conversation, editor.chat_file
        self._authorship = Authorship(self._path.with_suffix(".json"))
        self._known: Buffer | None = None
        self._revisions: list[Callable[[str], str]] = []
        """What is still to be done to the message."""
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

    @contextlib.contextmanager
    def sending(self, text: str) -> Iterator[None]:
        """The text leaves the box at once, as sending can wait on a question. It comes back if that fails."""
        self._revise(lambda draft: draft.replace(text, "", 1).lstrip("\n"))
        try:
            yield
        except BaseException:
            self._revise(lambda draft: f"{text}\n{draft}" if draft else text)
            raise

    def refresh(self) -> None:
        self._stale = True
        if self.buffer and (self._following is None or self._following.done()):
            self._following = asyncio.create_task(self._follow())

    async def show(self, addition: str = "", *, take_focus: bool = True) -> None:
        """The cursor is put at the end of the message."""
        self._revisions.append(lambda draft: _joined(draft, addition))
        if self.buffer:
            while not await self._write():
                pass
            document = self.buffer.document if self.buffer else Document()
        else:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            document = self._page(self._draft(self._editor.chats.read_or_empty(self._path)))
            write_file(self._path, document.encode())
            self._authorship.saved(_halves(document)[1])
            self._revisions.clear()
        line = _FIRST_LINE + (draft := self._draft(document)).count("\n")
        end = Position(line, len(draft.rpartition("\n")[2]))
        uri = self.buffer.uri if self.buffer else self._path.as_uri()
        selection = document.lsp_range(end, end, self._editor.encoding)
        if not await self._editor.show_document(uri, take_focus=take_focus, selection=selection):
            raise CommandError(f"This editor cannot be asked to open the chat. Open {self._path} yourself.")

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        if self.buffer and self.buffer is not self._known:
            self._known = self.buffer
            self.refresh()
        if self.buffer:
            self._authorship.saw(_halves(self.buffer.document)[1])

    def buffer_saved(self, path: Path) -> None:
        if self.buffer:
            self._authorship.saved(_halves(self.buffer.disk)[1])

    def close(self) -> None:
        self._editor.chats.listeners.remove(self)
        if self._following:
            self._following.cancel()

    def _revise(self, revision: Callable[[str], str]) -> None:
        self._revisions.append(revision)
        self.refresh()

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

    async def _write(self) -> bool:
        """False if the user's typing came between."""
        async with self._writing:
            if buffer := self.buffer:
                done, page = self._revisions.copy(), self._page(self._draft(buffer.document))

                def landed() -> None:
                    del self._revisions[: len(done)]
                    done.clear()

                # At once, or a revision would be made again to what the user types next.
                def watch() -> None:
                    return landed() if buffer.document.reads_as(page) else None

                buffer.listeners.append(watch)
                try:
                    await edit_buffer(self._editor, buffer, FileEdit(buffer.path, buffer.document, page), "the chat")
                except ConflictError:
                    return False
                finally:
                    buffer.listeners.remove(watch)
                landed()
        return True

    def _page(self, draft: str) -> Document:
        below = ("", *Document(self._conversation()).plain_lines)
        self._authorship.wrote(below)
        return Document("\n".join([_TITLE, "", draft, "", _DIVIDER, *below, ""]))

    def _draft(self, document: Document) -> str:
        above, below = _halves(document)
        draft = "\n".join(above).removeprefix(_TITLE).removeprefix("\n").removeprefix("\n").removesuffix("\n")
        for run in self._authorship.typed_in(below):
            typed = "\n".join(line for line in run if line not in (_TITLE, _DIVIDER)).strip("\n")
            draft = "\n".join(filter(str.strip, [draft, typed]))
        for revision in self._revisions:
            draft = revision(draft)
        return draft


def _halves(document: Document) -> tuple[Lines, Lines]:
    """Without the divider, the user's lines have to be told from ours all the way up."""
    lines = tuple(document.plain_lines)
    if _DIVIDER not in lines:
        return (), lines
    return lines[: lines.index(_DIVIDER)], lines[lines.index(_DIVIDER) + 1 :]


def _joined(draft: str, addition: str) -> str:
    """A command counts only at the start, and a mention only after a space."""
    if addition.startswith("/"):
        return addition + draft
    return draft + " " * bool(addition and draft[-1:].strip()) + addition
