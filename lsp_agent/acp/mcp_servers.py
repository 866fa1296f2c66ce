"""The MCP servers that a client passes, as entries of an `.mcp.json`."""

from collections.abc import Sequence
from typing import Any

from acp import schema

Server = schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer


def as_entries(servers: Sequence[Server] | None) -> dict[str, Any]:
    """Those that would run over the client's own connection are left out, as we do not offer that."""
    entries: dict[str, Any] = {}
    for server in servers or ():
        if isinstance(server, schema.McpServerStdio):
            variables = {variable.name: variable.value for variable in server.env}
            entries[server.name] = {"command": server.command, "args": server.args, "env": variables}
        elif not isinstance(server, schema.AcpMcpServer):
            headers = {header.name: header.value for header in server.headers}
            entries[server.name] = {"type": server.type, "url": server.url, "headers": headers}
    return entries
