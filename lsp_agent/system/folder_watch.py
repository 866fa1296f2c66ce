"""Hear of changes in chosen folders, by inotify.

The kernel queues an event before the call that caused it returns. So once a command has exited, draining the
queue gives all that it changed, with no wait. Other systems' watchers deliver late, and are not used.
"""

import asyncio
import errno
import os
import sys
from collections.abc import Callable
from typing import Any

from lsp_agent.system.aside import paced

_WATCH_REMOVED = 0x8000


class FolderWatch:
    def __init__(self, on_event: Callable[[], object]) -> None:
        self._on_event = on_event
        self._folders: dict[int, str] = {}
        self._touched: set[str] | None = set()
        self._inotify: Any = None
        self._mask = 0
        self.working = False
        """False where there is no inotify, and for good once the system's limit on watches is met."""
        if sys.platform == "linux":
            from inotify_simple import INotify, flags

            self._mask = flags.MODIFY | flags.ATTRIB | flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
            try:
                self._inotify = INotify(nonblocking=True)
            except OSError:
                return
            asyncio.get_running_loop().add_reader(self._inotify.fileno(), self._read)
            self.working = True

    async def watch(self, folders: set[str]) -> set[str]:
        """Returns those that were not being watched."""
        added = set()
        async for folder in paced(folders.difference(self._folders.values())):
            if not self.working:
                return set()
            try:
                self._folders[self._inotify.add_watch(folder, self._mask)] = folder
                added.add(folder)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.ENOMEM):
                    self.close()  # Half a watch is no use, and the user's other programs need watches too.
                    return set()
        return added

    def forget(self, folders: set[str]) -> None:
        """A watch follows a folder that is moved, so it says nothing of a new one of the same name."""
        self._folders = {watch: folder for watch, folder in self._folders.items() if folder not in folders}

    def drain(self) -> set[str] | None:
        """The paths touched since the last call. None if events were lost, or are not being heard."""
        if not self.working:
            return None
        self._read()
        touched, self._touched = self._touched, set()
        return touched

    def close(self) -> None:
        if self.working:
            self.working = False
            asyncio.get_running_loop().remove_reader(self._inotify.fileno())
            self._inotify.close()

    def _read(self) -> None:
        events = self._inotify.read(timeout=0)
        for event in events:
            if event.wd == -1:
                self._touched = None
            elif event.mask & _WATCH_REMOVED:
                self._folders.pop(event.wd, None)
            elif self._touched is not None and event.name and event.wd in self._folders:
                self._touched.add(os.path.join(self._folders[event.wd], event.name))
        if events:
            self._on_event()
