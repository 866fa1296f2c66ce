"""`/diff`: what a session or a turn changed, from the journal."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.host import Host, Reply
from lsp_agent.text.document import Document
from lsp_agent.text.markdown import fenced
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.journal import Author

_FENCED_DIFF = re.compile(r"(`{3,})diff\n(.*?)\n\1(?:\n|\Z)(.*)", re.DOTALL)


async def diff(host: Host, agent: Agent, argument: str) -> Reply:
    undo, session = host.services.undo, agent.session
    authors = undo.journal.authors(session.id, undoing=False)
    if argument:
        chosen = Author(session.id, undo.named(session, argument))
        authors = [author for author in authors if author == chosen]
    entries = sorted(chain.from_iterable(map(undo.journal.entries, authors)), key=lambda entry: entry.number)
    text = Change(_joined(edit for entry in entries for edit in entry.edits)).diff(undo.workspace.name)
    lost = dict.fromkeys(f"Not shown: {reason}" for entry in entries for reason in entry.lost)
    nothing = f"No change of {f'turn {argument}' if argument else 'this session'} stands."
    return Reply("\n".join([fenced(text, "diff"), *lost] if text else lost) or nothing)


def split_reply(reply: str) -> tuple[str, str]:
    """A command's answer is plain text, which may start with a diff. Returns the diff and the rest."""
    match = _FENCED_DIFF.fullmatch(reply)
    return (match[2], match[3]) if match else ("", reply)


def _joined(edits: Iterable[FileEdit]) -> tuple[FileEdit, ...]:
    """Successive edits of a file become one, unless someone else's came between them and would pass for ours."""
    runs: dict[Path, list[FileEdit]] = {}
    for edit in edits:
        run = runs.setdefault(edit.path, [])
        if run and _same(run[-1].after, edit.before):
            run[-1] = replace(run[-1], after=edit.after)
        else:
            run.append(edit)
    return tuple(edit for path in sorted(runs) for edit in runs[path] if not _same(edit.before, edit.after))


def _same(one: Document | None, other: Document | None) -> bool:
    return (one and one.encode()) == (other and other.encode())
