"""`lsp-agent undo`."""

from functools import partial
from pathlib import Path

from lsp_agent.agent.session import NoSuchSessionError
from lsp_agent.config.layers import load_configuration
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.terminal.output import say
from lsp_agent.terminal.without_editor import without_editor


async def run_undo(root: Path, turn: str | None, session_id: str | None, *, action: str) -> int:
    """Exits with 1 if something could not be restored."""
    async with without_editor(root, partial(load_configuration, root)) as sessions:
        undo = sessions.services.undo
        # A turn's number, and the conversation, are those of the latest session, as with --continue.
        latest = session_id or turn or action in ("list", "rewind")
        if latest or (action == "redo" and _was_rewound(sessions)):
            session = sessions.agent(session_id).session
        else:
            session = sessions.last_to_change(undone=action == "redo").session
        if action == "list":
            say("\n".join([f"Session {session.id}", *undo.listing(session)]))
            return 0
        outcome = await (
            undo.redo(session, turn) if action == "redo" else undo.undo(session, turn, rewind=action == "rewind")
        )
    say(outcome.text)
    return 1 if outcome.left else 0


def _was_rewound(sessions: Sessions) -> bool:
    try:
        return sessions.agent(None).session.rewinding is not None
    except NoSuchSessionError:
        return False
