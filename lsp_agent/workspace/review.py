"""The agent's changes that the user has neither accepted nor rejected. They are in the files already."""

import asyncio
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_agent.system.aside import aside_if_many, paced
from lsp_agent.system.files import Signature, signature_of
from lsp_agent.text.document import Document
from lsp_agent.text.phrases import first_lines
from lsp_agent.text.tracking import Mark, Tracked
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.files import DiskEvent, FileError, Listener, Step, Workspace
from lsp_agent.workspace.journal import Author
from lsp_agent.workspace.writer import Writer

# Nobody reads more, and a formatter's run must not hold every file in memory twice. Undo still covers the rest.
MAX_FILES = 500
_LINES_QUOTED = 12
_VERSIONS_KEPT = 8


class Label(NamedTuple):
    id: str
    author: Author


class Pending(NamedTuple):
    """A hunk, where it is now."""

    path: Path
    mark: Mark[Label]


class Rejection(NamedTuple):
    rejected: list[Pending]
    failures: dict[Path, str]
    """Why a file could not be written. Any other hunk that is left holds the user's typing."""


class _Version(NamedTuple):
    """A file as an edit left it."""

    tracked: Tracked[Label]
    exists: bool

    def holds_for(self, current: Document | None) -> bool:
        """An editor that is sent to a deleted file opens an empty buffer for it."""
        return current is not None if self.exists else current is None or current.reads_as(Document())


@dataclass
class _File:
    versions: list[_Version]
    """The last is the one that the text is compared with. An undo can bring back one of the others."""
    existed: bool
    """Before the changes that are still to be reviewed."""
    mode: int | None
    seen: tuple[Document | Signature | None, list[Mark[Label]]] | None = None
    """The buffer's text or the file's status when it was last looked at, and where the marks were."""

    def now(self, current: Document | None) -> Tracked[Label]:
        """The marks in that text. If it is one of the earlier versions, that becomes the last."""
        text = current or Document(bom=self.versions[-1].tracked.text.bom)
        alike = (
            each for each in reversed(self.versions) if each.holds_for(current) and text.reads_as(each.tracked.text)
        )
        version = next(alike, self.versions[-1])
        self.versions = [*(each for each in self.versions if each is not version), version]
        return version.tracked.following(text) if version.holds_for(current) else Tracked(text, [])


