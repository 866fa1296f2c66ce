"""Fill in a server's entry, so that it can be started or reached."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from lsp_agent.config.files import MCP_SERVERS
from lsp_agent.extensions.mcp import Declared, Entry
from lsp_agent.models.keys import SECRET_VARIABLES, keep_secret
from lsp_agent.system.paths import canonical, state_folder
from lsp_agent.system.processes import Processes
from lsp_agent.tools.mcp.failures import ServerError

_SECRET_NAME = re.compile("auth(?!or(?!i[sz]))|key|token|secret|password|cookie", re.IGNORECASE)
# These say where a secret is or what it is for. Blanking their values would spoil every file that holds them.
_ABOUT_A_SECRET = re.compile(
    ".*[_-](file|path|dir|host|type|method|name)|(?!.*secret).*[_-](url|uri|endpoint)", re.IGNORECASE
)
_IN_A_URL = re.compile(r"://[^/\s:@]*:([^/\s@]+)@|[?&][\w-]*(?:key|token|secret|password)=([^&#\s]+)", re.IGNORECASE)


class Launch(NamedTuple):
    name: str
    entry: Entry
    """With its variables expanded."""
    root: Path
    folder: Path
    """Where a local server runs."""
    processes: Processes
    trusted: bool

    @property
    def variables(self) -> dict[str, str]:
        given = {name: value if isinstance(value, str) else json.dumps(value) for name, value in self.entry.env.items()}
        return {"CLAUDE_PROJECT_DIR": str(self.root), **given}


async def prepare(server: Declared, root: Path, processes: Processes) -> Launch:
    """Variables come from the environment that children get, which holds no provider's key."""
    if isinstance(server.source, Path) and server.source.name == MCP_SERVERS.name:
        root = canonical(server.source.parent)  # It may lie above the working folder, and its paths start from there.
    environment = {**await processes.environment(), "CLAUDE_PROJECT_DIR": str(root)}

    def value_of(name: str, default: str | None) -> str:
        value = environment.get(name) if default is None else environment.get(name) or default
        if value is None and name in SECRET_VARIABLES:
            raise ServerError(f"${{{name}}} is a provider's key, which no server gets. Give it a variable of its own.")
        if value is None:
            raise ServerError(f"{server.source} uses ${{{name}}}, which is not set.")
        return _guarded(name, value)

    try:
        entry = server.entry.expanded(value_of)
    except ValueError as error:
        raise ServerError(f"Once its variables are expanded, {error}.") from None
    for name, value in {**entry.env, **entry.headers, "secret": entry.oauth.client_secret}.items():
        _guarded(name, str(value))
    # `npx`, `uv run` and `python -m` all prefer code from the folder that they run in.
    folder = root if server.trusted else state_folder() / "mcp" / "empty"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Launch(server.name, entry, root, folder / os.path.expanduser(entry.cwd), processes, server.trusted)


def _guarded(name: str, value: str) -> str:
    """Of `Bearer TOKEN`, the token is kept out of text."""
    is_secret = _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.fullmatch(name)
    # One base64 key in 64 starts with a slash.
    if is_secret and value.strip() and not (os.path.isabs(value) and os.path.exists(value)):
        keep_secret(value.split()[-1])
    for password, parameter in _IN_A_URL.findall(value):
        keep_secret(password or parameter)
    return value
