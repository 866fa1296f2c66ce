"""One server's part in a turn's checks: the errors known before each change, and the files owed a look after it.

Errors are learned silently for a file that is not owed, so only what the agent's changes did is ever news.
The changed files and their likely dependents are looked at first, and the rest of a large project later.
"""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Collection, Sequence
from pathlib import Path

from msgspec import Struct

from lsp_agent.language.dependents import Dependents, find_dependents
from lsp_agent.language.diagnostics import Diagnostic, compare
from lsp_agent.language.placement import Key
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.reports import Found
from lsp_agent.language.server import LanguageServer
from lsp_agent.system.errors import ExplainedError
from lsp_agent.text.document import SURROGATE
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search

# Up to this many files, a server that covers the project rechecks all of it about as fast as a few.
SMALL_PROJECT = 300
MAX_LATE_FILES = 500
_SWEEP_SECONDS = 60
_LULL_SECONDS = 0.2
FAULTS = (ExplainedError, KeyError, TypeError, ValueError, AttributeError)


class Finding(Struct):
    """What one answer adds to a check."""

    new: list[Diagnostic] = []
    fixed: list[Diagnostic] = []
    maybe_old: list[Diagnostic] = []
    """In changed files that the server had not looked at before."""
    unattributed: list[Diagnostic] = []
    """In dependents that it had not looked at before."""
    failure: str | None = None


