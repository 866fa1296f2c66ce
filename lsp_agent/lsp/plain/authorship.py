"""Tell the lines that the user typed into the conversation from those that we wrote there.

What we wrote is recorded in a file, since the editor keeps the chat open, or saved, through a restart of the server.
Any doubt goes to the user: a line of ours in their message is a nuisance, but one of theirs overwritten is lost.
"""

import contextlib
from collections import deque
from pathlib import Path

import msgspec

from lsp_agent.system.files import write_file
from lsp_agent.text.diff import diff_lines

Lines = tuple[str, ...]


class Authorship:
    def __init__(self, record: Path) -> None:
        self._record = record
        self._saved: Lines = ()
        """Our part of what the chat's file holds."""
        self._recent: deque[Lines] = deque(maxlen=4)
        """The conversations that were last sent or seen."""
        with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
            self._saved, *recent = msgspec.json.decode(record.read_bytes(), type=list[Lines])
            self._recent += recent
        self._written = set(map(hash, (self._saved, *self._recent)))
        """Every conversation that we have written, since the user's undo can bring any of them back."""

    def wrote(self, conversation: Lines) -> None:
        self._written.add(hash(conversation))
        self.saw(conversation)

    def saw(self, lines: Lines) -> None:
        if hash(lines) in self._written and (not self._recent or self._recent[-1] != lines):
            self._recent.append(lines)
            self._store()

    def saved(self, lines: Lines) -> None:
        self._saved = self._likest(lines)
        self._store()

    def typed_in(self, lines: Lines) -> list[Lines]:
        """Each run of lines that is not ours."""
        return [] if hash(lines) in self._written else _added(self._likest(lines), lines)

    def _likest(self, lines: Lines) -> Lines:
        return min((*reversed(self._recent), self._saved), key=lambda ours: sum(map(len, _added(ours, lines))))

    def _store(self) -> None:
        """The editor has the last conversation, or the one before if that edit is still on its way."""
        with contextlib.suppress(OSError):
            write_file(self._record, msgspec.json.encode([self._saved, *list(self._recent)[-2:]]), 0o600)


def _added(ours: Lines, lines: Lines) -> list[Lines]:
    # Where both ends of the conversation are gone it was wiped, and any likeness to it is chance.
    is_wiped = {*ours[1:2], *ours[-1:]}.isdisjoint(lines)
    return [lines] if is_wiped else [lines[hunk.new_start : hunk.new_end] for hunk in diff_lines(ours, lines)]
