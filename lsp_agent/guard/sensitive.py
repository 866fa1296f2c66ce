"""The files that hold secrets, and those that decide what runs later, by their names."""

import fnmatch
import os
import re
from pathlib import Path

_SECRET_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", "*.pem", "*.key", "*.p12", "*.pfx"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", ".npmrc", ".pypirc", ".git-credentials"),
    "oauth.sqlite3",
)
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _SECRET_NAMES)), re.IGNORECASE)
_SECRET_FOLDERS = {".ssh", ".aws", ".gnupg"}
_TEMPLATES = (".example", ".sample", ".template")
_PROTECTED = {".git", ".lsp-agent", ".claude", ".codex", ".mcp.json", ".opencode", "opencode.json", "opencode.jsonc"}
TELLTALES = {*(name.strip("*") for name in _SECRET_NAMES), *_SECRET_FOLDERS, *_PROTECTED, "environ"}
"""A path that holds none of these is neither secret nor protected."""


def is_secret(path: Path | str) -> bool:
    *folders, name = str(path).split(os.sep)
    named = _SECRET_NAME.match(name) and not name.endswith(_TEMPLATES)
    # A process's `environ` holds the provider's key.
    environ = name == "environ" and folders[:2] == ["", "proc"]
    return bool(named) or environ or not _SECRET_FOLDERS.isdisjoint([*folders, name])


def names_a_secret(pattern: str) -> bool:
    """Whether a rule is about secrets in particular. `src/**` is not, though it covers `src/.env`."""
    return is_secret(pattern.replace("/", os.sep)) or is_secret(pattern.rstrip("*").replace("/", os.sep))


def is_protected(path: str) -> bool:
    """What is written here runs later, or changes what the agent may do."""
    return not _PROTECTED.isdisjoint(path.lower().split(os.sep))
