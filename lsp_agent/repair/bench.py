"""The private language servers on which fixes are tried."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path

from lsp_agent.config.settings import Settings
from lsp_agent.language.audit import MAX_LATE_FILES, SMALL_PROJECT, files_of
from lsp_agent.language.client import Client
from lsp_agent.language.dependents import find_dependents
from lsp_agent.language.diagnostics import Diagnostic, Found, compare, in_reading_order, only_errors
from lsp_agent.language.private import PrivateServers
from lsp_agent.language.reach import find_reach
from lsp_agent.language.server import LanguageServer
from lsp_agent.language.symbols import Place, Symbols
from lsp_agent.repair.faults import unless_reworded
from lsp_agent.repair.passages import only_imports
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.processes import Processes
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.git_blobs import GitBlobs
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search

# A turn may begin by loading the project, which takes much longer than a check.
_CHECKS_IN_A_TURN = 6


class UnverifiableError(ExplainedError):
    pass


class Bench(PrivateServers):
    def __init__(
        self, real: Workspace, processes: Processes, scan: DiskScan, client: Client, settings: Callable[[], Settings]
    ) -> None:
        super().__init__(real, processes, client)
        self.scan, self._settings = scan, settings
        self.search = Search(self.workspace, processes)
        self.git = GitBlobs(real.root, processes)
        self.symbols = Symbols(self.pool, self.search, scan)

    @contextlib.asynccontextmanager
    async def showing(self, texts: Mapping[Path, Document], seconds: float | None = None) -> AsyncIterator[None]:
        """Take a turn, with a deadline."""
        settings = self._settings()
        seconds = seconds or settings.check_timeout * _CHECKS_IN_A_TURN
        try:
            async with self.turn(settings, texts), asyncio.timeout(seconds):
                await self.scan.refresh()
                yield
        except TimeoutError:
            raise UnverifiableError(f"the language server did not answer within {seconds:g} s") from None

    def exclusion(self, path: Path) -> str | None:
        """Why no server is meant to check the file."""
        placement, name = self.pool.placement, self.workspace.name(path)
        if not placement.launches(path) or not placement.folder_of(path):
            return f"no language server covers {name}"
        return f"the language server is set to skip {name}" if placement.is_skipped(path) else None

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
            found = only_errors(await (server.reports.project() if paths is None else server.reports.files(paths)))
            return {path: items for path, items in found.items() if items and path != edit.path}

        if not (after := await errors(edit.after, dependents)):
            return []
        comparison = compare(await errors(edit.before, dependents and list(after)), after)
        return unless_reworded(comparison) if comparison.new and only_imports(edit) else comparison.new

    async def _dependents(self, server: LanguageServer, edit: FileEdit) -> list[Path] | None:
        """None where the whole project is to be asked for."""
        assert edit.before
        assert edit.after
        files = files_of(server, self.scan)
        if server.reports.covers_project:
            self.put(edit.path, edit.after)
            is_small = len(files) <= SMALL_PROJECT and not self.scan.too_large
            reach = None if is_small else await find_reach(self.search, server, [edit])
            return reach and [path for path in reach if path != edit.path and not self.scan.is_ignored(path)]
        self.put(edit.path, edit.before)
        likely, others = await find_dependents(self.search, server, files, [edit.path], [edit])
        if self.scan.too_large or len(likely) + len(others) > MAX_LATE_FILES:
            raise UnverifiableError("too many files depend on it to check them all")
        return likely + others
