"""Which projects the user trusts to run code. The record is kept outside them, with a hash of their settings."""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

from lsp_agent.config.files import (
    MCP_SERVERS,
    PROJECT_JSON,
    PROJECT_SETTINGS,
    parse_settings,
    read_settings,
    users_json,
)
from lsp_agent.config.hooks import hooks_in
from lsp_agent.config.settings import SettingsError
from lsp_agent.system.files import write_file
from lsp_agent.system.paths import project_record, state_folder


class ProjectFiles:
    """All that a project can configure us with. It is read once, so what is hashed is what is shown and used."""

    def __init__(self, root: Path) -> None:
        self.root = root
        paths = [root / name for name in (PROJECT_SETTINGS, *PROJECT_JSON, MCP_SERVERS)]
        # In a home folder, some of these are the user's own.
        self.contents = {path: data for path in paths if path not in users_json() and (data := read_settings(path))}
        hashed = self.contents | {script: read_settings(script) for script in self._hook_scripts()}
        digests = (f"{hashlib.sha256(data).hexdigest()} {path.as_uri()}\n" for path, data in hashed.items())
        self.fingerprint = f"{root.as_uri()}\n{''.join(digests)}".encode()

    def values(self, name: Path) -> dict[str, Any]:
        return parse_settings(self.root / name, self.contents.get(self.root / name, b""))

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

    def _hook_scripts(self) -> list[Path]:
        scripts: list[Path] = []
        for name in PROJECT_JSON:
            with contextlib.suppress(SettingsError):  # Then none of its hooks can run.
                hooks = hooks_in(self.root / name, self.values(name))
                scripts += (
                    path for hook in hooks for path in hook.scripts(self.root) if path.is_relative_to(self.root)
                )
        return scripts


def trust_record(root: Path) -> Path:
    return project_record("trust", root)


def is_trusted(root: Path) -> bool:
    try:
        return ProjectFiles(root).trusted
    except SettingsError:
        return False


def revoke_trust(root: Path) -> None:
    trust_record(root).unlink(missing_ok=True)
