"""Where settings are kept, and how such files are found and read."""

import contextlib
import hashlib
import json
import os
import re
import stat
import sys
import tomllib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from io import BufferedReader
from itertools import takewhile
from pathlib import Path
from typing import Any

from lsp_agent.config.settings import SettingsError
from lsp_agent.system.paths import canonical, settings_folder

MAX_SETTINGS_BYTES = 1 << 20
MAX_FOLDERS = 2000
"""That are searched under one place."""

PROJECT_SETTINGS = Path(".lsp-agent", "config.toml")
PROJECT_JSON = (
    Path(".claude", "settings.json"),
    Path(".claude", "settings.local.json"),
    Path(".codex", "hooks.json"),
    Path(".lsp-agent", "hooks.json"),
)
"""These hold hooks and permissions. Weakest first."""
AGENT_FOLDERS = (".opencode/agent", ".opencode/agents", ".codex/agents", ".claude/agents", ".lsp-agent/agents")
"""Weakest first."""
OPENCODE_FILES = tuple(Path(folder, f"opencode.{kind}") for folder in ("", ".opencode") for kind in ("json", "jsonc"))
"""Weakest first."""
MCP_SERVERS = Path(".mcp.json")
SERVER_TABLES = {
    **dict.fromkeys(OPENCODE_FILES, "mcp"),
    Path(".codex/config.toml"): "mcp_servers",
    MCP_SERVERS: "mcpServers",
}
"""The project's files that can name MCP servers, each with the table that does. Weakest first."""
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

_NOT_SEARCHED = ("node_modules", "__pycache__")
# A string comes first, so that what is in it is passed over.
_STRING = r"""("(?:[^"\\\n]|\\.)*+"?)"""
_COMMENT = rf"{_STRING}|//.*|/\*(?s:.*?)(?:\*/|\Z)"
_LAST_COMMA = rf"{_STRING}|,(?=\s*+[\]}}])"


def users_json() -> tuple[Path, ...]:
    return claudes_folder() / "settings.json", codexs_folder() / "hooks.json", settings_folder() / "hooks.json"


def claudes_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def codexs_folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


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


def folders_above(root: Path) -> list[tuple[int, Path]]:
    """Those of the project, from the top down, each with how many levels it is above."""
    return [*enumerate(project_folders(root))][:0:-1]


def is_markdown_in(path: Path, folders: Iterable[str]) -> bool:
    return path.suffix == ".md" and any(f"/{folder}/" in path.as_posix() for folder in folders)


def is_url(entry: str) -> bool:
    return entry.lower().startswith(("http://", "https://"))


def walk(top: Path) -> Iterator[tuple[os.DirEntry[str], str]]:
    """Each file with its canonical folder, the shallowest first. Links are followed."""
    waiting, seen = deque([(str(top), str(canonical(top)))] if os.path.isdir(top) else []), set[str]()
    while waiting and len(seen) < MAX_FOLDERS:
        folder, real = waiting.popleft()
        if real in seen:
            continue
        seen.add(real)
        with contextlib.suppress(OSError):
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                if entry.name.startswith(".") or entry.name in _NOT_SEARCHED:
                    continue
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                    waiting.append((entry.path, real_path(entry, real)))
                else:
                    yield entry, real


def real_path(entry: os.DirEntry[str], real_folder: str) -> str:
    """Resolving each path whole would take most of the time."""
    is_link = entry.is_symlink() or sys.platform == "win32"  # There a junction does not count as one.
    return str(canonical(entry.path)) if is_link else os.path.join(real_folder, entry.name)


def _is_shared(folder: Path) -> bool:
    return os.path.isdir(folder) and bool(folder.stat().st_mode & stat.S_ISVTX)


def read_settings(path: Path) -> bytes:
    """Empty if there is no such file."""
    return _read(path, lambda file: file.read(MAX_SETTINGS_BYTES + 1))


def script_digest(path: Path) -> bytes:
    """Of all of it, however large. Empty if there is no such file."""
    return _read(path, lambda file: hashlib.file_digest(file, "sha256").digest())


def _read(path: Path, take: Callable[[BufferedReader], bytes]) -> bytes:
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return take(file)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from error


def parse_settings(path: Path, data: bytes) -> dict[str, Any]:
    if len(data) > MAX_SETTINGS_BYTES:
        raise SettingsError(f"{path}: a settings file can be at most 1 MB.")
    try:
        text = data.decode("utf-8-sig")
        text = _without_comments(text) if path.stem == "opencode" else text
        values = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text.rstrip() or "{}")
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path}: not UTF-8. Save it as UTF-8.") from error
    except json.JSONDecodeError as error:
        hint = "" if path.stem == "opencode" else " JSON has no comments, and no comma after a last item."
        raise SettingsError(f"{path}: {error}.{hint}") from error
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: {error}") from error
    if not isinstance(values, dict):
        raise SettingsError(f"{path}: it must hold a JSON object.")
    return values


def table(values: object, name: str) -> dict[str, Any]:
    """Empty if it is missing, or is anything else."""
    inner = values.get(name) if isinstance(values, Mapping) else None
    return inner if isinstance(inner, dict) else {}


def _without_comments(text: str) -> str:
    """And without trailing commas. Lines keep their numbers."""
    text = re.sub(_COMMENT, lambda match: match[1] or "\n" * match[0].count("\n"), text)
    return re.sub(_LAST_COMMA, r"\1", text)
