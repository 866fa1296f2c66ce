"""The agent's changes that the user has neither accepted nor rejected. They are in the files already."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_agent.text.diff import Hunk, diff_lines
from lsp_agent.text.document import Document
from lsp_agent.text.tracking import Mark, Tracked
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.files import DiskEvent, FileError, Listener, Step, Workspace
from lsp_agent.workspace.journal import Author
from lsp_agent.workspace.writer import Writer

# Nobody reads more, and a formatter's run must not hold every file in memory twice. Undo still covers the rest.
MAX_FILES = 500
_LINES_QUOTED = 12


class Label(NamedTuple):
    id: str
    author: Author


class Pending(NamedTuple):
    """A hunk, where it is now."""

    path: Path
    mark: Mark[Label]


@dataclass
class _File:
    tracked: Tracked[Label]
    existed: bool
    exists: bool
    mode: int | None


class Review(Listener):
    def __init__(self, workspace: Workspace, writer: Writer, *, enabled: bool) -> None:
        self._workspace, self._writer, self._enabled = workspace, writer, enabled
        self._files: dict[Path, _File] = {}
        self._ids = itertools.count(1)
        self._rejected: defaultdict[str, list[str]] = defaultdict(list)
        self.listeners: list[Callable[[Path, bool], None]] = []
        """Told of a file, and whether its hunks have changed or may only have moved."""
        workspace.listeners.append(self)

    def record(self, edits: Iterable[FileEdit], author: Author) -> None:
        for edit in edits if self._enabled else ():
            is_text = not any(text and text.is_binary for text in (edit.before, edit.after))
            has_room = edit.path in self._files or edit.path in self._workspace.buffers or len(self._files) < MAX_FILES
            if is_text and has_room and edit.path.is_relative_to(self._workspace.root):
                self._record(edit, author)

    def hunks(self, path: Path | None = None, *, turn: str | None = None) -> list[Pending]:
        return [
            Pending(each, mark)
            for each in (sorted(self._files) if path is None else [path])
            if each in self._files
            for mark in self._placed(each, self._read(each))
            if turn in (None, mark.label.author.turn)
        ]

    def state(self, path: Path) -> Literal["changed", "created", "deleted"]:
        file = self._files.get(path)
        return "changed" if file is None or file.existed == file.exists else "created" if file.exists else "deleted"

    def original(self, path: Path) -> Document:
        return self._base(path, self._read(path))[0] or Document()

    def describe(self, hunk: Pending) -> str:
        """For the model."""
        path, mark = hunk
        added = self._workspace.read_or_empty(path).plain_lines[mark.start : mark.end]
        sides = () if self._workspace.withholds(path) else (("-", mark.removed.plain_lines), ("+", added))
        lines = [f"{self._workspace.name(path)}:{mark.start + 1}"]
        for sign, side in sides:
            lines += (f"{sign}{line[:200]}" for line in side[:_LINES_QUOTED])
            lines += [f"{sign}...and {len(side) - _LINES_QUOTED} more lines"] if side[_LINES_QUOTED:] else []
        return "\n".join(lines)

    def accept(self, hunks: Sequence[Pending]) -> None:
        labels = {hunk.mark.label for hunk in hunks}
        for path in dict.fromkeys(hunk.path for hunk in hunks):
            file = self._files[path]
            kept = [mark for mark in file.tracked.marks if mark.label not in labels]
            self._keep(path, replace(file, tracked=replace(file.tracked, marks=kept), existed=True))

    async def reject(self, hunks: Sequence[Pending]) -> list[Pending]:
        """Returns those that were taken back. The others hold the user's typing."""
        groups: defaultdict[tuple[Path, Author], set[Label]] = defaultdict(set)
        for path, mark in hunks:
            groups[path, mark.label.author].add(mark.label)
        return [hunk for (path, author), labels in groups.items() for hunk in await self._reject(path, author, labels)]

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
        hunks = [hunk for hunk in self.hunks(path) if hunk.mark.label in labels and not hunk.mark.touched]
        if not hunks:
            return []
        file, current, marks = self._files[path], self._read(path), [hunk.mark for hunk in hunks]
        if (text := file.tracked.without(marks, current or Document())) is None:
            return []
        described = list(map(self.describe, hunks))
        after = text if text.text or file.existed else None
        await self._writer.apply(Change((FileEdit(path, current, after, file.mode),)), author)
        if self._files.get(path) is file:
            self._keep(path, replace(file, tracked=file.tracked.reverted(marks)))
        self._rejected[author.session] += described
        return hunks

    def _record(self, edit: FileEdit, author: Author) -> None:
        """Hunks are always against what the user last agreed to, so an edit of an edit is one hunk."""
        base, earlier = self._base(edit.path, edit.before)
        old, new = base or Document(), edit.after or Document()
        labels: defaultdict[tuple[str, str], list[Label]] = defaultdict(list)
        for mark in reversed(earlier):
            labels[mark.removed.text, "".join((edit.before or Document()).lines[mark.start : mark.end])].append(
                mark.label
            )
        marks = []
        only_existence = [Hunk(0, 0, 0, 0)] if (base is None) != (edit.after is None) else []
        for hunk in diff_lines(old.lines, new.lines) or only_existence:
            removed = Document(old.lines[hunk.start : hunk.end])
            same = labels[removed.text, "".join(new.lines[hunk.new_start : hunk.new_end])]
            label = same.pop() if same else Label(str(next(self._ids)), author)
            marks.append(Mark(label, hunk.new_start, hunk.new_end, removed))
        text = edit.after or Document(bom=old.bom)
        self._keep(edit.path, _File(Tracked(text, marks), base is not None, edit.after is not None, edit.mode))

    def _base(self, path: Path, current: Document | None) -> tuple[Document | None, list[Mark[Label]]]:
        """The text without the hunks that can be taken back, and those hunks."""
        marks = [mark for mark in self._placed(path, current) if not mark.touched] if path in self._files else []
        text = self._files[path].tracked.without(marks, current or Document()) if marks else None
        if text is None:
            return current, []
        return text if text.text or self._files[path].existed else None, marks

    def _placed(self, path: Path, current: Document | None) -> list[Mark[Label]]:
        """An editor that is sent to a deleted file opens an empty buffer for it."""
        file, text = self._files[path], current or Document()
        as_left = current is not None if file.exists else text.reads_as(Document())
        return file.tracked.placed(text) if as_left else []

    def _read(self, path: Path) -> Document | None:
        try:
            return self._workspace.read(path)
        except FileError:
            return None

    def _keep(self, path: Path, file: _File) -> None:
        self._files[path] = file
        if not file.tracked.marks:
            del self._files[path]
        for listener in self.listeners:
            listener(path, True)
