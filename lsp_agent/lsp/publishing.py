"""Keep the editor's diagnostics current: take each server's, pulled or pushed, and push them merged."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lsp_agent.language.pool import ServerPool
from lsp_agent.language.server import LanguageServer
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.fault_marks import FaultMarks
from lsp_agent.lsp.proxy.translation import Translation
from lsp_agent.system.wire import Json, RpcError
from lsp_agent.workspace.files import Listener, Step

_PAUSE_PER_LINE = 0.00002
_LONGEST_PAUSE_SECONDS = 0.3

Source = tuple[LanguageServer, str]
"""A server, and whether it pushed or was pulled. Rust's does both, with different things."""


class Publisher(Listener):
    def __init__(self, editor: EditorLink, pool: ServerPool) -> None:
        self._editor, self._pool, self._buffers = editor, pool, editor.workspace.buffers
        self._enabled = False
        self._found: dict[Path, dict[Source, list[Json]]] = {}
        self._uris: dict[Path, str] = {}
        self._due: dict[LanguageServer, dict[Path, None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._heard: set[LanguageServer] = set()
        self._failures: set[str] = set()
        self._latest: Path | None = None
        self._typed_at = 0.0
        self.faults = FaultMarks(editor, self.refresh)
        self.markers: list[Callable[[Path], list[Json]]] = [self.faults.marks]
        """Each gives diagnostics of our own for a file. They are shown with or without the proxy."""
        # Ahead of the pool, so that the file being typed in is known when a server reports a change.
        editor.workspace.listeners.insert(0, self)
        pool.listeners.append(self._server_changed)

    def enable(self, enabled: bool) -> None:
        self._enabled = enabled
        for path in () if enabled else list(self._found):
            self._withdraw(path, list(self._found[path]))
        for path in list(self._buffers):
            self.buffer_changed(path, ())

    def problems(self, path: Path, lines: range) -> list[Json]:
        """What the servers have reported there."""
        found = self._found.get(path, {}).values()
        return [item for items in found for item in items if item["range"]["start"]["line"] in lines]

    def refresh(self, path: Path) -> None:
        self._found.setdefault(path, {})
        self._send(path)

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        if self._enabled and path in self._buffers:
            self._latest, self._typed_at = path, time.monotonic() if steps else 0
            servers = self._pool.serving(path)
            for server in () if steps else servers:  # Each reports a keystroke itself, once it has been sent it.
                self._server_changed(server)
                # If the agent had it open already, the server has said all that it is going to.
                if not self._found.get(path) and path in server.mirror.documents and path in server.reports.pushes:
                    self._pushed(server, path)
        elif path in self._found:
            self._withdraw(path, [source for source in self._found[path] if source[1] == "pulled"])

    def close(self) -> None:
        self._enabled = False
        for task in self._tasks:
            task.cancel()

    def _server_changed(self, server: LanguageServer) -> None:
        if not self._enabled:
            return
        if server.failure:
            self._heard.discard(server)
            for path, found in list(self._found.items()):
                self._withdraw(path, [source for source in found if source[0] is server])
            if (
                server in self._pool.servers
                and server.spec.name not in self._failures
                and any(map(server.owns, self._buffers))
            ):
                self._failures.add(server.spec.name)
                self._editor.show("warning", f"lsp-agent: {server.failure}")
            return
        if server not in self._heard:
            self._heard.add(server)
            server.reports.push_listeners.append(partial(self._pushed, server))
        if server not in self._due:
            task = asyncio.create_task(self._pull(server))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        paths = server.mirror.documents if server.running else self._buffers
        self._due.setdefault(server, {}).update(dict.fromkeys(paths))

    async def _pull(self, server: LanguageServer) -> None:
        """One request at a time, so that fast typing never builds a queue."""
        due = self._due[server]
        try:
            await server.settled()
            while due and server.running:
                while (pause := self._pause()) > 0:
                    await asyncio.sleep(pause)
                path = self._latest if self._latest in due else next(iter(due))
                del due[path]
                known = server.mirror.documents.get(path) if path in self._buffers else None
                with contextlib.suppress(RpcError):
                    if known and server.reports.pulls and not server.spec.pushes_all:
                        items = await server.reports.items(path)
                        self._publish(path, (server, "pulled"), items if path in self._buffers else [])
                    elif known and server.mirror.reads_old_headers(path):
                        await server.reports.items(path)  # The answer comes as a push.
        finally:
            del self._due[server]

    def _pause(self) -> float:
        """Checking a long file takes longer than the next key, and would only hold up the server's answer to that."""
        buffer = self._buffers.get(self._latest) if self._latest else None
        seconds = min(len(buffer.saved.lines) * _PAUSE_PER_LINE, _LONGEST_PAUSE_SECONDS) if buffer else 0
        return self._typed_at + seconds - time.monotonic()

    def _pushed(self, server: LanguageServer, path: Path) -> None:
        # A file that is open only for the agent's sake would flicker in the editor's list of problems.
        if path in self._buffers or path not in server.mirror.documents or server.spec.pushes_all:
            self._publish(path, (server, "pushed"), server.reports.pushes[path].items)

    def _publish(self, path: Path, source: Source, items: list[Json]) -> None:
        if not self._enabled or source[0].failure or not (items or path in self._buffers or path in self._found):
            return
        items = Translation(self._editor, source[0], path, to_editor=True)(items)
        found = self._found.setdefault(path, {})
        # The same list is sent again if it is not empty: the editor moves its marks as the user types.
        if items or found.get(source) != items:
            found[source] = items
            self._send(path)

    def _withdraw(self, path: Path, sources: list[Source]) -> None:
        if sources:
            for source in sources:
                del self._found[path][source]
            self._send(path)

    def _send(self, path: Path) -> None:
        buffer, found = self._buffers.get(path), self._found[path]
        uri = self._uris[path] = buffer.uri if buffer else self._uris.get(path) or self._editor.uri_of(path)
        merged = [
            item
            for source in sorted(found, key=lambda source: (source[0].spec.name, source[1]))
            for item in found[source]
        ]
        merged += (mark for marker in self.markers for mark in marker(path))
        version = {"version": buffer.version} if buffer else {}
        self._editor.connection.notify(
            "textDocument/publishDiagnostics", {"uri": uri, **version, "diagnostics": merged}
        )
        if not (merged or buffer):
            del self._found[path], self._uris[path]
