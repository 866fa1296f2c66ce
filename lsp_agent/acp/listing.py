"""The stored sessions, of one folder or of all, a page at a time."""

import contextlib
from datetime import UTC, datetime

from acp import RequestError, schema

from lsp_agent.acp.prompts import file_of
from lsp_agent.agent.archive import Archive, folders_with_sessions
from lsp_agent.system.database import open_database
from lsp_agent.system.paths import canonical

_PAGE = 100


def list_page(cwd: str | None, cursor: str | None) -> schema.ListSessionsResponse:
    if cursor and not (cursor.isdecimal() and len(cursor) < 10):
        raise RequestError.invalid_params({"cursor": cursor})
    start = int(cursor or 0)
    end = start + _PAGE
    with contextlib.closing(open_database()) as database:
        roots = [canonical(cwd)] if cwd else filter(None, map(file_of, folders_with_sessions(database)))
        found = [(stored, root) for root in roots for stored in Archive(database, root).latest(end + 1)]
    found.sort(key=lambda pair: -pair[0].updated)
    return schema.ListSessionsResponse(
        sessions=[
            schema.SessionInfo(
                session_id=stored.id,
                cwd=cwd or str(root),
                title=stored.title,
                updated_at=datetime.fromtimestamp(stored.updated, UTC).isoformat(),
            )
            for stored, root in found[start:end]
        ],
        next_cursor=str(end) if len(found) > end else None,
    )
