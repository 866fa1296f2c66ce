"""Diagnostics tied to the text that they were found in, and what is new between two sets. Pure."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.wire import Json
from lsp_agent.text.diff import Hunk, diff_lines
from lsp_agent.text.document import Document, Encoding, Position, displayable
from lsp_agent.text.phrases import one_line

ERROR, WARNING = 1, 2
# TypeScript makes a suggestion, under another code, only for a program's first few errors.
_UNSTABLE = re.compile(r"\b(lines?) \d+|:\d+:\d+| Did you mean .*")

# How ty and Pyright, TypeScript and gopls quote the value of a constant.
_VALUE = re.compile(
    r"""(Literal\[b?|[Tt]ype '|readonly \w+: |constant )(["'])((?:\\.|(?!\2)[^\\\n])+)(\2|$)(?!, ["']| \|)"""
)


@dataclass(frozen=True, eq=False)
class Diagnostic:
    path: Path
    document: Document
    position: Position
    is_error: bool
    source: str
    code: str
    message: str
    """The first paragraph, on one line."""

    @property
    def source_line(self) -> str:
        return displayable(self.document.line(self.position.line)).strip()

    def describe(self, name: str) -> str:
        severity = "error" if self.is_error else "warning"
        origin = f"{self.source} {self.code}".strip()
        return f"{name}:{self.position.line + 1}:{self.position.column + 1}: {severity}: {self.message} [{origin}]"

    def describe_to_model(self, name: str) -> str:
        return without_foreign_values(self.describe(name), self.document.plain)


Found = dict[Path, list[Diagnostic]]


def by_file(diagnostics: Iterable[Diagnostic]) -> Found:
    found: Found = {}
    for diagnostic in diagnostics:
        found.setdefault(diagnostic.path, []).append(diagnostic)
    return found


def only_errors(found: Found) -> Found:
    return {path: [item for item in items if item.is_error] for path, items in found.items()}


def without_foreign_values(messages: str, known: str) -> str:
    """A checker quotes a constant wherever it is defined, even in a file that the model may not read."""
    return _VALUE.sub(lambda found: found[0] if found[3] in known else f'{found[1]}"..."', messages)


def severity_of(item: Json) -> int:
    return int(item.get("severity") or ERROR)


def read_diagnostic(item: Json, path: Path, document: Document, server: str, encoding: Encoding) -> Diagnostic:
    message = item["message"]["value"] if isinstance(item["message"], dict) else item["message"]
    summary = displayable(one_line(message.partition("\n\n")[0]))
    position = document.from_lsp(item["range"]["start"], encoding)
    return Diagnostic(
        path, document, position, severity_of(item) == ERROR, server, str(item.get("code") or ""), summary
    )


def in_reading_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Where two servers fault the same spot, as ty and ruff do an undefined name, the first is kept."""
    first_to_fault: dict[Hashable, str] = {}
    unique = []
    for item in diagnostics:
        spots = [(item.path, item.position, item.is_error), (item.path, item.position.line, item.code or item.message)]
        if all(first_to_fault.setdefault(spot, item.source) == item.source for spot in spots):
            unique.append(item)
    return sorted(unique, key=lambda diagnostic: (diagnostic.path, diagnostic.position))


class Comparison(NamedTuple):
    new: list[Diagnostic]
    kept: list[Diagnostic]
    gone: list[Diagnostic]


def compare(before: Found, after: Found) -> Comparison:
    """An error is the same one if it is on the same line, wherever edits have moved that line.

    Each old error accounts for one present error, so a second copy of an old message is new.
    """
    result = Comparison([], [], [])
    for path in before.keys() | after.keys():
        old, now = before.get(path, []), after.get(path, [])
        if old is now:
            result.kept.extend(old)
            continue
        hunks = diff_lines(old[0].document.plain_lines, now[0].document.plain_lines) if old and now else []
        undone = [Hunk(hunk.new_start, hunk.new_end, hunk.start, hunk.end) for hunk in hunks]
        for collected, found in zip(result, _pair(old, now, _locator(hunks), _locator(undone)), strict=True):
            collected.extend(found)
    # Code that was moved, within a file or to another, takes its errors along.
    moved = _pair(result.gone, result.new, lambda old: old.source_line, lambda now: now.source_line)
    return Comparison(moved.new, result.kept + moved.kept, moved.gone)


def _pair(
    old: Sequence[Diagnostic],
    now: Sequence[Diagnostic],
    old_place: Callable[[Diagnostic], Hashable],
    new_place: Callable[[Diagnostic], Hashable],
) -> Comparison:
    waiting: defaultdict[Hashable, list[Diagnostic]] = defaultdict(list)
    for diagnostic in old:
        waiting[_identity(diagnostic), old_place(diagnostic)].append(diagnostic)
    result = Comparison([], [], [])
    for diagnostic in now:
        twins = waiting.get((_identity(diagnostic), new_place(diagnostic)))
        (result.kept if twins and twins.pop() else result.new).append(diagnostic)
    result.gone.extend(diagnostic for twins in waiting.values() for diagnostic in twins)
    return result


def _identity(diagnostic: Diagnostic) -> Hashable:
    return diagnostic.source, _stable_part(diagnostic.message)


@lru_cache(maxsize=4096)
def _stable_part(message: str) -> str:
    """Where there are thousands of errors, most say the same."""
    return _UNSTABLE.sub("", message)


def _locator(hunks: Sequence[Hunk]) -> Callable[[Diagnostic], Hashable]:
    """Names a line so that both sides of a diff agree: by the hunk that holds it, or its distance past one."""
    starts = [hunk.start for hunk in hunks]

    def locate(diagnostic: Diagnostic) -> Hashable:
        line = diagnostic.position.line
        passed = bisect_right(starts, line)
        end = hunks[passed - 1].end if passed else 0
        return passed, None if line < end else line - end

    return locate
