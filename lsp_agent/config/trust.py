"""Which projects the user trusts to run code. The record is kept outside them, with a hash of their settings."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lsp_agent.config.files import (
    EDITOR_SETTINGS,
    MAX_SETTINGS_BYTES,
    MCP_SERVERS,
    PROJECT_JSON,
    PROJECT_SETTINGS,
    SERVER_TABLES,
    codexs_folder,
    folders_above,
    parse_settings,
    read_settings,
    script_digest,
    users_json,
)
from lsp_agent.config.hooks import Hook, hooks_in
from lsp_agent.config.settings import SettingsError
from lsp_agent.config.skill_files import privileges_in, projects_skills
from lsp_agent.system.files import write_file
from lsp_agent.system.paths import project_record, state_folder

# A numeric escape, in JSON, TOML or Emacs Lisp, can spell any name.
_ESCAPE = re.compile(rb"(?<!\\)(?:\\\\)*\\(?:u00[2-7]|U000000[2-7]|[xN]|[01]\d)")


class ProjectFiles:
    """All that a project can configure us with. It is read once, so what is hashed is what is shown and used."""

    def __init__(self, root: Path) -> None:
        self.root = root
        above = [Path(*[".."] * depth, MCP_SERVERS) for depth, _ in folders_above(root)]
        self.server_tables = dict.fromkeys(above, SERVER_TABLES[MCP_SERVERS]) | SERVER_TABLES
        """With the `.mcp.json` of each of the project's folders above this one. Weakest first."""
        self.contents = dict(_settings_files(root, above))
        self.scripts = {script: script_digest(script) for hook in self._hooks() for script in self.scripts_of(hook)}
        self.skills = projects_skills(root)
        self.privileged = dict(self._privileged())
        """The skills and commands that would allow tools or choose a model."""
        hashed = ((path, data) for path, data in (self.contents | self.scripts | self.privileged).items() if data)
        digests = (f"{hashlib.sha256(data).hexdigest()} {path.as_uri()}\n" for path, data in hashed)
        self.fingerprint = f"{root.as_uri()}\n{''.join(digests)}".encode()

    def values(self, name: Path) -> dict[str, Any]:
        return parse_settings(self.root / name, self.contents.get(self.root / name, b""))

    def scripts_of(self, hook: Hook) -> list[Path]:
        """Those that come with the project. A hook of the user's own can name one too."""
        if hook.source in users_json() and hook.source.is_relative_to(self.root):
            return []
        return [path for path in hook.scripts(self.root) if path.is_relative_to(self.root)]

    def editor_file(self, setting: str) -> Path | None:
        """The project's file from which an editor may have taken that setting."""
        paths = (self.root / name for name in EDITOR_SETTINGS)
        # Our own name holds that of the setting `agent`.
        texts = ((path, self.contents.get(path, b"").replace(b"lsp-agent", b" " * 9)) for path in paths)
        return next((path for path, text in texts if _may_name(setting, text)), None)

    @property
    def trusted(self) -> bool:
        """False again once any of them changes."""
        try:
            return trust_record(self.root).read_bytes() == self.fingerprint
        except OSError:
            return False

    def trust(self) -> None:
        state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_file(trust_record(self.root), self.fingerprint)

    def _privileged(self) -> Iterator[tuple[Path, bytes]]:
        for file in self.skills:
            with contextlib.suppress(SettingsError):  # Then it cannot be loaded either.
                if privileges_in(data := read_settings(file.path)):
                    yield file.path, data

    def _hooks(self) -> list[Hook]:
        hooks: list[Hook] = []
        for path in (*users_json(), *(self.root / name for name in PROJECT_JSON)):
            with contextlib.suppress(SettingsError):  # Then none of its hooks can run.
                data = read_settings(path) if path in users_json() else self.contents.get(path, b"")
                hooks += hooks_in(path, parse_settings(path, data))
        return hooks


def _settings_files(root: Path, above: list[Path]) -> Iterator[tuple[Path, bytes]]:
    """Those that count. In a home folder, some are the user's own and do not."""
    for path in (root / name for name in (PROJECT_SETTINGS, *PROJECT_JSON, MCP_SERVERS, *above)):
        if path not in users_json() and (data := read_settings(path)):
            yield path, data
    # Most of what the rest hold is nothing to us, and a change there should not ask again.
    for name, key in SERVER_TABLES.items():
        path = root / name
        if name != MCP_SERVERS and path.parent != codexs_folder() and _may_name(key, data := read_settings(path)):
            yield path, data
    for path in (root / name for name in EDITOR_SETTINGS):
        # Zed passes its MCP servers on to an agent.
        if _may_name("lsp-agent", data := read_settings(path)) or _may_name("context_servers", data):
            yield path, data


def _may_name(name: str, data: bytes) -> bool:
    """The formats are many, so the text is only searched. NULs are dropped, as an editor may read UTF-16."""
    cut_short, data = len(data) > MAX_SETTINGS_BYTES, data.replace(b"\0", b"")
    return cut_short or bool(_ESCAPE.search(data)) or name.encode() in re.sub(rb"\\\s?", b"", data)


def trust_record(root: Path) -> Path:
    return project_record("trust", root)


def is_trusted(root: Path) -> bool:
    try:
        return ProjectFiles(root).trusted
    except SettingsError:
        return False


def revoke_trust(root: Path) -> None:
    trust_record(root).unlink(missing_ok=True)
