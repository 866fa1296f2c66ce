"""The MCP servers that Claude Code, Codex and opencode know, put into the format of `.mcp.json`."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lsp_agent.config.files import codexs_folder, opencodes_folder, parse_settings, table
from lsp_agent.config.settings import SettingsError

Values = dict[str, Any]

_OAUTH_FIELDS = {
    "client_id": "clientId",
    "client_secret": "clientSecret",
    "callback_port": "callbackPort",
    "scope": "scopes",
}


class Foreign(NamedTuple):
    name: str
    entry: Values
    folder: str | None = None
    """The one project that it is for."""


def foreign_servers() -> tuple[list[tuple[Path, Foreign]], list[str]]:
    """Each with its file; and what could not be read."""
    claudes = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
    opencodes = (opencodes_folder() / name for name in ("opencode.jsonc", "opencode.json"))
    servers, faults = [], []
    for path in filter(os.path.isfile, (claudes, codexs_folder() / "config.toml", *opencodes)):
        try:
            # Claude Code keeps its history there too, so it is over the limit for settings.
            data = path.read_bytes()
            values = json.loads(data) if path == claudes else parse_settings(path, data)
            servers += [(path, server) for server in servers_in(path, values)]
        except SettingsError as error:
            faults.append(str(error))
        except (OSError, ValueError) as error:
            faults.append(f"{path} cannot be read: {error}")
    return servers, faults


def servers_in(path: Path, values: Values) -> list[Foreign]:
    read = {"config": _codex, "opencode": _opencode}.get(path.stem, _claude)
    try:
        return list(read(values))
    except (ValueError, TypeError, AttributeError) as error:
        raise SettingsError(f"{path} cannot be read: {error}") from None


def _claude(values: Values) -> Iterator[Foreign]:
    for folder, scope in ((None, values), *table(values, "projects").items()):
        yield from (Foreign(name, dict(entry), folder) for name, entry in table(scope, "mcpServers").items())


def _codex(values: Values) -> Iterator[Foreign]:
    for name, server in table(values, "mcp_servers").items():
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


def _opencode(values: Values) -> Iterator[Foreign]:
    """Since version 2 the servers lie one level down, and the fields of `oauth` are in snake case."""
    servers = json.loads(re.sub(r"\{env:(\w+)\}", r"${\1:-}", json.dumps(table(values, "mcp"))))
    for name, server in (table(servers, "servers") or servers).items():
        command, *args = server.get("command") or [None]
        oauth = table(server, "oauth")
        entry = {
            "command": command,
            "args": args,
            "env": server.get("environment"),
            **{key: server.get(key) for key in ("cwd", "url", "headers")},
            "oauth": _given({ours: oauth.get(theirs) or oauth.get(ours) for theirs, ours in _OAUTH_FIELDS.items()}),
            "disabled": server.get("disabled") is True or server.get("enabled") is False,
        }
        if command or "url" in server:
            yield Foreign(name, _given(entry))


def _given(values: Values) -> Values:
    return {name: value for name, value in values.items() if value}
