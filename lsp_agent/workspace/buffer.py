"""A file that is open in the editor, and what we can ask of that editor."""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from lsp_agent.system.files import Signature
from lsp_agent.text.document import SURROGATE, Document, TextEdit
from lsp_agent.text.merge import rebase

State = Literal["unsaved", "unsaved_and_written", "written", "diverged", "deleted"]
"""How an open file stands to the disk. An editor asks before it saves over a file that was written behind it."""

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


@dataclass(eq=False)
class Buffer:
    uri: str
    """As the editor spells it."""
    path: Path
    language: str
    version: int
    document: Document
    disk: Document = field(default_factory=Document)
    """The file, when it and the buffer last agreed."""
    saved: Document = field(default_factory=Document)
    """The buffer at that time. It differs from `disk` where the editor normalised or decoded the file."""
    untyped: Document = field(default_factory=Document)
    """`saved`, with the edits that the agent made before the user typed."""
    earlier: Sequence[Document] = ()
    """As it was at the last few saves, the latest first, and then as it was opened or reloaded."""
    latest: tuple[Signature | None, Document | None] | None = None
    """The file's signature when it was last looked at, and its text then if that differed from `disk`."""
    written_by_us: bool = False
    """We wrote the file, so the editor takes it for modified on both sides."""
    listeners: list[Callable[[], None]] = field(default_factory=list)
    """Called for each text that the buffer passes through, and when it closes."""
    closed: bool = False

    @property
    def unsaved(self) -> bool:
        return not self.document.reads_as(self.saved)

    @property
    def holds_typing(self) -> bool:
        return self.unsaved and not self.document.reads_as(self.untyped)

    def shows(self, disk: Document) -> bool:
        """Whether this is what the editor would show for that file."""
        if SURROGATE.search(disk.text):
            # The editor decoded the file in an encoding of its own choice, so only ASCII can be compared.
            ours, theirs = (Document(_NOT_ASCII.sub("?", text.text)) for text in (self.document, disk))
            return ours.reads_as(theirs)
        return self.document.reads_as(disk)

    def as_file(self, document: Document) -> Document:
        """A text of this buffer with the file's own BOM, endings and encoding, which the editor does not show."""
        return rebase(self.saved, document, self.disk) or document

    def agree_with(self, disk: Document) -> None:
        self.disk, self.saved, self.untyped = disk, self.document, self.document
        self.latest = None


class Editor(Protocol):
    async def display(self, path: Path) -> bool:
        """Whether it has opened the file for the user, itself or in another program."""

    async def refresh(self, paths: Collection[Path], editing: Collection[Path] = ()) -> None:
        """These files are about to be used, so an editor that does not report its buffers is asked for them."""

    def apply(self, buffer: Buffer, edits: list[TextEdit]) -> Awaitable[bool]:
        """Send edits for the buffer's present version, at once. The answer is a claim, not proof."""

    async def save(self, buffer: Buffer) -> bool:
        """False if the editor cannot be asked to save, or declines."""

    def advise(self, state: State, paths: Sequence[Path]) -> str:
        """What the user should do about open files, in this editor's words."""
