"""The MCP servers that Claude Code, Codex and opencode know, put into the format of `.mcp.json`."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lsp_agent.extensions.mcp import table

Values = dict[str, Any]


class Foreign(NamedTuple):
    name: str
    entry: Values
    folder: str | None = None
    """The one project that it is for."""


def foreign_servers() -> tuple[list[tuple[Path, Foreign]], list[str]]:
    """Each with its file; and what could not be read."""
    servers, faults = [], []
    for path, read in _files():
        try:
            if path.is_file():
                servers += [(path, server) for server in read(path.read_text("utf-8-sig"))]
        except (OSError, ValueError, TypeError, AttributeError) as error:
            faults.append(f"{path} cannot be read: {error}")
    return servers, faults


def _files() -> list[tuple[Path, Callable[[str], Iterator[Foreign]]]]:
    def folder(variable: str, default: str) -> Path:
        return Path(os.environ.get(variable) or Path.home() / default)

    opencode = folder("XDG_CONFIG_HOME", ".config") / "opencode"
    return [
        (folder("CLAUDE_CONFIG_DIR", "") / ".claude.json", _claude),
        (folder("CODEX_HOME", ".codex") / "config.toml", _codex),
        (opencode / "opencode.jsonc", _opencode),
        (opencode / "opencode.json", _opencode),
    ]


def _claude(text: str) -> Iterator[Foreign]:
    values = json.loads(text)
    for folder, scope in ((None, values), *table(values, "projects").items()):
        yield from (Foreign(name, dict(entry), folder) for name, entry in table(scope, "mcpServers").items())


def _codex(text: str) -> Iterator[Foreign]:
    for name, server in table(tomllib.loads(text), "mcp_servers").items():
        headers = {header: f"${{{variable}:-}}" for header, variable in table(server, "env_http_headers").items()}
        if variable := server.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        entry = {
            "type": "http" if "url" in server else None,
            **{key: server.get(key) for key in ("command", "args", "env", "cwd", "url")},
            "headers": table(server, "http_headers") | headers,
            "oauth": _given({"clientId": table(server, "oauth").get("client_id")}),
            "timeout": server.get("tool_timeout_sec", 0) * 1000,
            "startupTimeout": server.get("startup_timeout_sec", 0) * 1000,
            "disabled": server.get("enabled") is False,
            "disabledTools": server.get("disabled_tools"),
        }
        only = {"enabledTools": server["enabled_tools"]} if "enabled_tools" in server else {}
        yield Foreign(name, _given(entry) | only)


def _opencode(text: str) -> Iterator[Foreign]:
    """Its files may have comments and trailing commas, and since version 2 the servers lie one level down."""
    import json5

    servers = table(json5.loads(re.sub(r"\{env:(\w+)\}", r"${\1:-}", text)), "mcp")
    for name, server in (table(servers, "servers") or servers).items():
        command, *args = server.get("command") or [None]
        oauth = table(server, "oauth")
        entry = {
            "command": command,
            "args": args,
            "env": server.get("environment"),
            **{key: server.get(key) for key in ("cwd", "url", "headers")},
            "oauth": _given(
                {key: oauth.get(key) for key in ("clientId", "clientSecret")} | {"scopes": oauth.get("scope")}
            ),
            "disabled": server.get("disabled") is True or server.get("enabled") is False,
        }
        if command or "url" in server:
            yield Foreign(name, _given(entry))


def _given(values: Values) -> Values:
    return {name: value for name, value in values.items() if value}
