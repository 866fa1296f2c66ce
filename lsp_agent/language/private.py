"""A second set of language servers, which can be shown texts that the editor's must never see.

They start when first asked and stop when idle. They hold one text for each file, so they are used in turns.
"""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Iterator, Mapping
from pathlib import Path

from lsp_agent.config.settings import Settings
from lsp_agent.language.client import Client
from lsp_agent.language.pool import ServerPool
from lsp_agent.system.processes import Processes
from lsp_agent.system.wire import Json
from lsp_agent.text.document import Document
from lsp_agent.workspace.files import DiskEvent, Listener, Workspace


class _Unheard(Client):
    """The servers get the editor's settings, so that they find the same errors, and tell it nothing."""

    def __init__(self, editor: Client) -> None:
        self._editor, self.folders, self.settings = editor, editor.folders, editor.settings

    async def configuration(self, items: list[Json]) -> list[Json]:
        return await self._editor.configuration(items)


class PrivateServers(Listener):
    def __init__(self, real: Workspace, processes: Processes, client: Client) -> None:
        self.real, self.workspace = real, Workspace(real.root)
        self.workspace.withholds = lambda file, approved=None: real.withholds(file, approved)
        self.pool = ServerPool(self.workspace, processes, _Unheard(client))
        self._versions = itertools.count(1)
        self._turn = asyncio.Lock()
        self._configured: Settings | None = None
        self._idle: asyncio.Handle | None = None
        real.listeners.append(self)

    @contextlib.asynccontextmanager
    async def turn(self, settings: Settings, texts: Mapping[Path, Document]) -> AsyncIterator[None]:
        """Meanwhile the servers see those texts, and other files as the user does."""
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            try:
                if settings != self._configured:
                    await self.pool.configure(settings)
                    self._configured = settings
                self.pool.reconsider()
                unsaved = {path: buffer.document for path, buffer in self.real.buffers.items() if buffer.unsaved}
                self._show(unsaved | dict(texts))
                yield
            finally:
                # The pool stops a server that has been idle for as long, once it has no file open.
                self._idle = asyncio.get_running_loop().call_later(settings.server_idle_timeout, self._show, {})

    @contextlib.contextmanager
    def supposing(self, texts: Mapping[Path, Document]) -> Iterator[None]:
        """For a part of a turn."""
        shown = {path: buffer.document for path, buffer in self.workspace.buffers.items()}
        self._show(shown | dict(texts))
        try:
            yield
        finally:
            self._show(shown)

    def put(self, path: Path, text: Document) -> None:
        if (buffer := self.workspace.buffers.get(path)) is None:
            self.workspace.open(path.as_uri(), path, "", next(self._versions), text.text)
        elif buffer.document.text != text.text:
            self.workspace.edit(buffer.uri, next(self._versions), [(None, text.text)], "utf-16")

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        self.workspace.announce(events)

    async def close(self) -> None:
        self.real.listeners.remove(self)
        if self._idle:
            self._idle.cancel()
        await self.pool.close()

    def _show(self, texts: Mapping[Path, Document]) -> None:
        for path, text in texts.items():
            self.put(path, text)
        for path in self.workspace.buffers.keys() - texts.keys():
            self.workspace.close(path.as_uri())
