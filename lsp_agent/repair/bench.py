"""Language servers of our own, on which a text can be tried without the editor's ever seeing it.

They start with the first fix and stop when idle. They hold one text for each file, so they are used in turns.
"""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from pathlib import Path

from lsp_agent.config.settings import Settings
from lsp_agent.language.audit import MAX_LATE_FILES, SMALL_PROJECT, files_of
from lsp_agent.language.client import Client
from lsp_agent.language.dependents import find_dependents
from lsp_agent.language.diagnostics import Diagnostic, Found, compare, in_reading_order
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.server import LanguageServer
from lsp_agent.language.symbols import Place, Symbols
from lsp_agent.repair.faults import unless_reworded
from lsp_agent.repair.passages import only_imports
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.processes import Processes
from lsp_agent.system.wire import Json
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import DiskEvent, Listener, Workspace
from lsp_agent.workspace.git_blobs import GitBlobs
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search

# A turn may begin by loading the project, which takes much longer than a check.
_CHECKS_IN_A_TURN = 6


class UnverifiableError(ExplainedError):
    pass


class _Unheard(Client):
    """The servers get the editor's settings, so that they find the same errors, and tell it nothing."""

    def __init__(self, editor: Client) -> None:
        self._editor, self.folders, self.settings = editor, editor.folders, editor.settings

    async def configuration(self, items: list[Json]) -> list[Json]:
        return await self._editor.configuration(items)


class Bench(Listener):
    def __init__(
        self, real: Workspace, processes: Processes, scan: DiskScan, client: Client, settings: Callable[[], Settings]
    ) -> None:
        self.real, self.scan, self._settings = real, scan, settings
        self.workspace = Workspace(real.root)
        self.workspace.withholds = lambda file, approved=None: real.withholds(file, approved)
        self.pool = ServerPool(self.workspace, processes, _Unheard(client))
        self.search = Search(self.workspace, processes)
        self.git = GitBlobs(real.root, processes)
        self.symbols = Symbols(self.pool, self.search, scan)
        self._configured: Settings | None = None
        self._turn = asyncio.Lock()
        self._versions = itertools.count(1)
        self._idle: asyncio.Handle | None = None
        real.listeners.append(self)

    @contextlib.asynccontextmanager
    async def showing(self, texts: Mapping[Path, Document], seconds: float | None = None) -> AsyncIterator[None]:
        """Take a turn, in which the servers see those texts, and other files as the user does."""
        async with self._turn:
            settings = self._settings()
            seconds = seconds or settings.check_timeout * _CHECKS_IN_A_TURN
            if self._idle:
                self._idle.cancel()
            try:
                async with asyncio.timeout(seconds):
                    if settings != self._configured:
                        await self.pool.configure(settings)
                        self._configured = settings
                    await self.scan.refresh()
                    self._show(
                        {path: each.document for path, each in self.real.buffers.items() if each.unsaved} | dict(texts)
                    )
                    yield
            except TimeoutError:
                raise UnverifiableError(f"the language server did not answer within {seconds:g} s") from None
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

    def exclusion(self, path: Path) -> str | None:
        """Why no server is meant to check the file."""
        launches, name = self.pool.placement.launches(path), self.workspace.name(path)
        if not launches or not self.pool.placement.folder_of(path):
            return f"no language server covers {name}"
        is_skipped = launches[0].toolchain.excludes(launches[0].root, path)
        return f"the language server is set to skip {name}" if is_skipped else None

    def is_own(self, place: Place) -> bool:
        """In the project, and not in a library that is installed there."""
        return self.symbols.in_project(place) and not self.scan.is_ignored(place.path)

    def servers(self, path: Path) -> list[LanguageServer]:
        if reason := self.exclusion(path):
            raise UnverifiableError(reason)
        return self.pool.serving(path)

    async def problems(self, path: Path, text: Document) -> list[Diagnostic]:
        """Every error, and the main server's warnings. A linter's are matters of style."""
        self.put(path, text)
        main, *others = await asyncio.gather(*(server.reports.files([path]) for server in self.servers(path)))
        return in_reading_order([*main[path], *(each for found in others for each in found[path] if each.is_error)])

    async def harm(self, edit: FileEdit) -> list[Diagnostic]:
        """The errors that it adds to other files. Most have none, so what they had before is asked for last."""
        assert edit.before
        assert edit.after
        server = self.servers(edit.path)[0]
        dependents = await self._dependents(server, edit)

        async def errors(text: Document, paths: list[Path] | None) -> Found:
            self.put(edit.path, text)
            found = await (server.reports.project() if paths is None else server.reports.files(paths))
            found = {path: [each for each in items if each.is_error] for path, items in found.items()}
            return {path: items for path, items in found.items() if items and path != edit.path}

        if not (after := await errors(edit.after, dependents)):
            return []
        comparison = compare(await errors(edit.before, dependents and list(after)), after)
        return unless_reworded(comparison) if comparison.new and only_imports(edit) else comparison.new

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

    async def _dependents(self, server: LanguageServer, edit: FileEdit) -> list[Path] | None:
        """None where the whole project is to be asked for."""
        assert edit.before
        files = files_of(server, self.scan)
        whole = server.reports.covers_project
        if whole and (len(files) <= SMALL_PROJECT or self.scan.too_large):
            return None
        self.put(edit.path, edit.before)
        likely, others = await find_dependents(self.search, server, files, [edit.path], [edit])
        if not self.scan.too_large and len(likely) + len(others) <= MAX_LATE_FILES:
            return likely + others
        if not whole:
            raise UnverifiableError("too many files depend on it to check them all")
        return None
