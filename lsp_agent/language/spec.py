"""What a row of the server table says."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct

from lsp_agent.system.wire import Json

PYTHON = (".py", ".pyi")
TYPESCRIPT = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
C = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx")

Markers = tuple[str, ...]
"""Paths relative to a folder. `NAME: PATTERN` is a file whose text matches a regular expression."""


class Options(Struct, frozen=True):
    """What a server is started with."""

    initialization: Mapping[str, Json] = {}
    settings: Mapping[str, Json] = {}
    """By section, as the server asks for them."""
    environment: Mapping[str, str] = {}


class Site(Struct, frozen=True):
    """Where a server is about to start."""

    root: Path
    folder: Path
    """The workspace folder that holds the root. Nothing above it is searched."""
    program: Path
    trusted: bool


class Toolchain(Struct, frozen=True):
    """What a row finds at a site."""

    options: Options = Options()
    description: str = ""
    packages: Path | None = None
    """A folder of installed packages. The server is restarted when it changes."""
    needs_trust: str | None = None
    """What the server would have to run from the project."""
    included: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    """Globs from the root. The server reports nothing for these files, even when they are open."""

    def excludes(self, root: Path, path: Path) -> bool:
        if not (self.included or self.excluded) or not path.is_relative_to(root):
            return False
        from wcmatch import glob

        def matches(patterns: tuple[str, ...]) -> bool:
            whole = [form for pattern in patterns for form in (pattern, f"{pattern}/**")]
            return glob.globmatch(path.relative_to(root), whole, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.NEGATE)

        return matches(self.excluded) or bool(self.included and not matches(self.included))


class ServerSpec(Struct, frozen=True):
    name: str
    command: tuple[str, ...]
    extensions: tuple[str, ...]
    install: str = "Install it, or correct its command in the settings."
    tested: bool = False
    role: str = ""
    """Of the servers with one role, a file gets only one: see `placement`."""
    chosen_by: Markers = ()
    """A project with one of these gets this server for the role."""
    chosen: bool = False
    """The user's settings name it, which outranks the project."""
    stand_in: str | None = None
    """The server that a project which chose this one gets if this one is missing."""
    roots: tuple[Markers, ...] = ()
    """The root is the nearest folder with a marker of the first group that has any; else the workspace folder."""
    project_program: str | None = None
    """The project's own copy of the program, which is used once the project is trusted."""
    project_files: tuple[str, ...] = ()
    """Names of files that configure the server, so that a change to one can add or remove errors."""
    options: Options = Options()
    section: str | None = None
    """The section of the settings that the server also wants as its initialization options."""
    toolchain: Callable[[Site], Toolchain] | None = None
    runs_project_code: str | None = None
    """What of the project it runs, if anything."""
    restricted: Options | None = None
    """Switches that off until the project is trusted, over any setting. Without these, the server waits."""
    unrestrictable: Markers = ()
    """With one of these in the project, the restrictions are not enough."""
    formats_only_with: Markers = ()
    registers_pull: bool = False
    """It takes pulls for diagnostics only if it may register for them after the handshake."""
    pushes_all: bool = False
    """It pushes whatever it would answer to a pull, so the editor needs no pull."""
    knows_only_open: bool = False
    """Soon after its start, or without a project file, it finds the uses of a name only in open files."""
    headers: tuple[str, ...] = ()
    """It parses each file apart, with these included. It must be asked again when one changes, and from each user."""
    announces_quiet: bool = False
    """Its answers are empty until it sends rust-analyzer's `serverStatus` notification."""
    builds: bool = False
    """It can run the project's compiler on the files on disk, by rust-analyzer's `runFlycheck`."""

    def serves(self, path: Path) -> bool:
        return path.suffix in self.extensions


def merged(*layers: Json) -> Json:
    """Tables are merged at every depth. Anything else is replaced by a later layer, unless that is null."""
    result = None
    for layer in layers:
        if isinstance(result, Mapping) and isinstance(layer, Mapping):
            result = {**result, **{key: merged(result.get(key), value) for key, value in layer.items()}}
        elif layer is not None and not (layer == [] and isinstance(result, Mapping)):
            result = layer
    return result
