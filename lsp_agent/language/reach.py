"""Which files of a Python project a change can give errors, so that a large one need not be checked whole.

A change affects the names that its statements bind, and the names whose statements use those. A file that imports an
affected name is reached, and has affected names in its turn.
"""

import asyncio
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from uuid import uuid4
from weakref import WeakKeyDictionary

from lsp_agent.language.dependents import module_word
from lsp_agent.language.python_modules import EVERY_NAME, Module, module_of
from lsp_agent.language.server import LanguageServer
from lsp_agent.system.wire import RpcError
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.search import Search, within

# Past these, it is about as quick to check the whole project.
MAX_REACH = 200
_MAX_WORDS = 1000
_FEW = 20
# It is quicker to read so many files than to search the project again.
_VERY_FEW = 5
# The files below such a module take names from it without naming it.
_OVER_A_FOLDER = ("__init__", "conftest")
_STARS = ("import *", "import*")
# After a module's name, these say that it is taken whole: as a value, under an alias, or by a star.
_WHOLE = r"(?:\s*(?:[,)\]};#\\]|$)|\s+(?:as|if|else|or|and|for)\b|[\s\\]+import\s*\*)"
# The second kind of line goes on with an import that began above.
_IMPORTING = re.compile(r"import|^(?:\w+(?: +as +\w+)? *(?:, *|(?=[)\\#])|$))+(?:[)\\#].*)?$")
_PLAIN_IMPORT = re.compile(r"(?:from|import) (?!.*(?:\sas\s|[*;\\])).*")
_ITSELF = ""
"""Among a module's affected names, it says that the module has come or gone."""
# Its first line is an error to any checker, and its last only to one that infers a function's result.
_PROBE = "a: str = 1\ndef f(): return 1\nb: str = f()\n"
_probed: "WeakKeyDictionary[LanguageServer, bool]" = WeakKeyDictionary()

Names = Mapping[Path, set[str]]


class _UnboundedError(Exception):
    pass


async def find_reach(search: Search, server: LanguageServer, edits: Collection[FileEdit]) -> list[Path] | None:
    """Ask once the edits are made. None if any file may be reached."""
    if any(edit.path.suffix != ".py" for edit in edits):
        return None
    reach = _Reach(search, server, await _infers_results(server))
    try:
        news = await asyncio.to_thread(reach.start, edits)
        while news:
            news = await asyncio.to_thread(reach.spread, news, await reach.suspects(news))
    except _UnboundedError:
        return None
    return [path for path in reach.affected if server.owns(path)]


class _Reach:
    def __init__(self, search: Search, server: LanguageServer, infers_results: bool) -> None:
        self._search, self._server, self._infers_results = search, server, infers_results
        self.affected: defaultdict[Path, set[str]] = defaultdict(set)
        self._holders: dict[str, set[str]] = {}
        """For each word that has been searched for, the files that hold it."""

    def start(self, edits: Iterable[FileEdit]) -> Names:
        changed: defaultdict[Path, set[str]] = defaultdict(set)
        for edit in edits:
            before, after = (self._module(edit.path, text) for text in (edit.before, edit.after))
            names = before.differing_names(after)
            exports = names & {"__all__"}
            names |= {EVERY_NAME} if exports else after.depending_on(names)
            if not (edit.before and edit.after):
                if _alters_other_imports(edit.path):
                    raise _UnboundedError
                names.add(_ITSELF)
            changed[edit.path] |= _spelled_out(names, before, after) | exports
        return self._note(changed)

    async def suspects(self, news: Names) -> dict[Path, Document]:
        """The files that name one of those modules, and that may take one of those names from it."""
        clues = {path: _clues(path, names) for path, names in news.items()}
        words = set[str]().union(*clues.values())
        await self._look_up({*map(module_word, news), *(words if len(words) <= _FEW else ())})
        found = await self._taking_whole(news)
        # A script has many common names, which are slow to search for, and few files that name it.
        for path in news if len(words) > _FEW else ():
            if len(self._naming(path)) <= _FEW and path.stem not in _OVER_A_FOLDER:
                found |= self._naming(path)
                del clues[path]
        await self._look_up(set[str]().union(*clues.values()))
        for path, its in clues.items():
            holders = set[str]().union(*(self._holders[word] for word in its))
            found |= holders & self._naming(path)
            if path.stem in _OVER_A_FOLDER:
                found.update(within(holders, {str(path.parent)}))
        if len(found) + len(self.affected) > MAX_REACH:
            raise _UnboundedError
        return {path: self._server.workspace.read_or_empty(path) for path in map(Path, sorted(found))}

    def spread(self, news: Names, suspects: Mapping[Path, Document]) -> Names:
        reached = {}
        for path, text in suspects.items():
            module = self._module(path, text)
            bound, used = set[str](), set[str]()
            for origin, names in news.items():
                bound.update(_imported_from(origin, names, module))
                if origin.stem == "conftest":  # A test takes a fixture by its name alone.
                    used |= names & module.words
                owner = module_word(origin)
                used.update(name for name in names if (owner, name) in module.attributes)
                if "__all__" in names and ("__all__" in used or any(e.name == "__all__" for e in module.imports)):
                    raise _UnboundedError
                if _is_value(origin, module):
                    used.add(owner)
            if bound or used:
                if path.stem == "__builtins__" or "-stubs/" in path.as_posix():
                    raise _UnboundedError  # Its path does not tell who takes names from it.
                reached[path] = _spelled_out(bound | module.depending_on(bound | used), module)
        return self._note(reached)

    async def _taking_whole(self, modules: Collection[Path]) -> set[str]:
        """The files that may hand one of those modules on, and so need not spell any name in it."""
        found = {file for path in modules if len(self._naming(path)) <= _VERY_FEW for file in self._naming(path)}
        if not (common := [path for path in modules if len(self._naming(path)) > _VERY_FEW]):
            return found
        words = "|".join(re.escape(module_word(path)) for path in common)
        pattern = rf"\b(?:{words}){_WHOLE}|(?:import_module|__import__)\(.*\b(?:{words})\b"
        matches = await self._search.grep(pattern, self._server.launch.root, "*.py*")
        if not matches.complete:
            raise _UnboundedError
        for path in common:
            found.update(file for file in self._naming(path) if _may_take_whole(path, matches.lines.get(file, ())))
        return found

    def _naming(self, module: Path) -> set[str]:
        return self._holders[module_word(module)] - {str(module)}

    def _module(self, path: Path, text: Document | None) -> Module:
        return module_of(path, text.plain if text else "", self._infers_results)

    def _note(self, found: Names) -> Names:
        """Returns the names that are news."""
        news = {path: names - self.affected[path] for path, names in found.items()}
        for path, names in news.items():
            self.affected[path] |= names
        return {path: names for path, names in news.items() if names}

    async def _look_up(self, words: set[str]) -> None:
        if len(words := words - self._holders.keys()) > _MAX_WORDS:
            raise _UnboundedError
        if not words:
            return
        root, suffixes = self._server.launch.root, self._server.spec.extensions
        # An ignored file is not checked, but it can be imported and so hand a name on.
        found = await self._search.mentions(sorted(words, key=len, reverse=True), root, suffixes, ignored_too=True)
        self._holders |= {word: set() for word in words}
        for file, held in found.items():
            for word in held & words:
                self._holders[word].add(file)


