"""`lsp-agent setup mcp`: offer to copy other agents' MCP servers into the user's `mcp.json`."""

import json
from typing import Any

from lsp_agent.config.files import parse_settings, read_settings, table
from lsp_agent.extensions.mcp import users_servers_file
from lsp_agent.extensions.mcp_imports import Foreign, foreign_servers
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.files import write_file
from lsp_agent.system.paths import canonical
from lsp_agent.terminal.answers import agrees
from lsp_agent.terminal.output import say, section, warn
from lsp_agent.text.tables import Row


async def run_setup_mcp(*, yes: bool) -> int:
    if not offer_to_import(yes=yes):
        say("Claude Code, Codex and opencode have no MCP server that lsp-agent lacks.")
    return 0


def offer_to_import(*, yes: bool = False) -> bool:
    """Whether there was anything to offer. A server that the user has already is never replaced."""
    servers, faults = foreign_servers()
    for fault in faults:
        warn(fault)
    if not servers:
        return False
    path = canonical(users_servers_file())
    document = parse_settings(path, read_settings(path))
    rows: list[Row] = []
    for source, server in servers:
        if server.name not in (known := _servers_in(document, server)):
            known[server.name] = server.entry
            rows.append(
                (server.name, _summary(server), f"from {source}" + f", for {server.folder}" * bool(server.folder))
            )
    if not rows:
        return False
    section("Other agents have these MCP servers:", rows)
    if not yes and not agrees("Import them?"):
        say("None was imported. `lsp-agent setup mcp` offers it again.")
        return True
    # An entry may hold a token.
    if path.exists():
        path.chmod(path.stat().st_mode & 0o700)
    write_file(path, f"{json.dumps(document, indent=2)}\n".encode(), 0o600)
    say(f"They are now in {path}. For one that needs a login, send /mcp login NAME.")
    return True


def _servers_in(document: dict[str, Any], server: Foreign) -> dict[str, Any]:
    for name in (*(("projects", server.folder) if server.folder else ()), "mcpServers"):
        if not isinstance(document.setdefault(name, {}), dict):
            raise ExplainedError(f"{users_servers_file()}: {name!r} must be an object. Nothing was imported.")
        document = table(document, name)
    return document


def _summary(server: Foreign) -> str:
    entry = server.entry
    return str(entry["url"]).partition("?")[0] if "url" in entry else str(entry.get("command"))