class Review(Listener):
    def __init__(self, workspace: Workspace, writer: Writer, *, enabled: bool) -> None:
        self._workspace, self._writer, self._enabled = workspace, writer, enabled
        self._files: dict[Path, _File] = {}
        self._moved_from: dict[Path, Path] = {}
        self._ids = itertools.count(1)
        self._rejecting = asyncio.Lock()
        self._rejected: defaultdict[str, list[str]] = defaultdict(list)
        self.listeners: list[Callable[[Path, bool], None]] = []
        """Each is given a file, and True if its hunks have changed or False if they may only have moved."""
        workspace.listeners.append(self)

    async def record(self, edits: Iterable[FileEdit], author: Author) -> None:
        edits = list(edits) if self._enabled else []
        if len(self._files) + len(edits) > MAX_FILES:
            self._files = {path: file for path, file in self._files.items() if self._marks(path)}
        async for edit in paced(edits):
            is_text = not any(text and text.is_binary for text in (edit.before, edit.after))
            has_room = edit.path in self._files or edit.path in self._workspace.buffers or len(self._files) < MAX_FILES
            if is_text and has_room and edit.path.is_relative_to(self._workspace.root):
                await self._record(edit, author)
        self._moved_from |= _moves([edit for edit in edits if edit.path in self._files])

    def hunks(self, path: Path | None = None, *, turn: str | None = None) -> list[Pending]:
        return [
            Pending(each, mark)
            for each in (sorted(self._files) if path is None else [path])
            if each in self._files
            for mark in self._marks(each)
            if turn in (None, mark.label.author.turn)
        ]

    def state(self, path: Path) -> Literal["changed", "created", "deleted"]:
        file = self._files.get(path)
        if file is None or file.existed == file.versions[-1].exists:
            return "changed"
        return "deleted" if file.existed else "created"

    def original(self, path: Path) -> Document:
        current = self._read(path)
        return _without_hunks(self._files[path].now(current)) if path in self._files else current or Document()

    def describe(self, hunks: Sequence[Pending]) -> list[str]:
        """For the model."""
        texts = {path: self._workspace.read_or_empty(path) for path in _paths(hunks)}
        return [self._describe(hunk, texts[hunk.path]) for hunk in hunks]

    def accept(self, hunks: Sequence[Pending]) -> None:
        labels = {hunk.mark.label for hunk in hunks}
        for path in _paths(hunks):
            file = self._files[path]
            tracked, exists = file.versions[-1]
            self._keep(path, _File([_Version(tracked.without(labels), exists)], existed=True, mode=file.mode))

    async def reject(self, hunks: Sequence[Pending]) -> Rejection:
        groups: defaultdict[tuple[Path, Author], set[Label]] = defaultdict(set)
        for path, mark in hunks:
            groups[path, mark.label.author].add(mark.label)
        outcome = Rejection([], {})
        async with self._rejecting:
            async for (path, author), labels in paced(groups.items()):
                try:
                    outcome.rejected.extend(await self._reject(path, author, labels))
                except FileError as error:
                    outcome.failures[path] = str(error)
        return outcome

    def take_rejections(self, session: str) -> list[str]:
        return self._rejected.pop(session, [])

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        for listener in self.listeners if path in self._files else ():
            listener(path, False)

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        for path in events.keys() & self._files.keys():
            self.buffer_changed(path, ())

    async def _reject(self, path: Path, author: Author, labels: set[Label]) -> list[Pending]:
        """It is journalled as the turn's own change, so that undoing the turn afterwards finds nothing amiss."""
        if (file := self._files.get(path)) is None:
            return []
        now = file.now(current := self._read(path))
        if not (hunks := [Pending(path, mark) for mark in now.marks if mark.label in labels and not mark.touched]):
            return []
        labels, (tracked, _) = {hunk.mark.label for hunk in hunks}, file.versions[-1]
        text, described = now.reverted(labels).text, self.describe(hunks)
        after = text if text.text or file.existed else None
        await self._writer.apply(Change((FileEdit(path, current, after, file.mode),)), author)
        if self._files.get(path) is file:
            self._keep(path, _File([_Version(tracked.reverted(labels), after is not None)], file.existed, file.mode))
        self._rejected[author.session] += described
        # Taking back only the new half of a move would leave the text in neither place.
        if after is None and (source := self._moved_from.pop(path, None)) and self.state(source) == "deleted":
            for _, mark in self.hunks(source):
                hunks += await self._reject(source, mark.label.author, {mark.label})
        return hunks

    async def _record(self, edit: FileEdit, author: Author) -> None:
        def new_label() -> Label:
            return Label(str(next(self._ids)), author)

        while True:
            file = self._files.get(edit.path)
            # A copy, since looking at a file reorders its versions.
            edited = await aside_if_many(edit.length, _edited, file and replace(file), edit, new_label)
            if self._files.get(edit.path) is file:  # Otherwise the user gave a verdict meanwhile.
                return self._keep(edit.path, edited)

    def _describe(self, hunk: Pending, text: Document) -> str:
        path, mark = hunk
        added = text.plain_lines[mark.start : mark.end]
        sides = () if self._workspace.withholds(path) else (("-", mark.removed.plain_lines), ("+", added))
        lines = [f"{self._workspace.name(path)}:{mark.start + 1}"]
        for sign, side in sides:
            lines += (f"{sign}{line[:200]}" for line in first_lines(side, _LINES_QUOTED))
        return "\n".join(lines)

    def _marks(self, path: Path) -> list[Mark[Label]]:
        """Menus and diagnostics ask far more often than a file changes."""
        file, buffer = self._files[path], self._workspace.buffers.get(path)
        stamp = buffer.document if buffer else signature_of(path)
        if file.seen is None or file.seen[0] != stamp:
            file.seen = stamp, list(file.now(self._read(path)).marks)
        return file.seen[1]

    def _read(self, path: Path) -> Document | None:
        try:
            return self._workspace.read(path)
        except FileError:
            return None

    def _keep(self, path: Path, file: _File) -> None:
        self._files[path] = file
        if not any(version.tracked.marks for version in file.versions):
            del self._files[path]
        for listener in self.listeners:
            listener(path, True)


def _edited(file: _File | None, edit: FileEdit, new_label: Callable[[], Label]) -> _File:
    """Hunks are always against what the user last agreed to, so an edit of an edit is one hunk."""
    exists = edit.after is not None
    before = file.now(edit.before) if file else Tracked[Label](edit.before or Document(), [])
    if file and before.marks:
        earlier = [*file.versions[1 - _VERSIONS_KEPT : -1], _Version(before, edit.before is not None)]
        existed = file.existed or bool(_without_hunks(before).text)
    else:
        earlier, existed = [], edit.before is not None
    after = before.edited(edit.after or Document(bom=before.text.bom), new_label)
    if not after.marks and existed != exists:
        after = Tracked(after.text, [Mark(new_label(), 0, 0, Document())])
    return _File([*earlier, _Version(after, exists)], existed, edit.mode or (file.mode if file else None))


def _paths(hunks: Iterable[Pending]) -> list[Path]:
    return list(dict.fromkeys(hunk.path for hunk in hunks))


def _moves(edits: Sequence[FileEdit]) -> dict[Path, Path]:
    """Each new file that has at least half of its lines from one that was deleted, with that one."""
    sources = {line: edit.path for edit in edits if edit.before and not edit.after for line in edit.before.lines}
    moves = {}
    for edit in edits if sources else ():
        lines = [line for line in edit.after.lines if line.strip()] if edit.after and not edit.before else []
        for source, shared in Counter(sources[line] for line in lines if line in sources).most_common(1):
            if 2 * shared >= len(lines):
                moves[edit.path] = source
    return moves


def _without_hunks(tracked: Tracked[Label]) -> Document:
    """Those that hold typing cannot be taken back."""
    return tracked.reverted({mark.label for mark in tracked.marks if not mark.touched}).text
