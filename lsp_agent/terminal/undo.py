"""`lsp-agent undo`."""

import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lsp_agent.agent.session import NoSuchSessionError, Session
from lsp_agent.runtime.undoing import open_undo
from lsp_agent.system.database import open_database
from lsp_agent.terminal.output import say, warn


async def run_undo(root: Path, turn: str | None, session_id: str | None, *, action: str) -> int:
    """Exits with 1 if something could not be restored."""
    with contextlib.closing(open_database()) as database, open_undo(database, root) as undo:
        for report in await undo.writer.recover():
            warn(f"lsp-agent: {report}")
        load = partial(Session.load, database, root)
        # A turn's number, and the conversation, are those of the latest session, as with --continue.
        latest = session_id or turn or action in ("list", "rewind") or (action == "redo" and _was_rewound(load))
        session = load(session_id if latest else undo.last_session(undone=action == "redo"))
        if action == "list":
            say("\n".join([f"Session {session.id}", *undo.listing(session)]))
            return 0
        outcome = await (
            undo.redo(session, turn) if action == "redo" else undo.undo(session, turn, rewind=action == "rewind")
        )
    say(outcome.text)
    return 1 if outcome.left else 0


def _was_rewound(load: Callable[[None], Session]) -> bool:
    try:
        return load(None).rewinding is not None
    except NoSuchSessionError:
        return False