class Audit:
    def __init__(self, pool: ServerPool, search: Search, scan: DiskScan, key: Key, sample: Path) -> None:
        self._pool, self._search, self._scan, self._key, self._sample = pool, search, scan, key, sample
        self.name = key[0]
        self._known: Found = {}
        self._knows_all = False
        self._small: bool | None = None
        self.changed: set[Path] = set()
        self._likely: set[Path] = set()
        self._later: dict[Path, None] = {}
        self._project_owed = False
        self._plan: Dependents | None = None
        """For the edits that are about to be made."""
        self._unplanned = False
        self._answers: list[tuple[Found, bool] | str] = []
        self.introduced: list[Diagnostic] = []
        self.hurry = asyncio.Event()
        """Set while something is waiting for the background work."""
        self._kept_open = contextlib.ExitStack()
        self.surveying: asyncio.Task[None] | None = None
        self.looking: asyncio.Task[None] | None = None
        self.first_look: asyncio.Task[None] | None = None

    @property
    def server(self) -> LanguageServer:
        if (server := self._pool.find(self._key, self._sample)) is None:
            raise ExplainedError(f"{self.name} no longer serves {self._pool.workspace.name(self._sample)}")
        return server

    @property
    def owes(self) -> bool:
        return bool(self.changed or self._likely or self._later or self._project_owed)

    def is_main_for(self, path: Path) -> bool:
        return any(launch.key == self._key for launch in self._pool.placement.launches(path)[:1])

    def survey(self) -> None:
        """Learn the project's errors while nothing is owed, for changes whose reach cannot be told beforehand."""
        if not self.owes and (self.surveying is None or self.surveying.cancelled()):
            self.surveying = asyncio.create_task(self._survey())

    async def prepare(self, edits: Sequence[FileEdit]) -> None:
        """Learn the present errors of what these edits, or with none a command, may break."""
        self._plan = None
        with contextlib.suppress(*FAULTS):  # The look afterwards meets the same fault, and reports it.
            server = self.server
            await server.ready()
            paths = {edit.path for edit in edits}
            if self._at_once(server):
                if not self.owes:
                    self._learn(await self._project(server), whole=True)
                wanted = set(filter(self._needs_own_look, paths))
            elif edits and server.reports.crosses_files:
                self._stop_surveying()
                self._plan = await find_dependents(self._search, server, self._its_files(server), paths, edits)
                wanted = paths | set(self._plan.likely)
                # They are asked about twice, and often again at the next edit. Opening one can mean parsing it anew.
                with self._kept_open:
                    self._kept_open = contextlib.ExitStack()
                    self._kept_open.enter_context(
                        server.mirror.holding(filter(Path.is_file, filter(server.owns, wanted)))
                    )
            else:
                wanted = paths or set(filter(server.owns, server.workspace.buffers))
            self._learn(await self._files(server, [path for path in wanted if not self._is_owed(path)]))

    def record(self, paths: Collection[Path], created: Collection[Path]) -> None:
        self.stop()
        self._answers.clear()
        self.hurry.clear()
        self.changed.update(paths)
        self._known |= {path: [] for path in paths if path in created and path not in self._known}
        self._unplanned |= self._plan is None
        self._owe(self._plan or Dependents([], []))
        self._plan = None

    def look(self) -> bool:
        """Start on what is owed. False if that is under way or done."""
        if self.looking or not self.owes:
            return False
        self.first_look = asyncio.create_task(self._noting_faults(self._look_first()))
        self.looking = asyncio.create_task(self._noting_faults(self._look_later(self.first_look)))
        return True

    def findings(self) -> list[Finding]:
        """Takes the answers that have come."""
        answers = self._answers.copy()
        self._answers.clear()
        findings = [self._forgive(answer) if isinstance(answer, str) else self._settle(*answer) for answer in answers]
        if self.looking and self.looking.done():
            self.looking = None
        return findings

    async def still_broken(self) -> None:
        """Drop from `introduced` what has gone since, as the user may have mended it."""
        with contextlib.suppress(*FAULTS):
            now = await self._recheck(self.server, {error.path for error in self.introduced})
            self.introduced = compare(_by_file(self.introduced), now).kept

    def stop(self) -> None:
        self._stop_surveying()
        for task in filter(None, (self.first_look, self.looking)):
            task.cancel()
        self.first_look = self.looking = None

    def close(self) -> None:
        self.stop()
        self._kept_open.close()

    async def _look_first(self) -> None:
        server = self.server
        await server.ready()
        if self._at_once(server):
            own = await self._files(server, list(filter(self._needs_own_look, self.changed)))
            self._answers.append((await self._project(server) | own, True))
            return
        if self._unplanned and server.reports.crosses_files:
            self._owe(await find_dependents(self._search, server, self._its_files(server), self.changed, ()))
        self._unplanned = False
        self._project_owed = server.reports.covers_project
        self._answers.append((await self._files(server, self.changed | self._likely, self.changed), False))

    async def _look_later(self, first: Awaitable[None]) -> None:
        await first
        if self._project_owed or self._later:
            await self._lull()
        server = self.server
        if any(isinstance(answer, str) for answer in self._answers):
            return
        if self._project_owed:
            self._answers.append((await self._project(server), True))
        elif later := [path for path in self._later if path not in self._likely and path not in self.changed]:
            found: Found = {}
            for path in later[:MAX_LATE_FILES]:  # One at a time, so that the next change waits for one at most.
                found |= await self._files(server, [path])
            self._answers.append((found, False))
            if later[MAX_LATE_FILES:]:
                self._answers.append(f"{len(later) - MAX_LATE_FILES} less likely dependents, which are too many.")

    async def _lull(self) -> None:
        """Another change at once would make the work void, and wait behind it."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.hurry.wait(), _LULL_SECONDS)

    async def _noting_faults(self, work: Awaitable[None]) -> None:
        try:
            await work
        except ExplainedError as error:
            self._answers.append(f"{error}".removesuffix(".") + ".")
        except FAULTS as error:
            self._answers.append(f"{self.name} sent a malformed answer ({error!r}).")

    def _settle(self, found: Found, whole: bool) -> Finding:
        if whole:
            # The project's report passes over files that needed a look of their own.
            gone = [path for path, errors in self._known.items() if errors and path not in found]
            found = {path: [] for path in gone if not (path.exists() and self._needs_own_look(path))} | found
        seen = {path: errors for path, errors in found.items() if self._knows(path)}
        comparison = compare({path: self._known.get(path, []) for path in seen}, seen)
        unseen = found.keys() - seen.keys()
        maybe_old = [error for path in unseen & self.changed for error in found[path]]
        unattributed = [error for path in unseen - self.changed for error in found[path]]
        untouched = [error for error in self.introduced if error.path not in found]
        self.introduced = untouched + compare(_by_file([e for e in self.introduced if e.path in found]), found).kept
        self._known |= found
        self._knows_all |= whole
        self._clear(None if whole else found.keys())
        return Finding(comparison.new, comparison.gone, maybe_old, unattributed)

    def _forgive(self, failure: str) -> Finding:
        """What could not be looked at is not asked for again, and what was known of it no longer holds."""
        for path in self.changed:
            self._known.pop(path, None)
        self._clear(None)
        return Finding(failure=failure)

    def _owe(self, dependents: Dependents) -> None:
        self._likely.update(dependents.likely)
        self._later |= dict.fromkeys(dependents.others)

    def _clear(self, paths: Collection[Path] | None) -> None:
        self._project_owed &= paths is not None
        self.changed = set() if paths is None else self.changed.difference(paths)
        self._likely = set() if paths is None else self._likely.difference(paths)
        self._later = {} if paths is None else {path: None for path in self._later if path not in paths}

    def _learn(self, found: Found, *, whole: bool = False) -> None:
        self._known = found if whole else self._known | found
        self._knows_all |= whole

    def _knows(self, path: Path) -> bool:
        return self._knows_all or path in self._known

    def _is_owed(self, path: Path) -> bool:
        listed = path in self._likely or path in self._later or self._project_owed
        return path in self.changed or (listed and self._knows(path))

    async def _survey(self) -> None:
        with contextlib.suppress(*FAULTS, TimeoutError):
            server = self.server
            await server.ready()
            if self._at_once(server) or server.reports.covers_project:
                if not self._knows_all:
                    self._learn(await self._project(server), whole=True)
            elif server.reports.crosses_files:
                await self._lull()
                async with asyncio.timeout(_SWEEP_SECONDS):
                    for path in map(Path, self._its_files(server)):
                        if path not in self._known:
                            self._learn(await self._files(server, [path]))

    def _stop_surveying(self) -> None:
        if self.surveying:
            self.surveying.cancel()

    def _at_once(self, server: LanguageServer) -> bool:
        """Whether the whole project is asked for each time."""
        if self._small is None:
            self._small = not self._scan.too_large and len(self._its_files(server)) <= SMALL_PROJECT
        return server.reports.covers_project and self._small

    def _its_files(self, server: LanguageServer) -> list[str]:
        root = os.path.join(server.launch.root, "")
        return [file for file in self._scan.files if file.endswith(server.spec.extensions) and file.startswith(root)]

    def _needs_own_look(self, path: Path) -> bool:
        """A server that walks the project passes over what is ignored or is not UTF-8, unless it is opened."""
        return self._scan.is_ignored(path) or bool(SURROGATE.search(self._pool.workspace.read_or_empty(path).text))

    async def _project(self, server: LanguageServer) -> Found:
        return _errors(await server.reports.project())

    async def _files(self, server: LanguageServer, paths: Collection[Path], held: Collection[Path] = ()) -> Found:
        """Changed files are held open meanwhile, as a server that watches the disk itself may lag behind it."""
        with server.mirror.holding(path for path in held if server.owns(path) and path.is_file()):
            return _errors(await server.reports.files(paths))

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
        return _errors(await server.reports.build())

    async def _recheck(self, server: LanguageServer, paths: Collection[Path]) -> Found:
        return await self._project(server)


def _errors(found: Found) -> Found:
    return {path: [item for item in items if item.is_error] for path, items in found.items()}


def _by_file(errors: Sequence[Diagnostic]) -> Found:
    found: Found = {}
    for error in errors:
        found.setdefault(error.path, []).append(error)
    return found
