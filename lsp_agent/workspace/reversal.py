"""Work out the change that takes back earlier ones and keeps all that was done since.

Where a later edit overlaps one of theirs, both stay. So does any hunk that holds the only copy of text which the
overlap keeps from going back to its place, as when a block was moved.
"""

from collections.abc import Sequence, Set
from typing import NamedTuple

from lsp_agent.system.paths import canonical
from lsp_agent.text.diff import unified
from lsp_agent.text.document import Document, same_text
from lsp_agent.text.merge import rebase_partly
from lsp_agent.text.phrases import first_lines
from lsp_agent.workspace.change import Change, FileEdit, histories
from lsp_agent.workspace.files import FileError, Workspace
from lsp_agent.workspace.journal import Entry

_LINES_SHOWN = 40


class Reversal(NamedTuple):
    change: Change
    left: list[str]
    """What is not reversed, and why."""


class _Step(NamedTuple):
    text: Document | None
    left: str | None = None
    displaced: Set[str] = frozenset()
    """The lines that could not be put back."""


def reversal(workspace: Workspace, entries: Sequence[Entry]) -> Reversal:
    by_file = histories(edit for entry in entries for edit in entry.edits)
    # Lines that cannot go back must stay where they are, which may in turn keep others from going back.
    displaced: set[str] = set()
    while True:
        outcomes = [_reverse_file(workspace, history, displaced) for history in by_file.values()]
        more = {line for _, steps in outcomes for step in steps for line in step.displaced} - displaced
        if not more:
            break
        displaced |= more
    left = [step.left for _, steps in outcomes for step in steps if step.left]
    change = Change(tuple(edit for edit, _ in outcomes if edit), reverses=tuple(entry.number for entry in entries))
    return Reversal(change, list(dict.fromkeys([*left, *(line for entry in entries for line in entry.lost)])))


def _reverse_file(
    workspace: Workspace, history: list[FileEdit], displaced: Set[str]
) -> tuple[FileEdit | None, list[_Step]]:
    path, name = history[0].path, workspace.name(history[0].path)
    try:
        if canonical(path) != path:
            raise FileError(f"{name} now leads through a link.")
        if not path.exists() and any(parent.is_file() for parent in path.parents):
            raise FileError(f"{name} would be inside a file.")
        current = text = workspace.read(path, binary=True)
    except FileError as error:
        return None, [_Step(None, str(error), _telling(_lines(history[0].before)))]
    steps = []
    for edit in reversed(history):
        steps.append(_reverse_edit(edit, text, name, displaced))
        text = steps[-1].text
    buffer = workspace.buffers.get(path)
    if buffer and not text and (buffer.holds_typing or workspace.is_behind_disk(buffer)):
        return None, [*steps, _Step(current, f"{name} is not deleted, as the editor and the disk differ on it")]
    unchanged = same_text(text, current) or bool(buffer and text and current and text.reads_as(current))
    return None if unchanged else FileEdit(path, current, text, history[0].mode), steps


def _reverse_edit(edit: FileEdit, current: Document | None, name: str, displaced: Set[str]) -> _Step:
    before, after = edit.before, edit.after
    if same_text(current, before):
        return _Step(current)
    if before and after and current and not any(text.is_binary for text in (before, after, current)):
        text, hunks = rebase_partly(after, before, current, keeping=displaced)
        if not hunks:
            return _Step(text)
        lines = [*unified(after.plain_lines, before.plain_lines, hunks, context=0)]
        diff = "\n".join(f"    {line}" for line in first_lines(lines, _LINES_SHOWN))
        wanted = {line for hunk in hunks for line in before.plain_lines[hunk.new_start : hunk.new_end]}
        return _Step(text, f"{name}: later edits overlap this:\n{diff}", _telling(wanted) - _lines(text))
    as_left = same_text(current, after) or bool(current and after and not current.is_binary and current.reads_as(after))
    if as_left and displaced.isdisjoint(_lines(current) - _lines(before)):
        return _Step(before)
    since = "deleted" if current is None else "created again" if after is None else "changed"
    why = "it holds text that could not go back to where it came from" if as_left else f"it has been {since} since"
    return _Step(current, f"{name}: {why}", _telling(_lines(before)) - _lines(current) if current else frozenset())


def _lines(document: Document | None) -> set[str]:
    return set(document.plain_lines) if document and not document.is_binary else set()


def _telling(lines: Set[str]) -> set[str]:
    """A line of brackets is the same everywhere, and says nothing of where text has gone."""
    return {line for line in lines if any(map(str.isalnum, line))}
