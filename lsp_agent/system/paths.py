"""One spelling for each file, and the folders where we keep our own."""

import hashlib
import os
import sys
from pathlib import Path

import platformdirs

_NAME = "lsp-agent"


def canonical(path: str | Path) -> Path:
    """Absolute, with links followed and letters in the case that the disk has."""
    resolved = Path(os.path.realpath(path))
    return _true_case(resolved) if sys.platform == "darwin" else resolved


def _true_case(path: Path) -> Path:
    """macOS ignores case but, unlike Windows, does not correct it in `realpath`."""
    if path.parent == path:
        return path
    parent = _true_case(path.parent)
    try:
        names = os.listdir(parent)
        if path.name not in names and path.exists():
            return next(parent / name for name in names if path.samefile(parent / name))
    except (OSError, StopIteration):
        pass
    return parent / path.name


def spelled_path(uri: str) -> Path | None:
    """The path in a URI, as it is written; None for a scheme other than `file`."""
    from pygls.uris import to_fs_path

    name = to_fs_path(uri)
    return Path(name) if name and "\0" not in name else None


def path_of(uri: str) -> Path | None:
    """The file that a URI names."""
    path = spelled_path(uri)
    return path and canonical(path)


def settings_folder() -> Path:
    return _home() or platformdirs.user_config_path(_NAME, appauthor=False)


def state_folder() -> Path:
    return _home() or platformdirs.user_state_path(_NAME, appauthor=False)


def project_record(kind: str, root: Path) -> Path:
    """Where something about a project is kept, outside it."""
    return state_folder() / kind / hashlib.sha256(root.as_uri().encode()).hexdigest()


def artifacts_folder(session_id: str) -> Path:
    return state_folder() / "artifacts" / session_id


def _home() -> Path | None:
    home = os.environ.get("LSP_AGENT_HOME")
    return canonical(os.path.expanduser(home)) if home else None
