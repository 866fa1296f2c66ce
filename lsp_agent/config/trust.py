"""Which projects the user trusts to run code. The record is kept outside them, with a hash of their settings."""

import hashlib
from pathlib import Path

from lsp_agent.system.files import write_file
from lsp_agent.system.paths import state_folder

PROJECT_FILE = Path(".lsp-agent", "config.toml")
MAX_SETTINGS_BYTES = 1 << 20


def project_settings(root: Path) -> bytes:
    """Read once by each caller, so that what is hashed is what is used."""
    if not (root / PROJECT_FILE).is_file():
        return b""
    with (root / PROJECT_FILE).open("rb") as file:
        return file.read(MAX_SETTINGS_BYTES + 1)


def trust_record(root: Path) -> Path:
    return state_folder() / "trust" / _digest(root.as_uri().encode())


def is_trusted(root: Path, settings: bytes | None = None) -> bool:
    """False again once the project's settings change."""
    try:
        return trust_record(root).read_bytes() == _record(
            root, project_settings(root) if settings is None else settings
        )
    except OSError:
        return False


def grant_trust(root: Path, settings: bytes) -> None:
    state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    write_file(trust_record(root), _record(root, settings))


def revoke_trust(root: Path) -> None:
    trust_record(root).unlink(missing_ok=True)


def _record(root: Path, settings: bytes) -> bytes:
    return f"{root.as_uri()}\n{_digest(settings)}\n".encode()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
