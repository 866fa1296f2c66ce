"""Decide which servers a file gets, at which root, and with what toolchain."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from lsp_agent.config.trust import is_trusted, trust_record
from lsp_agent.language.spec import Markers, Options, ServerSpec, Site, Toolchain
from lsp_agent.language.toolchains import read_marker, upwards
from lsp_agent.system.paths import canonical
from lsp_agent.system.programs import find_programs
from lsp_agent.workspace.search import NEVER_SOURCE

Key = tuple[str, Path]

_TRUST_ADVICE = "Run `lsp-agent trust` to allow that."


class Launch(Struct, frozen=True):
    """All that one server instance is started from. If any of it changes, the instance is replaced."""

    spec: ServerSpec
    root: Path
    programs: tuple[Path, ...]
    """Tried in turn, since a toolchain manager's shim can be on PATH and not work."""
    toolchain: Toolchain
    restrictions: Options | None
    """None once the project is trusted."""
    search_path: str
    """Without trust it leaves out the project's folders, since servers run `node`, `go` and `cargo` by name."""
    formats: bool
    packages_changed: int
    obstacle: str | None
    """Why it cannot start."""

    @property
    def waits_for_trust(self) -> bool:
        return self.obstacle is not None and self.obstacle.endswith(_TRUST_ADVICE)

    @property
    def key(self) -> Key:
        return self.spec.name, self.root


class Placement:
    """Answers are remembered by folder. Make a new one when the project's layout may have changed."""

    def __init__(self, specs: Sequence[ServerSpec], folders: Sequence[Path], environment: Mapping[str, str]) -> None:
        self.specs, self.folders, self._environment = specs, folders, environment
        self._by_folder: dict[tuple[Path, str], list[Launch]] = {}
        self._launches: dict[Key, Launch] = {}
        self._marked: dict[tuple[Path, Markers], bool] = {}
        self._last_inside: dict[str, Path] = {}
        self._stamps = {record: _modified(record) for record in map(trust_record, folders)}

    @property
    def outdated(self) -> bool:
        """Cheap enough to ask after every command. Environments are ignored folders, so no watcher sees them."""
        return any(_modified(path) != stamp for path, stamp in self._stamps.items())

    def folder_of(self, path: Path) -> Path | None:
        return next((folder for folder in self.folders if path.is_relative_to(folder)), None)

    def holds(self, path: Path) -> bool:
        """In the project, and not among its installed packages."""
        folder = self.folder_of(path)
        return folder is not None and set(path.relative_to(folder).parts).isdisjoint(NEVER_SOURCE)

    def is_skipped(self, path: Path) -> bool:
        """Whether its main server is set to report nothing for it."""
        return any(launch.toolchain.excludes(launch.root, path) for launch in self.launches(path)[:1])

    def launches(self, path: Path) -> list[Launch]:
        """In the order of the table."""
        key = path.parent, path.suffix
        if key not in self._by_folder:
            self._by_folder[key] = self._place(*key)
        return self._by_folder[key]

    def _place(self, start: Path, suffix: str) -> list[Launch]:
        roles: dict[str, list[ServerSpec]] = {}
        for spec in self.specs:
            if suffix in spec.extensions:
                roles.setdefault(spec.role or spec.name, []).append(spec)
        if not roles:
            return []
        if self.holds(start):
            self._last_inside[suffix] = start
        else:
            # A library's file is opened by following a definition, so it goes to the server that led there.
            start = self._last_inside.get(suffix, self.folders[0])
        folders = upwards(start, self.folder_of(start) or start)
        return [self._choose(rivals, folders) for rivals in roles.values()]

    def _choose(self, rivals: list[ServerSpec], folders: list[Path]) -> Launch:
        """The user's choice; else the project's if it can start; else the first that can."""
        wanted = [spec for spec in rivals if self._nearest(folders, spec.chosen_by)]
        wanted += [spec for spec in rivals if any(spec.name == other.stand_in for other in wanted)]
        candidates = [spec for spec in rivals if spec.chosen][-1:] or [*wanted, *rivals]
        launches = (self._launch(spec, folders) for spec in candidates)
        return next((launch for launch in launches if not launch.obstacle), self._launch(candidates[0], folders))

    def _launch(self, spec: ServerSpec, folders: list[Path]) -> Launch:
        root = next(filter(None, (self._nearest(folders, markers) for markers in spec.roots)), folders[-1])
        if (spec.name, root) not in self._launches:
            self._launches[spec.name, root] = self._prepare(spec, upwards(root, folders[-1]))
        return self._launches[spec.name, root]

    def _prepare(self, spec: ServerSpec, folders: list[Path]) -> Launch:
        root, folder = folders[0], folders[-1]
        trusted = is_trusted(folder)
        local = find_programs(str(root / spec.project_program), self._environment) if spec.project_program else []
        # An activated environment puts the project's own programs on PATH.
        programs = [*local, *find_programs(spec.command[0], self._environment)]
        named_by_user = os.path.dirname(spec.command[0]) and not spec.project_program
        allowed = [each for each in programs if trusted or named_by_user or not _is_the_projects(each.parent, folder)]
        entries = self._environment.get("PATH", "").split(os.pathsep)
        toolchain = Toolchain()
        if allowed and spec.toolchain:
            toolchain = spec.toolchain(Site(root, folder, allowed[0], trusted))
        unrestrictable = spec.restricted is None or self._nearest(folders, spec.unrestrictable)
        would_run = toolchain.needs_trust or (spec.runs_project_code if unrestrictable else None)
        obstacle = None
        if not programs:
            obstacle = f"could not start: `{spec.command[0]}` was not found. {spec.install}"
        elif not trusted and (would_run or not allowed):
            obstacle = f"would run code from the project ({would_run or programs[0]}). {_TRUST_ADVICE}"
        for path in filter(None, [root, toolchain.packages]):
            self._stamps[path] = _modified(path)
        return Launch(
            spec,
            root,
            tuple(allowed),
            toolchain,
            None if trusted else spec.restricted,
            os.pathsep.join(entry for entry in entries if trusted or not _is_the_projects(Path(entry), folder)),
            not spec.formats_only_with or self._nearest(folders, spec.formats_only_with) is not None,
            _modified(toolchain.packages) if toolchain.packages else 0,
            obstacle,
        )

    def _nearest(self, folders: list[Path], markers: Markers) -> Path | None:
        for folder in folders if markers else ():
            if (folder, markers) not in self._marked:
                self._marked[folder, markers] = any(_has(folder, marker) for marker in markers)
            if self._marked[folder, markers]:
                return folder
        return None


def _is_the_projects(programs: Path, folder: Path) -> bool:
    """Whether a folder of programs came with the project. Not so in a home folder, or where we were installed."""
    inside = programs.is_relative_to(folder) or canonical(programs).is_relative_to(folder)
    return not programs.is_absolute() or (inside and folder != Path.home() and not programs.is_relative_to(sys.prefix))


def _has(folder: Path, marker: str) -> bool:
    name, _, pattern = marker.partition(": ")
    if pattern:
        return re.search(pattern, read_marker(folder / name), re.MULTILINE) is not None
    return os.path.exists(os.path.join(folder, name))


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
