"""Find a symbol by its name, as models cannot count columns, and follow it."""

import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from lsp_agent.language.outline import WORD, Declaration, outline
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.server import LanguageServer
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import Json
from lsp_agent.text.document import Document, Position
from lsp_agent.text.matching import numbered
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search

T = TypeVar("T")

_FILES_TRIED = 40
_FILES_OPENED = 100
SOURCE_LINES = 60


class SymbolError(ExplainedError):
    """The message tells the model how to ask again."""


class Place(NamedTuple):
    path: Path
    start: Position
    last_line: int


class Call(NamedTuple):
    name: str
    """Of the function at the other end."""
    declared: Place
    sites: list[Place]


class Symbols:
    def __init__(self, pool: ServerPool, search: Search, scan: DiskScan) -> None:
        self._pool, self._search, self._scan, self.workspace = pool, search, scan, pool.workspace

    async def locate(self, symbol: str, path: Path | None, line: int | None) -> Place:
        """`symbol` may be qualified, as in `Console.print`. `line`, from 0, chooses between matches."""
        names = _names(symbol)
        places = await self._declaring(names, path)
        uses = await self._uses_meaning(path, names) if path and (line is not None or not places) else []
        if not places and not uses:
            raise SymbolError(f"`{symbol}` is not in {self.workspace.name(path) if path else 'the project'}.")
        if path and line is not None:
            return min(places + uses, key=lambda place: abs(place.start.line - line))
        if len(places := await self._distinct(places)) > 1:
            listed = ", ".join(f"{self.workspace.name(p.path)}:{p.start.line + 1}" for p in places[:20])
            raise SymbolError(f"`{symbol}` is declared at {listed}. Choose with file_path and line.")
        return (places or uses)[0]

    async def declarations(self, symbol: str) -> list[Place]:
        return await self._distinct(await self._declaring(_names(symbol), None))

    def source(self, place: Place) -> str:
        first, last = place.start.line, max(place.last_line, place.start.line)
        lines = self.workspace.read_or_empty(place.path).plain_lines[first : last + 1]
        rest = f"\n[It goes on to line {last + 1}.]" if len(lines) > SOURCE_LINES else ""
        return f"{self.workspace.name(place.path)}:{first + 1}\n{numbered(lines[:SOURCE_LINES], first + 1)}{rest}"

    def word_at(self, place: Place) -> str:
        name = WORD.match(self.workspace.read_or_empty(place.path).line(place.start.line), place.start.column)
        return name[0] if name else ""

    def in_project(self, place: Place) -> bool:
        return self._pool.placement.holds(place.path)

    async def outline(self, path: Path) -> list[Declaration]:
        return await outline(await self.server_for(path, "documentSymbolProvider"), path)

    async def search(self, query: str) -> list[tuple[str, Place]]:
        """Declarations whose names resemble the query, by each main server's own measure."""
        found: list[tuple[str, Place]] = []
        for server, symbols in await self._resembling(query):
            texts: dict[str, tuple[Path, Document]] = {}
            found += (
                (each["name"], place) for each in symbols for place in self._places(server, [each["location"]], texts)
            )
        return found

    async def names(self, query: str) -> list[tuple[str, Path]]:
        """As `search` finds them, with only their files, so that none has to be read."""
        path = cache(path_of)
        found = (each for _, symbols in await self._resembling(query) for each in symbols)
        return [(each["name"], file) for each in found if (file := path(each["location"]["uri"]))]

    async def _resembling(self, query: str) -> list[tuple[LanguageServer, list[Json]]]:
        found = []
        is_ours = cache(lambda uri: (path := path_of(uri)) is not None and self._pool.placement.holds(path))
        for key, sample in self._pool.main_servers(self._scan.files).items():
            if (server := self._pool.find(key, sample)) is None:
                continue
            await server.ready()
            if server.can("workspaceSymbolProvider"):
                # Some servers know no project until one of its files is open.
                with server.mirror.holding([sample]):
                    async with self._opening_mentions(server, query if WORD.fullmatch(query) else ""):
                        symbols = await server.call("workspace/symbol", {"query": query}) or ()
                found.append((server, [each for each in symbols if is_ours(each["location"]["uri"])]))
        return found

    async def with_body(self, place: Place) -> Place:
        """Runs on to the end of the declaration, where the server's outline gives that."""
        declared = await self._outline_if_served(place.path)
        return next((_place(place.path, found) for found in declared if found.start.line == place.start.line), place)

    async def ask(self, method: str, capability: str, place: Place, **options: Json) -> tuple[LanguageServer, Json]:
        server = await self.server_for(place.path, capability)
        with server.mirror.holding([place.path]):
            position = self.workspace.read_or_empty(place.path).to_lsp(place.start, server.encoding)
            params = {"textDocument": {"uri": place.path.as_uri()}, "position": position, **options}
            return server, await server.call(f"textDocument/{method}", params)

    async def follow(self, feature: str, place: Place, **options: Json) -> list[Place]:
        server, answer = await self.ask(feature, f"{feature}Provider", place, **options)
        return sorted(set(self._places(server, [answer] if isinstance(answer, dict) else answer or (), {})))

    async def calls(self, direction: str, place: Place) -> list[Call]:
        """`direction` is incoming or outgoing."""
        server = await self.server_for(place.path, "callHierarchyProvider")
        calls, texts = [], dict[str, tuple[Path, Document]]()
        with server.mirror.holding([place.path]):
            for item in ((await self.ask("prepareCallHierarchy", "callHierarchyProvider", place))[1] or ())[:1]:
                for call in await server.call(f"callHierarchy/{direction}Calls", {"item": item}) or ():
                    other = call.get("from") or call["to"]
                    sites = [{"uri": call.get("from", item)["uri"], "range": span} for span in call["fromRanges"]]
                    for declared in self._places(
                        server, [{"uri": other["uri"], "range": other["selectionRange"]}], texts
                    ):
                        calls.append(Call(other["name"], declared, sorted(self._places(server, sites, texts))))
        return sorted(calls, key=lambda call: call.sites)

    async def server_for(self, path: Path, capability: str) -> LanguageServer:
        for server in self._pool.serving(path):
            await server.ready()
            if server.can(capability):
                return server
        raise SymbolError(f"No language server can do that for {self.workspace.name(path)}. Use grep.")

    async def everywhere(
        self, place: Place, ask: Callable[[Place], Awaitable[list[T]]], file: Callable[[T], Path]
    ) -> list[T]:
        """An answer about the whole project, also from a server that may have no index of it.

        The files that mention the name are opened. clangd still treats a header's static function as one for
        each file, so the question is put again from each file that the answer so far leaves out.
        """
        server = await self.server_for(place.path, "definitionProvider")
        word = self.word_at(place)
        async with self._opening_mentions(server, word) as users:
            found = await ask(place)
            others = [path for path in users if server.spec.headers and path != place.path]
            for use in (use for path in others for use in self._uses(path, word)[:1]):
                covered = set(map(file, found))
                if use.path not in covered and len(await self._distinct([place, use])) == 1:
                    found += [each for each in await ask(use) if file(each) not in covered]
        return sorted(found, key=file)

    @contextlib.asynccontextmanager
    async def _opening_mentions(self, server: LanguageServer, word: str) -> AsyncIterator[list[Path]]:
        users = await self.files_mentioning(word, server) if word and server.spec.knows_only_open else []
        with server.mirror.holding(users[:_FILES_OPENED]):
            for path in users[:_FILES_OPENED]:
                await outline(server, path)  # It is answered once the file has been parsed.
            yield users[:_FILES_OPENED]

    async def files_mentioning(self, name: str, server: LanguageServer) -> list[Path]:
        mentions = await self._search.mentions([name], server.launch.root, server.spec.extensions)
        return [path for path in map(Path, sorted(mentions)) if server.owns(path)]

    async def _outline_if_served(self, path: Path) -> list[Declaration]:
        return await self.outline(path) if self._pool.placement.launches(path) else []

    async def _declaring(self, names: tuple[str, ...], path: Path | None) -> list[Place]:
        return [
            _place(file, found)
            for file in ([path] if path else await self._files_declaring(names[-1]))
            for found in await self.outline(file)
            if _is_called(names, file, found)
        ]

    async def _files_declaring(self, name: str) -> list[Path]:
        """Where the servers' indexes know nothing, as before they are built, the files that hold the word are tried."""
        files = {place.path for found, place in await self.search(name) if WORD.findall(found)[-1:] == [name]}
        for server in () if files else self._pool.servers:
            if server.running and server.can("documentSymbolProvider"):
                files.update((await self.files_mentioning(name, server))[:_FILES_TRIED])
        return sorted(files)

    async def _uses_meaning(self, path: Path, names: tuple[str, ...]) -> list[Place]:
        """A qualified name must be written so, as in `self.size`, or lead to a declaration of that name."""
        uses, text = self._uses(path, names[-1]), self.workspace.read_or_empty(path)
        written = re.compile(rf"(?<![\w$]){re.escape(names[-2])}(\.|::|->)$") if names[1:] else None
        meant = []
        for use in uses:
            lead = text.line(use.start.line)[: use.start.column]
            if not written or written.search(lead) or await self._leads_to(use, names):
                meant.append(use)
        return meant

    async def _leads_to(self, use: Place, names: tuple[str, ...]) -> bool:
        for target in await self.follow("definition", use):
            declared = await self._outline_if_served(target.path)
            if any(each.start.line == target.start.line and _is_called(names, target.path, each) for each in declared):
                return True
        return False

    async def _distinct(self, places: Sequence[Place]) -> list[Place]:
        """An import, an overload or a prototype declares a name too, but is one with what it leads to."""
        distinct: list[Place] = []
        seen: set[tuple[Path, Position]] = set()
        for place in places:
            same = {each[:2] for each in (place, *(await self.follow("definition", place) if places[1:] else ()))}
            if seen.isdisjoint(same):
                distinct.append(place)
            seen |= same
        return distinct

    def _places(
        self, server: LanguageServer, locations: Sequence[Json], texts: dict[str, tuple[Path, Document]]
    ) -> Iterator[Place]:
        for location in locations:
            uri = location.get("targetUri") or location["uri"]
            span = location.get("targetSelectionRange") or location.get("range")
            if uri not in texts and (path := path_of(uri)):
                texts[uri] = path, self.workspace.read_or_empty(path)
            if uri in texts and span:
                path, text = texts[uri]
                yield Place(path, text.from_lsp(span["start"], server.encoding), span["end"]["line"])

    def _uses(self, path: Path, name: str) -> list[Place]:
        """Lines that look like comments come last."""
        lines = self.workspace.read_or_empty(path).plain_lines
        uses = [
            Place(path, Position(number, word.start()), number)
            for number, line in enumerate(lines)
            for word in (WORD.finditer(line) if name in line else ())
            if word[0] == name
        ]
        return sorted(uses, key=lambda use: lines[use.last_line].lstrip().startswith(("# ", "//", "/*", "* ", '"""')))


def _names(symbol: str) -> tuple[str, ...]:
    if not (names := tuple(WORD.findall(re.sub(r"(?<=\w)\(.*", "", symbol)))):
        raise SymbolError(f"{symbol!r} is not a name.")
    return names


def _is_called(names: tuple[str, ...], path: Path, declaration: Declaration) -> bool:
    is_alike = declaration.names[-1] == names[-1]  # Taking a path apart is too slow for each of a long outline.
    return is_alike and (*path.with_suffix("").parts, *declaration.names)[-len(names) :] == names


def _place(path: Path, declaration: Declaration) -> Place:
    return Place(path, declaration.start, declaration.lines[-1])
