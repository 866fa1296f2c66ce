"""`lsp`: the language servers' knowledge, asked for by name and answered with the source."""

import asyncio
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.guard.policy import is_secret
from lsp_agent.language.findings import count
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.survey import survey
from lsp_agent.language.symbols import Place, Symbols
from lsp_agent.text.matching import numbered
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search

_SECONDS = 60
_DEFINITION_LINES = 60


class LspArguments(Arguments, frozen=True):
    operation: Literal["definition", "references", "diagnostics"]
    file_path: Annotated[str, Meta(description="A file that declares or uses the symbol")] | None = None
    symbol: Annotated[str, Meta(description="A name, such as parse or Console.print")] | None = None
    line: Annotated[int, Meta(ge=1, description="Chooses between several matches")] | None = None

    @property
    def subject(self) -> str:
        return f"{self.operation} {self.symbol or self.file_path or ''}"

    @property
    def reads(self) -> str | None:
        return self.file_path


class _Navigator:
    def __init__(self, pool: ServerPool, search: Search, scan: DiskScan) -> None:
        self._pool, self._search, self._scan = pool, search, scan
        self._workspace, self._symbols = pool.workspace, Symbols(pool)

    async def __call__(self, arguments: LspArguments, turn: Turn) -> str:
        await self._scan.refresh()
        path = self._workspace.resolve(arguments.file_path) if arguments.file_path else None
        if arguments.operation == "diagnostics":
            return await self._diagnostics(path or self._workspace.root)
        if not arguments.symbol:
            raise ToolError(f"{arguments.operation} needs a symbol.")
        if path and self._workspace.read(path) is None:
            raise ToolError(f"{arguments.file_path} does not exist.")
        for spec in self._pool.serving_any(self._scan.files or ()) if path is None else ():
            self._pool.server(spec)
        try:
            async with asyncio.timeout(_SECONDS):
                place = await self._symbols.locate(arguments.symbol, path, arguments.line and arguments.line - 1)
                if arguments.operation == "definition":
                    return "\n\n".join(map(self._body, _public(await self._symbols.definitions(place))))
                return self._lines(_public(await self._symbols.references(place))) or "No references."
        except TimeoutError:
            raise ToolError(f"The language server did not answer within {_SECONDS} s.") from None

    async def _diagnostics(self, target: Path) -> str:
        found = await survey(self._pool, self._search, [target], _SECONDS)
        lines = [
            f"{item.describe(self._workspace.name(item.path))}\n    {item.source_line[:200]}"
            for item in sorted(found.diagnostics, key=lambda item: not item.is_error)
            if not is_secret(item.path)
        ]
        lines += (f"Not checked: {reason}" for reason in found.unavailable)
        return "\n".join(lines) or f"No errors or warnings in {count(found.files, 'file')}."

    def _body(self, place: Place) -> str:
        first, last = place.start.line, max(place.last_line, place.start.line)
        lines = self._workspace.read_or_empty(place.path).plain_lines[first : last + 1]
        rest = f"\n[It goes on to line {last + 1}.]" if len(lines) > _DEFINITION_LINES else ""
        return f"{self._workspace.name(place.path)}:{first + 1}\n{numbered(lines[:_DEFINITION_LINES], first + 1)}{rest}"

    def _lines(self, places: Sequence[Place]) -> str:
        lines = []
        for path, group in groupby(places, key=lambda place: place.path):
            name, document = self._workspace.name(path), self._workspace.read_or_empty(path)
            for number in dict.fromkeys(place.start.line for place in group):
                lines.append(f"{name}:{number + 1}:{document.line(number)[:300]}")
        return "\n".join(lines)


def _public(places: Sequence[Place]) -> list[Place]:
    return [place for place in places if not is_secret(place.path)]


def navigation_tools(pool: ServerPool, search: Search, scan: DiskScan) -> list[Tool[Any]]:
    description = (
        "Ask the language servers. definition shows a symbol's source, and references its uses. "
        "diagnostics lists the errors in file_path, or in the whole project."
    )
    return [Tool("lsp", description, LspArguments, _Navigator(pool, search, scan))]