async def _infers_results(server: LanguageServer) -> bool:
    """It decides how far a change in a function's body goes, and a new version of ty may begin to, so it is tried."""
    if server not in _probed:
        document = {"uri": f"untitled:lsp-agent-{uuid4().hex}.py"}
        opened = document | {"languageId": "python", "version": 1, "text": _PROBE}
        server.notify("textDocument/didOpen", {"textDocument": opened})
        try:
            report = await server.call("textDocument/diagnostic", {"textDocument": document})
            _probed[server] = {item["range"]["start"]["line"] for item in report["items"]} != {0}
        except RpcError:
            return True
        finally:
            server.notify("textDocument/didClose", {"textDocument": document})
    return _probed[server]


def _clues(path: Path, names: set[str]) -> set[str]:
    """A file that takes any of the names from the module holds one of these."""
    return {name or module_word(path) for name in names} | set(_STARS)


def _package_word(path: Path) -> str:
    return path.parents[path.stem == "__init__"].name


def _alters_other_imports(path: Path) -> bool:
    """When it comes or goes: those of the modules below it, of its folder, or of the libraries."""
    hides_library = path.stem in sys.stdlib_module_names and not path.with_name("__init__.py").exists()
    return path.stem == "__init__" or not path.parent.is_dir() or hides_library


def _may_take_whole(origin: Path, numbered_lines: Iterable[str]) -> bool:
    """Judged by a file's lines that match `_WHOLE`. Most are a plain import, or about a variable of the same name."""
    word = module_word(origin)
    lines = [line.partition(":")[2].strip() for line in numbered_lines if word in line]
    lines = [line for line in lines if not line.startswith(("#", ">>>"))]
    in_reach = any(_IMPORTING.search(line) or f"{_package_word(origin)}.{word}" in line for line in lines)
    return in_reach and not all(map(_PLAIN_IMPORT.fullmatch, lines))


def _is_value(origin: Path, module: Module) -> bool:
    word = module_word(origin)
    imported = any(each.bound_as in (word, EVERY_NAME) for each in module.imports)
    in_reach = imported or (_package_word(origin), word) in module.attributes
    return word in module.imported_by_call or (in_reach and word in module.values)


def _imported_from(origin: Path, names: set[str], module: Module) -> Iterator[str]:
    """The names that the module binds to those of the origin, or to the origin itself under another name."""
    place = (origin.parent if origin.stem == "__init__" else origin.with_suffix("")).as_posix()
    for source, name, bound_as in module.imports:
        steps = f"{source}/{name}".removesuffix("/").split("/")
        if name == EVERY_NAME and place.endswith(source):
            yield from names - {_ITSELF}
        takes_a_name = name and name in names and place.endswith(source)
        # It may be had from any module that has imported it.
        is_alias = steps[-1] == module_word(origin) and bound_as not in (steps[-1], name or steps[1])
        # A new module hides a folder or a library of its name, with all that is in that.
        ways = list(accumulate(steps, "{}/{}".format))[1:] if _ITSELF in names else ()
        if takes_a_name or is_alias or any(map(place.endswith, ways)):
            yield bound_as


def _spelled_out(names: set[str], *versions: Module) -> set[str]:
    if EVERY_NAME in names:
        if any(each.name == EVERY_NAME for module in versions for each in module.imports):
            raise _UnboundedError
        names = names.union(*(each.binds for module in versions for each in module.statements)) - {EVERY_NAME}
    if "__getattr__" in names:
        raise _UnboundedError
    return names - {"__all__"}
