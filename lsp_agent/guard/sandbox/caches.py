"""Give toolchains caches of our own, one set for each workspace.

The user's stay read-only: what a command put there would be linked into programs that run outside the sandbox.
"""

import contextlib
import os
from typing import NamedTuple

from lsp_agent.guard.sandbox.site import Site

_REBUILT = {
    "GOCACHE": "go-build",
    "GOLANGCI_LINT_CACHE": "golangci-lint",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "CCACHE_DIR": "ccache",
    "ZIG_GLOBAL_CACHE_DIR": "zig",
    "MPLCONFIGDIR": "matplotlib",
}


class _Downloads(NamedTuple):
    ours: str
    theirs: str
    """In the home folder, unless the variable is set."""
    sign: str
    """The entry that a download makes."""


# A build without the network needs what the user has downloaded, so theirs serves until a download has filled ours.
_DOWNLOADED = {
    "CARGO_HOME": _Downloads("cargo", ".cargo", "registry"),
    "GOPATH": _Downloads("go", "go", "pkg/mod/cache/download"),
    "GOMODCACHE": _Downloads("go/pkg/mod", "go/pkg/mod", "cache/download"),
    "GRADLE_USER_HOME": _Downloads("gradle", ".gradle", "caches"),
    "PRE_COMMIT_HOME": _Downloads("pre-commit", ".cache/pre-commit", "db.db"),
}


def folder(site: Site) -> str:
    path = os.path.join(site.state, "caches")
    with contextlib.suppress(OSError):
        os.makedirs(path, 0o700, exist_ok=True)
    return path


def variables(site: Site, *, network: bool) -> dict[str, str]:
    ours = folder(site)
    chosen = {name: f"{ours}/{inner}" for name, inner in _REBUILT.items()}
    theirs = users_downloads(site)
    for name, (inner, _, sign) in _DOWNLOADED.items():
        if network or name not in theirs or os.path.exists(f"{ours}/{inner}/{sign}"):
            chosen[name] = f"{ours}/{inner}"
    if "CARGO_HOME" in chosen:
        _lend_cargo_settings(site, chosen["CARGO_HOME"])
    return chosen


def users_downloads(site: Site) -> dict[str, str]:
    """The user's folders that hold any, by their variable."""
    return {
        name: _theirs(site, name)
        for name, row in _DOWNLOADED.items()
        if os.path.exists(f"{_theirs(site, name)}/{row.sign}")
    }


def _theirs(site: Site, name: str) -> str:
    if name == "GOMODCACHE" and name not in site.environment:
        return f"{_theirs(site, 'GOPATH')}/pkg/mod"
    return site.environment.get(name) or f"{site.home}/{_DOWNLOADED[name].theirs}"


def _lend_cargo_settings(site: Site, ours: str) -> None:
    theirs = _theirs(site, "CARGO_HOME")
    for name in ("config.toml", "bin"):
        if os.path.exists(f"{theirs}/{name}") and not os.path.islink(ours):
            with contextlib.suppress(OSError):
                os.makedirs(ours, exist_ok=True)
                os.symlink(f"{theirs}/{name}", f"{ours}/{name}")
