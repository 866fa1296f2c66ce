"""`/diff`: what a session or a turn changed, from the journal."""

import re
from collections.abc import Iterable
from itertools import chain

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.host import Host, Reply
from lsp_agent.text.document import same_text
from lsp_agent.text.markdown import fenced
from lsp_agent.workspace.change import Change, FileEdit, histories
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
    by_file = histories(edits)
    return tuple(edit for path in sorted(by_file) for edit in by_file[path] if not same_text(edit.before, edit.after))
