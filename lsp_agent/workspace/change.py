"""A change: one atomic set of file edits."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from lsp_agent.text.diff import Hunk, diff_lines, unified
from lsp_agent.text.document import Document, same_text


@dataclass(frozen=True)
class FileEdit:
    path: Path
    before: Document | None
    """None for a file that does not exist yet."""
    after: Document | None
    """None to delete the file."""
    mode: int | None = None
    """Permission bits for a file that is created, such as by a move."""

    @classmethod
    def decoded(cls, path: Path, before: bytes | None, after: bytes | None, mode: int | None) -> "FileEdit":
        old, new = (None if data is None else Document.decode(data) for data in (before, after))
        return cls(path, old, new, mode)

    @cached_property
    def hunks(self) -> list[Hunk]:
        return diff_lines(_lines(self.before), _lines(self.after))

    @property
    def inverse(self) -> "FileEdit":
        return replace(self, before=self.after, after=self.before)

    @property
    def length(self) -> int:
        """The lines on both sides, which is a measure of how long they take to compare."""
        return sum(side.text.count("\n") for side in (self.before, self.after) if side)

    @property
    def added_lines(self) -> list[str]:
        return [line for hunk in self.hunks for line in _lines(self.after)[hunk.new_start : hunk.new_end]]

    @property
    def added(self) -> int:
        return sum(hunk.new_end - hunk.new_start for hunk in self.hunks)

    @property
    def removed(self) -> int:
        return sum(hunk.end - hunk.start for hunk in self.hunks)

    def summary(self, name: str) -> str:
        if not self.after:
            return f"Deleted {name}."
        if not self.before:
            return f"Created {name} (+{self.added})."
        where = f" from line {self.hunks[0].new_start + 1}" if self.hunks else ""
        return f"Updated {name} (+{self.added} -{self.removed}){where}."

    def diff(self, name: str) -> Iterator[str]:
        yield f"--- {f'a/{name}' if self.before else '/dev/null'}"
        yield f"+++ {f'b/{name}' if self.after else '/dev/null'}"
        yield from unified(_lines(self.before), _lines(self.after), self.hunks)


class Change(Struct, frozen=True):
    edits: tuple[FileEdit, ...]
    remark: str = ""
    """For the model, once the change has been made."""
    reverses: tuple[int, ...] = ()
    """The journal's entries that it takes back."""

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(edit.path for edit in self.edits)

    @property
    def length(self) -> int:
        return sum(edit.length for edit in self.edits)

    def diff(self, name: Callable[[Path], str], room: float = math.inf) -> str:
        """The whole lines that fit in so many characters, and then dots."""
        shown = []
        for line in (line for edit in self.edits for line in edit.diff(name(edit.path))):
            if (room := room - len(line) - 1) < 0:
                shown.append("...")
                break
            shown.append(line)
        return "\n".join(shown)


def histories(edits: Iterable[FileEdit]) -> dict[Path, list[FileEdit]]:
    """Each file's edits. Successive ones become one, unless someone else's came between them."""
    found: dict[Path, list[FileEdit]] = {}
    for edit in edits:
        history = found.setdefault(edit.path, [])
        if history and same_text(history[-1].after, edit.before):
            history[-1] = replace(history[-1], after=edit.after)
        else:
            history.append(edit)
    return found


def _lines(document: Document | None) -> list[str]:
    return document.plain_lines if document and not document.is_binary else []
