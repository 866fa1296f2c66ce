"""`lsp-agent sessions`."""

import contextlib
import json
from argparse import Namespace
from pathlib import Path

from lsp_agent.agent.archive import Archive, Stored
from lsp_agent.agent.export import as_json, as_markdown
from lsp_agent.agent.session import Session
from lsp_agent.system.database import open_database
from lsp_agent.terminal.output import say, warn


async def run_sessions(root: Path, options: Namespace) -> int:
    """Exits with 1 if a search finds nothing."""
    with contextlib.closing(open_database()) as database:
        archive = Archive(database, root)
        match options.action:
            case None | "list":
                _list(archive.latest(options.limit), f"{root} has no sessions.", as_data=options.json)
            case "search":
                found = await archive.search(" ".join(options.words), options.limit)
                _list(found, "No session has that.", as_data=options.json)
                return 0 if found else 1
            case "export":
                say((as_json if options.json else as_markdown)(Session.load(database, root, options.id)))
            case "fork":
                say(archive.fork(Session.load(database, root, options.id)))
            case "rename":
                archive.rename(Session.load(database, root, options.id), " ".join(options.title))
            case "delete":
                for session in [Session.load(database, root, each) for each in dict.fromkeys(options.ids)]:
                    title = session.title
                    archive.delete(session)
                    say(f"Deleted {session.id} {title}")
    return 0


def _list(sessions: list[Stored], if_none: str, *, as_data: bool) -> None:
    if as_data:
        say(json.dumps([each._asdict() for each in sessions]))
    elif sessions:
        say("\n".join(map(str, sessions)))
    else:
        warn(if_none)
