"""Read files as the user sees them: an open buffer if there is one, else the disk."""

import os
import stat
from collections.abc import Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Protocol

from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.files import signature_of
from lsp_agent.system.paths import canonical
from lsp_agent.text.document import Document, Encoding, LspRange, TextEdit, same_text
from lsp_agent.workspace.buffer import Buffer

MAX_FILE_BYTES = 32 << 20
# Each step holds a version of the text. Past this many in one report, servers are sent the whole text.
_MAX_STEPS = 64

Step = tuple[Document, TextEdit]
"""An edit, with the text that its positions refer to."""


class FileError(ExplainedError):
    """A file cannot be read or written. The message names the file and the cause."""


class FileTooLargeError(FileError):
    pass


class DiskEvent(IntEnum):
    """Numbered as in LSP."""

    CREATED = 1
    CHANGED = 2
    DELETED = 3


class Listener:
    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        """A buffer was opened, edited or closed. With no steps, anything may have changed."""

    def buffer_saved(self, path: Path) -> None:
        """The editor has written a buffer."""

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        """A file was written, by us, the editor or anything else."""


class Withholding(Protocol):
    def __call__(self, file: Path | str, approved: Path | None = None) -> bool:
        """Whether a file's text stays out of what the model is shown. `approved` is what a call was allowed to read."""


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = canonical(root)
        self._inside = os.path.normcase(os.path.join(self.root, ""))
        self.buffers: dict[Path, Buffer] = {}
        self.listeners: list[Listener] = []
        # A file can be open twice, through a link. The buffer that was last typed in speaks for it.
        self.by_uri: dict[str, Buffer] = {}
        self.withholds: Withholding = lambda file, approved=None: False

    def resolve(self, name: str) -> Path:
        if "\0" in name:
            raise FileError(f"{name!r} is not a file name.")
        return canonical(self.root / os.path.expanduser(name))

    def name(self, path: Path) -> str:
        """How a file is named to the model and the user."""
        # By its text, which for thousands of files is ten times as fast as `relative_to`.
        if os.path.normcase(f"{path}{os.sep}").startswith(self._inside):
            return str(path)[len(self._inside) :].replace(os.sep, "/") or "."
        return str(path)

    def read(self, path: Path, *, binary: bool = False) -> Document | None:
        """None if there is no such file."""
        buffer = self.buffers.get(path)
        return buffer.document if buffer else self.read_disk(path, binary=binary)

    def read_or_empty(self, path: Path) -> Document:
        """For a caller that only quotes the file, and can do without."""
        try:
            return self.read(path) or Document()
        except FileError:
            return Document()

    def read_disk(self, path: Path, *, binary: bool = False) -> Document | None:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                kind = "a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file"
                raise FileError(f"{self.name(path)} is {kind}.")
            if status.st_size > MAX_FILE_BYTES:
                raise FileTooLargeError(f"{self.name(path)} is over the limit of {MAX_FILE_BYTES >> 20} MB.")
            data = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise FileError(f"Cannot read {self.name(path)}: {error.strerror}.") from error
        if (document := Document.decode(data)).is_binary and not binary:
            raise FileError(f"{self.name(path)} is binary or UTF-16, and only UTF-8 text can be used.")
        return document

    def holds(self, path: Path, text: Document | None) -> bool:
        """Whether the file has that text, or is absent for None. An editor may show it with other line endings."""
        try:
            current = self.read(path, binary=True)
        except FileError:
            return False
        return same_text(current, text) or bool(path in self.buffers and current and text and current.reads_as(text))

    def file_of(self, buffer: Buffer) -> Document | None:
        """A file that we cannot read as text is taken to be as the buffer last agreed with it."""
        try:
            return self.read_disk(buffer.path)
        except FileError:
            return buffer.disk

    def is_behind_disk(self, buffer: Buffer) -> bool:
        """Whether the file has changed since the buffer last agreed with it."""
        return (self.file_of(buffer) or Document()).text != buffer.disk.text

    def reconcile(self, buffer: Buffer) -> None:
        """Notice that a buffer and its file have come to agree. An editor reports a reload as it does typing."""
        stamp = signature_of(buffer.path)
        if buffer.latest is None or buffer.latest[0] != stamp:
            disk = self.file_of(buffer)
            buffer.latest = stamp, None if same_text(disk, buffer.disk) else disk
        if (disk := buffer.latest[1]) and buffer.shows(disk):
            buffer.agree_with(disk)
            buffer.written_by_us = False

    def open(self, uri: str, path: Path, language: str, version: int, text: str) -> None:
        self.close(uri)
        buffer = self.by_uri[uri] = Buffer(uri, path, language, version, Document(text))
        self._start_from_disk(buffer)
        if path not in self.buffers or not self.buffers[path].unsaved:
            self._show(path, buffer)

    def edit(self, uri: str, version: int, changes: Sequence[tuple[LspRange | None, str]], encoding: Encoding) -> None:
        if (buffer := self.by_uri.get(uri)) is None:
            return
        buffer.version = version
        steps: list[Step] = []
        for span, text in changes:
            if span is None:
                buffer.document = Document(text)
            else:
                edit = buffer.document.edit_from_lsp(span, text, encoding)
                steps += [(buffer.document, edit)] if len(changes) <= _MAX_STEPS else []
                buffer.document = buffer.document.apply(edit)
            self.reconcile(buffer)
            for listener in buffer.listeners:
                listener()
        incremental = len(steps) == len(changes) and self.buffers.get(buffer.path) is buffer
        self._show(buffer.path, buffer, steps if incremental else ())

    def saved(self, uri: str) -> None:
        if buffer := self.by_uri.get(uri):
            self._start_from_disk(buffer)
            self.announce({buffer.path: DiskEvent.CHANGED})
            for listener in self.listeners:
                listener.buffer_saved(buffer.path)

    def _start_from_disk(self, buffer: Buffer) -> None:
        """The texts are compared even after a save, as the user may have typed between it and the news of it."""
        buffer.disk = buffer.document
        disk = self.file_of(buffer) or Document()
        buffer.agree_with(disk)
        if not buffer.shows(disk):
            buffer.saved = buffer.untyped = disk
        buffer.written_by_us = False

    def close(self, uri: str) -> None:
        if (buffer := self.by_uri.pop(uri, None)) is None:
            return
        buffer.closed = True
        for listener in buffer.listeners:
            listener()
        if self.buffers.get(buffer.path) is buffer:
            twin = next((other for other in self.by_uri.values() if other.path == buffer.path), None)
            self._show(buffer.path, twin)

    def hide(self, path: Path) -> None:
        """The file was deleted, so its buffer no longer speaks for it, until the user types there."""
        if buffer := self.buffers.get(path):
            buffer.disk = buffer.saved = buffer.untyped = Document()
            self._show(path, None)

    def announce(self, events: Mapping[Path, DiskEvent], but: Listener | None = None) -> None:
        for buffer in self.by_uri.values():
            if buffer.path in events and buffer.path not in self.buffers and buffer.path.is_file():
                self.reconcile(buffer)  # A deleted file is back, and its buffer speaks for it again if they agree.
                if not buffer.unsaved:
                    self._show(buffer.path, buffer)
        for listener in self.listeners if events else ():
            if listener is not but:
                listener.disk_changed(events)

    def _show(self, path: Path, buffer: Buffer | None, steps: Sequence[Step] = ()) -> None:
        if buffer:
            self.buffers[path] = buffer
        else:
            del self.buffers[path]
        for listener in self.listeners:
            listener.buffer_changed(path, steps)
