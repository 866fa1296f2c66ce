"""One server's part in a turn's checks: what to ask it before a change and after, and in what order.

The changed files and their likely dependents are looked at first, and other files that a change may reach later.
"""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from pathlib import Path

from lsp_agent.language.dependents import Dependents, find_dependents
from lsp_agent.language.diagnostics import Found, only_errors
from lsp_agent.language.hindsight import ask_privately, problems_before
from lsp_agent.language.ledger import Extent, Finding, Ledger
from lsp_agent.language.placement import Key
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.reach import find_reach
from lsp_agent.language.server import LanguageServer
from lsp_agent.system.errors import ExplainedError
from lsp_agent.text.document import SURROGATE
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search

# Up to this many files, a server that covers the project rechecks all of it about as fast as a few.
SMALL_PROJECT = 300
MAX_LATE_FILES = 500
_MAX_KEPT_OPEN = 100
_SWEEP_SECONDS = 60
_LULL_SECONDS = 0.2
_FAULTS = (ExplainedError, KeyError, TypeError, ValueError, AttributeError)


class Audit:
    def __init__(self, pool: ServerPool, search: Search, scan: DiskScan, key: Key, sample: Path) -> None:
        self._pool, self._search, self._scan, self._key, self._sample = pool, search, scan, key, sample
        self.name = key[0]
        self.ledger = Ledger()
        self._small: bool | None = None
        self._plan: Dependents | None = None
        """For the edits that are about to be made."""
        self._unplanned = False
        self._answers: list[Callable[[], Finding]] = []
        """They enter the ledger only when a check reports them, as another change would make them void."""
        self._kept_open = contextlib.ExitStack()
        self.hurry = asyncio.Event()
        """Set while something is waiting for the background work."""
        self.surveying: asyncio.Task[None] | None = None
        self.first_look: asyncio.Task[bool] | None = None
        self.looking: asyncio.Task[bool] | None = None

    def is_main_for(self, path: Path) -> bool:
        return any(launch.key == self._key for launch in self._pool.placement.launches(path)[:1])

    def survey(self) -> None:
        """Learn the project's errors while nothing is owed, for changes whose reach cannot be told beforehand."""
        if not self.ledger.owes and (self.surveying is None or self.surveying.cancelled()):
            self.surveying = asyncio.create_task(self._survey())

    async def prepare(self, edits: Sequence[FileEdit]) -> None:
        """Learn the present errors of what these edits, or with none a command, may break."""
        self._plan, ledger = None, self.ledger
        with contextlib.suppress(*_FAULTS):  # The look afterwards meets the same fault, and reports it.
            server = await self._server()
            paths = {edit.path for edit in edits}
            if self._at_once(server):
                if not ledger.owes:
                    ledger.learn(await self._project(server), whole=True)
                wanted = set(filter(self._needs_own_look, paths))
            elif edits and server.reports.crosses_files:
                self._stop_surveying()
                self._plan = await find_dependents(self._search, server, files_of(server, self._scan), paths, edits)
                wanted = paths | set(self._plan.likely)
                self._keep_open(server, wanted)
            else:
                wanted = paths or set(filter(server.owns, server.workspace.buffers))
            ledger.learn(await self._files(server, [path for path in wanted if not ledger.is_owed(path)]))

    def record(self, paths: Collection[Path], edits: Sequence[FileEdit], created: Collection[Path]) -> None:
        self._stop()
        self._answers.clear()
        self.hurry.clear()
        self.ledger.record(paths, edits, created)
        self.ledger.owe(*self._plan or ((), ()))
        self._unplanned |= self._plan is None
        self._plan = None

    def look(self) -> bool:
        """Start on what is owed. False if that is under way or done."""
        if self.looking or not self.ledger.owes:
            return False
        self.first_look = asyncio.create_task(self._noting_faults(self._look_first))
        self.looking = asyncio.create_task(self._noting_faults(partial(self._look_later, self.first_look)))
        return True

    def findings(self) -> list[Finding]:
        """Takes the answers that have come."""
        findings = [enter() for enter in self._answers]
        self._answers.clear()
        if self.looking and self.looking.done():
            self.looking = None
        return findings

    async def drop_mended(self) -> None:
        """The user may have mended what the agent broke."""
        with contextlib.suppress(*_FAULTS):
            paths = {error.path for error in self.ledger.introduced}
            self.ledger.drop_mended(await self._recheck(await self._server(), paths))

    def close(self) -> None:
        self._stop()
        self._kept_open.close()

    async def _look_first(self) -> None:
        server, ledger = await self._server(), self.ledger
        if self._at_once(server):
            own = await self._files(server, list(filter(self._needs_own_look, ledger.changed)))
            await self._answer(server, await self._project(server) | own, "project")
            return
        if self._unplanned and server.reports.crosses_files:
            ledger.owe(*await find_dependents(self._search, server, files_of(server, self._scan), ledger.changed, ()))
        self._unplanned = False
        ledger.reach_owed = server.reports.covers_project
        # A server that watches the disk itself may lag behind it, so it is handed the changed files.
        self._keep_open(server, ledger.changed | ledger.likely)
        await self._answer(server, await self._files(server, ledger.changed | ledger.likely), "files")

    async def _look_later(self, first: Awaitable[bool]) -> None:
        ledger = self.ledger
        if not await first or not (ledger.reach_owed or ledger.later):
            return
        await self._lull()
        server = await self._server()
        if ledger.reach_owed:
            await self._look_at_reach(server)
            return
        later = list(ledger.later)
        for path in later[:MAX_LATE_FILES]:  # One at a time, so that the next change waits for one at most.
            await self._answer(server, await self._files(server, [path]), "files")
        if later[MAX_LATE_FILES:]:
            raise ExplainedError(f"{len(later) - MAX_LATE_FILES} less likely dependents, which are too many")

    async def _look_at_reach(self, server: LanguageServer) -> None:
        edits = self.ledger.edits
        reach = await find_reach(self._search, server, edits) if edits else None
        if reach and any(map(self._scan.is_ignored, reach)):
            await self._scan.refresh()  # It may only be new.
            reach = [path for path in reach if path in self.ledger.known or not self._scan.is_ignored(path)]
        found = await (self._project(server) if reach is None else self._files(server, reach))
        await self._answer(server, found, "project" if reach is None else "reach")

    async def _survey(self) -> None:
        with contextlib.suppress(*_FAULTS, TimeoutError):
            server, ledger = await self._server(), self.ledger
            if self._at_once(server) or server.reports.covers_project:
                if not ledger.knows_all and self._is_cheap_whole(server):
                    ledger.learn(await self._project(server), whole=True)
            elif server.reports.crosses_files:
                await self._lull()
                async with asyncio.timeout(_SWEEP_SECONDS):
                    for path in map(Path, files_of(server, self._scan)):
                        if path not in ledger.known:
                            ledger.learn(await self._files(server, [path]))

    async def _answer(self, server: LanguageServer, found: Found, extent: Extent) -> None:
        ledger, earlier = self.ledger, Found()
        if extent == "project":  # It lists only files with errors, and none that needed a look of its own.
            silent = [path for path, errors in ledger.known.items() if errors and path not in found]
            found = {path: [] for path in silent if not (path.exists() and self._needs_own_look(path))} | found
        if ledger.reach_owed and ledger.edits and (doubtful := ledger.doubtful(found, extent)):
            earlier = only_errors(await problems_before(self._pool, server, ledger.edits, doubtful))
        self._answers.append(partial(ledger.settle, found, earlier, extent))

    async def _noting_faults(self, work: Callable[[], Awaitable[None]]) -> bool:
        try:
            await work()
        except _FAULTS as error:
            said = str(error) if isinstance(error, ExplainedError) else f"{self.name} answered amiss ({error!r})"
            self._answers.append(partial(self.ledger.write_off, said.removesuffix(".") + "."))
            return False
        return True

    async def _lull(self) -> None:
        """Another change at once would make the work void, and wait behind it."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.hurry.wait(), _LULL_SECONDS)

    def _keep_open(self, server: LanguageServer, paths: Collection[Path]) -> None:
        """They are asked about twice, and often again at the next edit. Opening one can mean parsing it anew."""
        kept = [path for path in paths if server.owns(path) and path.is_file()][:_MAX_KEPT_OPEN]
        with self._kept_open:
            self._kept_open = contextlib.ExitStack()
            self._kept_open.enter_context(server.mirror.holding(kept))

    def _stop(self) -> None:
        self._stop_surveying()
        for task in filter(None, (self.first_look, self.looking)):
            task.cancel()
        self.first_look = self.looking = None

    def _stop_surveying(self) -> None:
        if self.surveying:
            self.surveying.cancel()

    async def _server(self) -> LanguageServer:
        if (server := self._pool.find(self._key, self._sample)) is None:
            raise ExplainedError(f"{self.name} no longer serves {self._pool.workspace.name(self._sample)}")
        await server.ready()
        return server

    def _at_once(self, server: LanguageServer) -> bool:
        """Whether the whole project is asked for each time."""
        if self._small is None:
            self._small = not self._scan.too_large and len(files_of(server, self._scan)) <= SMALL_PROJECT
        return server.reports.covers_project and self._small

    def _is_cheap_whole(self, server: LanguageServer) -> bool:
        """Only the first pass over a large project is slow."""
        return self._at_once(server) or server.reports.has_checked_project

    def _needs_own_look(self, path: Path) -> bool:
        """A server that walks the project passes over what is ignored or is not UTF-8, unless it is opened."""
        return self._scan.is_ignored(path) or bool(SURROGATE.search(self._pool.workspace.read_or_empty(path).text))

    async def _project(self, server: LanguageServer) -> Found:
        if self._is_cheap_whole(server):
            return only_errors(await server.reports.project())
        return only_errors(await ask_privately(self._pool, server, {}, None))

    async def _files(self, server: LanguageServer, paths: Collection[Path]) -> Found:
        return only_errors(await server.reports.files(paths))

    async def _recheck(self, server: LanguageServer, paths: Collection[Path]) -> Found:
        return await self._files(server, paths)


class BuildAudit(Audit):
    """The project's own compiler, which finds more than its server does but sees only the disk."""

    def __init__(self, pool: ServerPool, search: Search, scan: DiskScan, key: Key, sample: Path) -> None:
        super().__init__(pool, search, scan, key, sample)
        self.name = "cargo check"

    def _at_once(self, server: LanguageServer) -> bool:
        return True

    def _needs_own_look(self, path: Path) -> bool:
        return False

    async def _project(self, server: LanguageServer) -> Found:
        return only_errors(await server.reports.build())

    async def _recheck(self, server: LanguageServer, paths: Collection[Path]) -> Found:
        return {path: [] for path in paths} | await self._project(server)


def files_of(server: LanguageServer, scan: DiskScan) -> list[str]:
    root, suffixes = os.path.join(server.launch.root, ""), server.spec.extensions
    return [file for file in scan.files if file.endswith(suffixes) and file.startswith(root)]
