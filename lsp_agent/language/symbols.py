"""Find a symbol by its name, as models cannot count columns, and follow it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.pool import ServerPool
from lsp_agent.language.server import LanguageServer
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import Json
from lsp_agent.text.document import Document, Position


class SymbolError(ExplainedError):
    """The message tells the model how to ask again."""


class Place(NamedTuple):
    path: Path
    start: Position
    last_line: int


class Symbols:
    def __init__(self, pool: ServerPool) -> None:
        self._pool, self._workspace = pool, pool.workspace

    async def locate(self, symbol: str, path: Path | None, line: int | None) -> Place:
        """`symbol` may be qualified, as in `Console.print`. `line`, from 0, chooses between matches."""
        names = re.findall(r"[\w$]+", symbol.partition("(")[0])
        if not names:
            raise SymbolError(f"{symbol!r} is not a name.")
        places = []
        for file in [path] if path else await self._files_declaring(names[-1]):
            places += await self._declarations(file, names)
        if path and (not places or line is not None):
            places += [use for use in self._uses(path, names[-1]) if use[:2] not in {p[:2] for p in places}]
            places = places if line is not None else places[:1]
        if line is not None and places:
            return min(places, key=lambda place: abs(place.start.line - line))
        if not places:
            raise SymbolError(f"`{symbol}` is not in {self._workspace.name(path) if path else 'the project'}.")
        if len(places) > 1:
            listed = ", ".join(f"{self._workspace.name(p.path)}:{p.start.line + 1}" for p in places[:20])
            raise SymbolError(f"`{symbol}` is declared at {listed}. Choose with file_path and line.")
        return places[0]

    async def definitions(self, place: Place) -> list[Place]:
        """Each runs to the end of its body, where the server's outline gives that."""
        found = []
        for target in await self._follow("definition", place, {}) or [place]:
            name = re.match(r"[\w$]*", self._text(target.path).line(target.start.line)[target.start.column :])
            declared = (
                await self._declarations(target.path, [name[0]]) if name and self._pool.serving(target.path) else []
            )
            found.append(next((other for other in declared if other.start == target.start), target))
        return found

    async def references(self, place: Place) -> list[Place]:
        return await self._follow("references", place, {"context": {"includeDeclaration": True}})

    async def _follow(self, feature: str, place: Place, options: Json) -> list[Place]:
        server = await self._server_for(place.path, f"{feature}Provider")
        with server.holding([place.path]):
            position = self._text(place.path).to_lsp(place.start, server.encoding)
            params = {"textDocument": {"uri": place.path.as_uri()}, "position": position, **options}
            answer = await server.call(f"textDocument/{feature}", params) or []
        texts: dict[str, tuple[Path, Document]] = {}
        places = set()
        for location in answer if isinstance(answer, list) else [answer]:
            uri = location.get("targetUri") or location["uri"]
            span = location.get("targetSelectionRange") or location["range"]
            if uri not in texts and (path := path_of(uri)):
                texts[uri] = path, self._text(path)
            if uri in texts:
                path, text = texts[uri]
                places.add(Place(path, text.from_lsp(span["start"], server.encoding), span["end"]["line"]))
        return sorted(places)

    async def _files_declaring(self, name: str) -> list[Path]:
        files: set[Path | None] = set()
        for server in self._pool.servers:
            await server.ready()
            if server.capabilities.get("workspaceSymbolProvider"):
                found = await server.call("workspace/symbol", {"query": name}) or ()
                files.update(path_of(item["location"]["uri"]) for item in found if item["name"] == name)
        return sorted(filter(None, files))

    async def _declarations(self, path: Path, names: Sequence[str]) -> list[Place]:
        server = await self._server_for(path, "documentSymbolProvider")
        with server.holding([path]):
            outline = await server.call("textDocument/documentSymbol", {"textDocument": {"uri": path.as_uri()}})
        text = self._text(path)
        return [
            Place(path, text.from_lsp(name["start"], server.encoding), item["range"]["end"]["line"])
            for scope, item in _walk(outline or (), path.with_suffix("").parts)
            if scope[-len(names) :] == tuple(names) and (name := item.get("selectionRange"))
        ]

    def _uses(self, path: Path, name: str) -> Iterator[Place]:
        word = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
        for number, line in enumerate(self._text(path).plain_lines):
            if match := word.search(line):
                yield Place(path, Position(number, match.start()), number)

    async def _server_for(self, path: Path, capability: str) -> LanguageServer:
        for server in [self._pool.server(spec) for spec in self._pool.serving(path)]:
            await server.ready()
            if server.capabilities.get(capability):
                return server
        raise SymbolError(f"No language server can do that for {self._workspace.name(path)}. Use grep.")

    def _text(self, path: Path) -> Document:
        return self._workspace.read_or_empty(path)


def _walk(items: Sequence[Json], scope: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Json]]:
    for item in items:
        inner = (*scope, item["name"])
        yield inner, item
        yield from _walk(item.get("children") or (), inner)
