"""Keep the editor's diagnostics current: pull from each server, merge, and push. Every editor takes a push."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from lsp_agent.language.pool import ServerPool
from lsp_agent.language.server import LanguageServer
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.proxy import Proxy
from lsp_agent.system.wire import Json, RpcError
from lsp_agent.workspace.files import DiskEvent, Step


class Publisher:
    def __init__(self, editor: EditorLink, pool: ServerPool, proxy: Proxy) -> None:
        self._editor, self._pool, self._proxy = editor, pool, proxy
        self._enabled = False
        self._found: dict[Path, dict[str, list[Json]]] = {}
        self._published: dict[Path, str] = {}
        self._due: dict[LanguageServer, dict[Path, None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._failures: set[str] = set()
        self._latest: Path | None = None
        # Ahead of the pool, so that the file being typed in is known when a server reports a change.
        editor.workspace.listeners.insert(0, self)
        pool.listeners.append(self._server_changed)

    def enable(self, enabled: bool) -> None:
        self._enabled = enabled
        for path in [*self._published, *self._editor.workspace.buffers]:
            self.buffer_changed(path, ())
        for server in self._pool.servers:
            self._server_changed(server)

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        if self._enabled and path in self._editor.workspace.buffers:
            self._latest = path
            for spec in self._pool.serving(path):
                self._schedule(self._pool.server(spec), [path])
        elif uri := self._published.pop(path, None):
            del self._found[path]
            self._editor.connection.notify("textDocument/publishDiagnostics", {"uri": uri, "diagnostics": []})

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        """The servers hear of it, and we of them."""

    def _server_changed(self, server: LanguageServer) -> None:
        if not self._enabled:
            return
        if server.failure:
            if server.spec in self._pool.specs and server.spec.name not in self._failures:
                self._failures.add(server.spec.name)
                self._editor.show("warning", f"lsp-agent: {server.failure}")
            for path in [path for path, found in self._found.items() if server.spec.name in found]:
                self._publish(path, server, [])
        else:
            self._schedule(server, [path for path in server.documents if path in self._editor.workspace.buffers])

    def _schedule(self, server: LanguageServer, paths: Sequence[Path]) -> None:
        if server not in self._due:
            self._due[server] = {}
            task = asyncio.create_task(self._pull(server))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._due[server] |= dict.fromkeys(paths)

    async def _pull(self, server: LanguageServer) -> None:
        """One request at a time, so that fast typing never builds a queue."""
        due = self._due[server]
        try:
            puller = self._pool.puller(server.spec)
            await puller.covers_project()
            while due and server.running:
                path = self._latest if self._latest in due else next(iter(due))
                del due[path]
                with contextlib.suppress(RpcError):
                    if path in server.documents:
                        items = await puller.items(path)
                        self._publish(path, server, self._proxy.to_editor(server, items, path))
        except RpcError:
            pass  # The failure is reported once, by `_server_changed`.
        finally:
            del self._due[server]

    def _publish(self, path: Path, server: LanguageServer, items: list[Json]) -> None:
        buffer = self._editor.workspace.buffers.get(path)
        if buffer is None or not self._enabled:
            return
        found = self._found.setdefault(path, {})
        if found.get(server.spec.name) == items and self._published.get(path) == buffer.uri:
            return
        found[server.spec.name] = items
        self._published[path] = buffer.uri
        merged = [item for name in sorted(found) for item in found[name]]
        params = {"uri": buffer.uri, "version": buffer.version, "diagnostics": merged}
        self._editor.connection.notify("textDocument/publishDiagnostics", params)

    def close(self) -> None:
        self._enabled = False
        for task in self._tasks:
            task.cancel()
