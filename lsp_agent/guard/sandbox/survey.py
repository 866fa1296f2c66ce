"""Find the shielded paths in the workspace. Secrets are usually ignored by git, so no listing of ours has them.

A folder is read again only when its change time has moved, which no program can set back. In a large tree even
asking for those times is slow, so there the folders are watched.
"""

import asyncio
import os
import time
from collections import Counter, deque
from typing import NamedTuple

from lsp_agent.guard.sandbox.grant import Bounds, Shield
from lsp_agent.system.folder_watch import FolderWatch

MAX_FOLDERS = 50_000
MAX_ENTRIES = 1_000_000
MAX_PATHS = 200
"""Each is a mount, and takes time to make."""
_WORTH_WATCHING = 1000

# Others' code, whose certificates and test keys must stay. Known by name alone, as a command could plant a marker.
_NOT_ENTERED = frozenset(
    """
    .git .hg .venv site-packages node_modules __pycache__ .tox .nox .mypy_cache .ruff_cache .cache .gradle
    .rustup .pyenv .nvm .npm .pnpm-store .conda .pixi
    """.split()  # noqa: SIM905
)
# File times come from a clock that ticks, so a folder that changed within a tick of our look may change unnoticed.
_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000


class Shielded(NamedTuple):
    hidden: list[str]
    read_only: list[str]
    repositories: list[str]
    """Each `.git`. They are in no other list."""
    unsearched: list[str]
    """Folders that were too large to search, and so may hold anything."""


class _Listing(NamedTuple):
    changed: int | None
    size: int
    folders: list[tuple[str, Shield | None]]
    shielded: list[tuple[str, str]]
    """Each with its shield, or with ".git"."""


class Survey:
    def __init__(self, root: str, bounds: Bounds) -> None:
        self._root, self.bounds = root, bounds
        self._listings: dict[str, _Listing] = {}
        self._lock = asyncio.Lock()
        self._watch: FolderWatch | None = None
        self._watched: set[str] = set()
        self._quiet: set[str] = set()
        """Folders that were watched from before they were last looked at, and where nothing of note has happened."""
        self._found: Shielded | None = None

    async def take(self) -> Shielded:
        async with self._lock:
            self._listen()
            if self._found is None or len(self._quiet) < len(self._listings) or not self._quiet:
                self._found, self._listings = await asyncio.to_thread(self._walk)
                self._quiet = self._watched & self._listings.keys()
                if len(self._listings) >= _WORTH_WATCHING:
                    self._watch = self._watch or FolderWatch(lambda: None)
                    if fresh := self._listings.keys() - self._watched:
                        await self._watch.watch(fresh)
                        self._watched |= fresh
            return self._found

    def close(self) -> None:
        if self._watch:
            self._watch.close()
        self._watch, self._watched, self._quiet = None, set(), set()

    def _listen(self) -> None:
        if self._watch is None:
            return
        touched = self._watch.drain()
        if not self._watch.working:
            self._quiet = set()
        elif touched is None or not touched.isdisjoint(self._watched):
            self.close()  # A watch follows a folder that is moved, and would miss a new one of the same name.
        else:
            self._quiet -= {os.path.dirname(path) for path in touched if self._matters(path)}

    def _matters(self, path: str) -> bool:
        return bool(self.bounds.shield(path)) or os.path.isdir(path)

    def _walk(self) -> tuple[Shielded, dict[str, _Listing]]:
        found: dict[str, list[str]] = {"hidden": [], "read-only": [], ".git": []}
        waiting: deque[tuple[str, Shield | None]] = deque([(self._root, None)])
        listings: dict[str, _Listing] = {}
        entries = 0
        while waiting and entries < MAX_ENTRIES and len(listings) < MAX_FOLDERS:
            folder, inherited = waiting.popleft()
            listing = self._listings.get(folder)
            try:
                if listing is None or folder not in self._quiet:
                    changed = os.stat(folder).st_ctime_ns
                    if listing is None or listing.changed != changed:
                        listing = self._list(folder, inherited, changed)
            except PermissionError:
                found["hidden"].append(folder)  # A command could open it up again.
                continue
            except OSError:
                continue
            listings[folder] = listing
            entries += listing.size
            waiting += listing.folders
            for path, shield in listing.shielded:
                found[shield].append(path)
        unsearched = fewer([folder for folder, _ in waiting], self._root)
        return Shielded(found["hidden"], found["read-only"], found[".git"], unsearched), listings

    def _list(self, folder: str, inherited: Shield | None, changed: int) -> _Listing:
        settled = time.time_ns() - changed > (_TICK_NS if changed % 1_000_000 else _COARSE_TICK_NS)
        shielded: list[tuple[str, str]] = []
        folders = []
        entries = list(os.scandir(folder))
        notable = self.bounds.may_shield(os.sep.join([folder, *[entry.name for entry in entries]]))
        for entry in entries:
            shield = self.bounds.shield(entry.path) if notable else None
            if shield and entry.name == ".env" and os.path.isfile(f"{entry.path}/pyvenv.cfg"):
                continue
            if entry.name == ".git":
                shielded.append((entry.path, ".git"))
            elif shield and shield != inherited:
                shielded.append((entry.path, shield))
            if entry.is_dir(follow_symlinks=False) and shield != "hidden" and entry.name not in _NOT_ENTERED:
                folders.append((entry.path, shield or inherited))
        return _Listing(changed if settled else None, len(entries), folders, shielded)


def fewer(paths: list[str], root: str) -> list[str]:
    """Cover too many paths by the folders that hold most of them, and by the root only as a last resort."""
    while len(paths) > MAX_PATHS:
        crowds = Counter(os.path.dirname(path) for path in paths if os.path.dirname(path) != root)
        if not crowds:
            return [root]
        most = max(crowds.values())
        full = {folder for folder, count in crowds.items() if 2 * count > most}
        paths = list({folder if (folder := os.path.dirname(path)) in full else path for path in paths})
    return paths
