"""Where settings are kept, and how such a file is read."""

import json
import os
import stat
import tomllib
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import Any

from lsp_agent.config.settings import SettingsError
from lsp_agent.system.paths import canonical, settings_folder

MAX_SETTINGS_BYTES = 1 << 20

PROJECT_SETTINGS = Path(".lsp-agent", "config.toml")
PROJECT_JSON = (
    Path(".claude", "settings.json"),
    Path(".claude", "settings.local.json"),
    Path(".codex", "hooks.json"),
    Path(".lsp-agent", "hooks.json"),
)
"""These hold hooks and permissions. Weakest first."""
AGENT_FOLDERS = (".opencode/agent", ".opencode/agents", ".claude/agents", ".lsp-agent/agents")
"""Weakest first."""
MCP_SERVERS = Path(".mcp.json")
EDITOR_SETTINGS = tuple(
    map(
        Path,
        (
            *(".dir-locals.el", ".dir-locals-2.el", ".helix/languages.toml", ".neoconf.json"),
            *(".vim/coc-settings.json", ".vscode/settings.json", ".zed/settings.json"),
        ),
    )
)
"""An editor may pass on what these say as if it were the user's own setting."""


def users_json() -> tuple[Path, ...]:
    home = Path.home()
    return home / ".claude" / "settings.json", home / ".codex" / "hooks.json", settings_folder() / "hooks.json"


def opencodes_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")


def project_folders(root: Path) -> dict[Path, Path]:
    """The working folder and those above it, to the top of its repository. Each has the folder that counts as inside.

    The home folder is no project, even as a repository, and nor is one that everybody writes in, such as /tmp.
    """
    home = canonical(Path.home())
    above = takewhile(lambda each: not (home.is_relative_to(each) or _is_shared(each)), root.parents)
    folders = [root, *above]
    for index, top in enumerate(folders):
        if os.path.exists(top / ".git"):
            return dict.fromkeys(folders[: index + 1], top)
    return {folder: folder for folder in folders}


def is_markdown_in(path: Path, folders: Iterable[str]) -> bool:
    return path.suffix == ".md" and any(f"/{folder}/" in path.as_posix() for folder in folders)


def _is_shared(folder: Path) -> bool:
    return os.path.isdir(folder) and bool(folder.stat().st_mode & stat.S_ISVTX)


def read_settings(path: Path) -> bytes:
    """Empty if there is no such file."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(MAX_SETTINGS_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from error


def parse_settings(path: Path, data: bytes) -> dict[str, Any]:
    if len(data) > MAX_SETTINGS_BYTES:
        raise SettingsError(f"{path}: a settings file can be at most 1 MB.")
    try:
        text = data.decode("utf-8-sig")
        values = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text.rstrip() or "{}")
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path}: not UTF-8. Save it as UTF-8.") from error
    except json.JSONDecodeError as error:
        raise SettingsError(f"{path}: {error}. JSON has no comments, and no comma after a last item.") from error
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: {error}") from error
    if not isinstance(values, dict):
        raise SettingsError(f"{path}: it must hold a JSON object.")
    return values
