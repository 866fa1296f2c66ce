"""The MCP servers that the user and the project name, in the format of `.mcp.json`."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from lsp_agent.config.files import (
    MCP_SERVERS,
    PROJECT_JSON,
    parse_settings,
    project_folders,
    read_settings,
    table,
    users_json,
)
from lsp_agent.config.layers import Configuration
from lsp_agent.config.settings import SettingsError
from lsp_agent.config.trust import ProjectFiles
from lsp_agent.system.paths import canonical, settings_folder

_VARIABLE = r"\$\{(\w+)(?::-([^}]*))?\}"

Milliseconds = Annotated[float, Meta(gt=0)]


class OAuthClient(Struct, frozen=True, rename="camel"):
    """For a server that does not let clients register themselves."""

    client_id: str = ""
    client_secret: str = ""
    callback_port: Annotated[int, Meta(ge=0, le=65535)] = 0
    scopes: str = ""


class Entry(Struct, frozen=True, rename="camel"):
    """Other programs read the same file, so unknown fields are let be."""

    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    command: str = ""
    args: list[str | int | float] = []
    env: dict[str, str | int | float | bool] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    oauth: OAuthClient = OAuthClient()
    timeout: Milliseconds = 300_000
    startup_timeout: Milliseconds = 60_000
    disabled: bool = False
    enabled_tools: list[str] | None = None
    disabled_tools: list[str] = []

    def __post_init__(self) -> None:
        if not (self.command if self.is_local else self.url):
            raise ValueError("it needs a `command`, or a `url` for the types http and sse")

    @property
    def is_local(self) -> bool:
        return self.type == "stdio" or (self.type is None and bool(self.command))

    def offers(self, tool: str) -> bool:
        return tool not in self.disabled_tools and (self.enabled_tools is None or tool in self.enabled_tools)

    def expanded(self, value_of: Callable[[str, str | None], str]) -> Entry:
        """`value_of` takes the name and the default of a `${NAME:-default}`."""

        def expand(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: expand(part) for name, part in value.items()}
            if isinstance(value, list):
                return list(map(expand, value))
            if isinstance(value, str):
                return re.sub(_VARIABLE, lambda match: value_of(match[1], match[2]), value)
            return value

        return msgspec.convert(expand(msgspec.to_builtins(self)), Entry)


class Declared(Struct, frozen=True):
    name: str
    entry: Entry
    source: Path | str
    trusted: bool
    """Whether the project is, and so whether the server may run in its folder."""

    @property
    def prefix(self) -> str:
        """Of the names of its tools and prompts."""
        return f"mcp__{self.name}__"


class Declarations(Struct):
    servers: dict[str, Declared] = {}
    faults: list[str] = []
    waiting: dict[str, Path] = {}
    """The project's servers with their files, until it is trusted."""

    @property
    def enabled(self) -> list[Declared]:
        return [server for server in self.servers.values() if not server.entry.disabled]


def users_servers_file() -> Path:
    return settings_folder() / "mcp.json"


def plain_name(name: str) -> str:
    """As it stands in `mcp__SERVER__TOOL`."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def declared_servers(configuration: Configuration) -> Declarations:
    """The project's server outranks the user's of the same name, and the user's for this project outranks both."""
    project, own, found = configuration.project, users_servers_file(), Declarations()
    users: dict[str, Any] = {}
    with _noting_faults(found):
        users = _checked(own, parse_settings(own, read_settings(own)))
    _add(found, own, table(users, "mcpServers"), trusted=configuration.trusted)
    for name in project.server_tables:
        with _noting_faults(found):
            entries = _projects_entries(project, name)
            if configuration.trusted:
                _add(found, project.root / name, entries, trusted=True)
            else:
                found.waiting |= dict.fromkeys(entries, name)
    here = next((values for name, values in table(users, "projects").items() if _is_folder(name, project.root)), None)
    _add(found, own, table(here, "mcpServers"), trusted=configuration.trusted)
    return found


@contextlib.contextmanager
def _noting_faults(found: Declarations) -> Iterator[None]:
    try:
        yield
    except SettingsError as error:
        found.faults.append(str(error))


def _checked(path: Path, values: dict[str, Any]) -> dict[str, Any]:
    if values and not (isinstance(values.get("mcpServers"), dict) or table(values, "projects")):
        raise SettingsError(f'{path}: servers go in an object named "mcpServers".')
    return values


def _projects_entries(project: ProjectFiles, name: Path) -> dict[str, Any]:
    if not (values := project.values(name)):
        return {}
    if name.name != MCP_SERVERS.name:
        from lsp_agent.extensions.mcp_imports import servers_in

        return {server.name: server.entry for server in servers_in(project.root / name, values)}
    entries, unwanted = table(_checked(project.root / name, values), "mcpServers"), set(_turned_down(project))
    return {server: entry for server, entry in entries.items() if server not in unwanted}


def _turned_down(project: ProjectFiles) -> Iterator[str]:
    """The project's servers that the user has said no to in Claude Code."""
    projects = (folder / name for folder in project_folders(project.root) for name in PROJECT_JSON)
    for path in (*users_json(), *projects):
        names = parse_settings(path, read_settings(path)).get("disabledMcpjsonServers")
        yield from map(str, names if isinstance(names, list) else ())


def _is_folder(name: str, folder: Path) -> bool:
    return "\0" not in name and Path(name).is_absolute() and canonical(name) == folder


def add_editors_servers(found: Declarations, configuration: Configuration, entries: Mapping[str, Any]) -> None:
    """An editor does not say which it took from the project's settings, so any that may be from there needs trust."""
    files = {name: configuration.project.editor_file(name) for name in entries if not configuration.trusted}
    found.faults += (
        f"The server {name!r} may come from {file}, so it waits for /trust." for name, file in files.items() if file
    )
    usable = {name: entry for name, entry in entries.items() if not files.get(name)}
    _add(found, "the editor", usable, trusted=configuration.trusted)


def _add(found: Declarations, source: Path | str, entries: Mapping[str, Any], *, trusted: bool) -> None:
    """One faulty entry does not keep the others from working."""
    spelled: dict[str, str] = {}
    for name, values in entries.items():
        plain = plain_name(name)
        try:
            if spelled.setdefault(plain, name) != name:
                raise ValueError(f"its tools would have the same names as those of {spelled[plain]!r}")
            found.servers.pop(plain, None)
            given = {key: v for key, v in values.items() if v is not None} if isinstance(values, dict) else values
            found.servers[plain] = Declared(plain, msgspec.convert(given, Entry, strict=False), source, trusted)
        except (msgspec.ValidationError, ValueError) as error:
            found.faults.append(f"{source}: the server {name!r} is left out: {error}.")
