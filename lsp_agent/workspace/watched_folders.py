"""The folders that are watched: those that hold a listed file, and those beside them where one may appear."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterable

from lsp_agent.system.aside import aside_if_many
from lsp_agent.system.folder_watch import FolderWatch
from lsp_agent.workspace.search import NEVER_SOURCE, within

_FEW_FOLDERS = 8


class WatchedFolders:
    def __init__(self, root: str, on_event: Callable[[], object]) -> None:
        self._root = root
        self.watch = FolderWatch(on_event)
        self._folders: set[str] = set()
        self._holders: set[str] = set()
        """The folders that have had a listed file somewhere under them."""

    def __contains__(self, path: str) -> bool:
        return path in self._folders

    async def extend(self, files: list[str], touched: set[str]) -> set[str]:
        """Watch around the files of a listing, and any new folders among the touched paths. Returns what was added."""
        if not self.watch.working:
            return set()
        holders = await aside_if_many(len(files), _holders, self._root, files) - self._holders
        self._holders |= holders
        parents = {os.path.dirname(path) for path in touched - self._folders if os.path.isdir(path)}
        if not (starts := holders | (parents & self._folders)):
            return set()
        folders = holders | await asyncio.to_thread(_beside, starts, self._holders, self._folders)
        self._folders |= folders
        return await self.watch.watch(folders)

    def forget(self, touched: set[str] | None) -> set[str]:
        """Returns the folders that were touched, each of which may now be another one, or none. None forgets all."""
        moved = self._folders.intersection(touched or ())
        if doubtful := set(self._folders if touched is None else within(self._folders, moved)):
            self._folders -= doubtful
            self._holders -= doubtful
            self.watch.forget(doubtful)
        return moved


def _holders(root: str, files: Iterable[str]) -> set[str]:
    folders = {root}
    for folder in {file.rpartition(os.sep)[0] for file in files}:
        while folder not in folders and folder.startswith(root):
            folders.add(folder)
            folder = os.path.dirname(folder)
    return folders


def _beside(starts: set[str], holders: set[str], known: set[str]) -> set[str]:
    """The folders under these where a file may yet appear.

    A folder with no listed file is empty or ignored. It is watched, but only an empty one is entered.
    """
    folders, unexplored = set(), list(starts)
    while unexplored:
        folder = unexplored.pop()
        with contextlib.suppress(OSError), os.scandir(folder) as found:
            entries = [entry for entry in found if entry.name not in NEVER_SOURCE]
            inner = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            if folder in holders or len(inner) == len(entries) <= _FEW_FOLDERS:
                fresh = [path for path in inner if path not in holders and path not in known]
                unexplored += fresh
                folders.update(fresh)
    return folders
