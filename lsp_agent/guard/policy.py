"""What each mode allows. Pure: an action and a mode in, a verdict out."""

import fnmatch
import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from lsp_agent.config.settings import Mode

Effect = Literal["read", "write", "command"]

_SECRET_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", "*.pem", "*.key", "*.p12", "*.pfx"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", ".npmrc", ".pypirc", ".git-credentials"),
)
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _SECRET_NAMES)), re.IGNORECASE)
_SECRET_FOLDERS = {".ssh", ".aws", ".gnupg"}
_TEMPLATES = (".example", ".sample", ".template")
# What is written here runs later, or changes what the agent may do.
_PROTECTED = {".git", ".lsp-agent", ".claude", ".codex", ".mcp.json"}


class Action(Struct, frozen=True):
    tool: str
    effect: Effect
    title: str
    paths: tuple[Path, ...] = ()
    """Canonical, so a link is judged by its target."""
    detail: str = ""
    """The diff or the command, for whoever is asked."""


class Verdict(NamedTuple):
    answer: Literal["allow", "ask", "deny"]
    reason: str = ""


def is_secret(path: Path | str) -> bool:
    *folders, name = str(path).split(os.sep)
    named = _SECRET_NAME.match(name) and not name.endswith(_TEMPLATES)
    # A process's `environ` holds the provider's key.
    environ = name == "environ" and folders[:2] == ["", "proc"]
    return bool(named) or environ or not _SECRET_FOLDERS.isdisjoint([*folders, name])


class Policy(Struct, frozen=True):
    root: Path
    readable: tuple[Path, ...] = ()
    """Folders outside the workspace that need no question to read."""
    protected: tuple[Path, ...] = ()
    """Our own settings and state."""

    def judge(self, action: Action, mode: Mode) -> Verdict:
        if mode == "plan" and action.effect != "read":
            return Verdict("deny", "Plan mode is read-only. Describe the change instead of making it.")
        for path in action.paths:
            if is_secret(path):
                return Verdict("ask", f"{path.name} may hold secrets")
            if action.effect == "write" and self._is_protected(path):
                return Verdict("ask", f"{path.name} is in a protected place")
            folders = (self.root, *self.readable) if action.effect == "read" else (self.root,)
            if mode != "yolo" and not any(map(path.is_relative_to, folders)):
                return Verdict("ask", f"{path} is outside the workspace")
        if action.effect == "read" or mode == "yolo" or (mode, action.effect) == ("auto", "write"):
            return Verdict("allow")
        return Verdict("ask", f"{mode} mode asks before each {action.effect}")

    def _is_protected(self, path: Path) -> bool:
        parts = path.relative_to(self.root).parts if path.is_relative_to(self.root) else path.parts
        return any(part.lower() in _PROTECTED for part in parts) or any(map(path.is_relative_to, self.protected))
