"""`lsp`: the language servers' knowledge, asked for by name and answered with the source."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.language.outline import describe_outline
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.refactoring import quick_fix, rename
from lsp_agent.language.survey import survey
from lsp_agent.language.symbols import Place, SymbolError, Symbols
from lsp_agent.system.aside import aside_if_many
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.wire import Json
from lsp_agent.text.phrases import count
from lsp_agent.workspace.change import Change
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search

_SECONDS = 60
_OUTLINE_SECONDS = 3
_SYMBOLS_SHOWN = 60
_LINE_LENGTH = 300

Operation = Literal[
    "definition",
    "references",
    "hover",
    "document_symbols",
    "workspace_symbols",
    "implementation",
    "call_hierarchy",
    "incoming_calls",
    "outgoing_calls",
    "diagnostics",
    "rename",
    "quick_fix",
]


class LspArguments(Arguments, frozen=True):
    operation: Operation
    file_path: Annotated[str, Meta(description="A file that declares or uses the symbol")] | None = None
    symbol: Annotated[str, Meta(description="A name, such as parse or Console.print")] | None = None
    line: Annotated[int, Meta(ge=1, description="Chooses between several matches")] | None = None
    new_name: str | None = None

    @property
    def subject(self) -> str:
        return f"{self.operation} {self.symbol or self.file_path or ''}"

    @property
    def writes(self) -> bool:
        return self.operation in ("rename", "quick_fix")

    @property
    def reads(self) -> str | None:
        return self.file_path

    def need(self, name: Literal["file_path", "symbol", "new_name"]) -> str:
        if not (value := getattr(self, name)):
            raise ToolError(f"{self.operation} needs {name}.")
        return str(value)


class Navigator:
    def __init__(self, pool: ServerPool, search: Search, scan: DiskScan) -> None:
        self._pool, self._search, self._scan = pool, search, scan
        self._workspace, self._symbols = pool.workspace, Symbols(pool, search, scan)
        self._operations: dict[Operation, Callable[[LspArguments], Awaitable[str | Change]]] = {
            "definition": self._definition,
            "references": self._references,
            "hover": self._hover,
            "document_symbols": self._document_symbols,
            "workspace_symbols": self._workspace_symbols,
            "implementation": self._implementation,
            "call_hierarchy": lambda arguments: self._calls(arguments, "incoming", "outgoing"),
            "incoming_calls": lambda arguments: self._calls(arguments, "incoming"),
            "outgoing_calls": lambda arguments: self._calls(arguments, "outgoing"),
            "diagnostics": self._diagnostics,
            "rename": self._rename,
            "quick_fix": self._quick_fix,
        }

    async def __call__(self, arguments: LspArguments, turn: Turn) -> str | Change:
        await self._scan.refresh()
        try:
            # Listing diagnostics has a deadline for each server, and says which missed it.
            async with asyncio.timeout(None if arguments.operation == "diagnostics" else _SECONDS):
                return await self._operations[arguments.operation](arguments)
        except TimeoutError:
            raise ToolError(f"The language server did not answer within {_SECONDS} s.") from None

    async def outline(self, path: Path, size: int) -> str:
        """For `read`, which does without if there is none to be had quickly."""
        with contextlib.suppress(ExplainedError, TimeoutError):
            async with asyncio.timeout(_OUTLINE_SECONDS):
                declared = await self._symbols.outline(path)
                return await aside_if_many(len(declared), describe_outline, declared, size)
        return ""

    async def _definition(self, arguments: LspArguments) -> str:
        place = await self._locate(arguments)
        places = await self._symbols.follow("definition", place) or [place]
        self._refuse_withheld(places, arguments)
        return await self._bodies(places)

    async def _implementation(self, arguments: LspArguments) -> str:
        return await self._bodies(await self._everywhere(arguments, "implementation")) or "No implementations."

    async def _references(self, arguments: LspArguments) -> str:
        found = await self._everywhere(arguments, "references", context={"includeDeclaration": True})
        return self._lines(found) or "No references."

    async def _everywhere(self, arguments: LspArguments, feature: str, **options: Json) -> list[Place]:
        follow = partial(self._symbols.follow, feature, **options)
        return await self._symbols.everywhere(await self._locate(arguments), follow, lambda place: place.path)

    async def _hover(self, arguments: LspArguments) -> str:
        place = await self._locate(arguments)
        with contextlib.suppress(SymbolError):  # A hover shows a constant's value, wherever that was written.
            self._refuse_withheld(await self._symbols.follow("definition", place), arguments)
        _, answer = await self._symbols.ask("hover", "hoverProvider", place)
        return f"{self._lines([place])}\n{_markup(answer and answer['contents']).strip() or 'Nothing is known of it.'}"

    async def _document_symbols(self, arguments: LspArguments) -> str:
        path = self._existing(arguments.need("file_path"))
        document = self._workspace.read_or_empty(path)
        lines = (
            f"{each.lines.start + 1}-{each.lines.stop}\t{document.line(each.start.line)[:_LINE_LENGTH]}"
            for each in await self._symbols.outline(path)
        )
        return "\n".join(dict.fromkeys(lines)) or "It declares nothing."

    async def _workspace_symbols(self, arguments: LspArguments) -> str:
        query = arguments.need("symbol")
        found = sorted(
            await self._symbols.search(query),
            key=lambda pair: (query.lower() not in pair[0].lower(), len(pair[0]), pair),
        )
        more = f"\n...and {len(found) - _SYMBOLS_SHOWN} less alike." if found[_SYMBOLS_SHOWN:] else ""
        return self._lines(place for _, place in found[:_SYMBOLS_SHOWN]) + more or "No symbol is like that."

    async def _calls(self, arguments: LspArguments, *directions: str) -> str:
        place = await self._locate(arguments)
        parts = []
        for direction in directions:
            ask = partial(self._symbols.calls, direction)
            if direction == "incoming":
                parts.append("Called by:")
                calls = await self._symbols.everywhere(place, ask, lambda call: call.declared.path)
            else:
                parts.append("Calls:")
                calls = await ask(place)
            for call in (call for call in calls if not self._workspace.withholds(call.declared.path)):
                parts.append(f"{call.name} ({self._workspace.name(call.declared.path)}:{call.declared.start.line + 1})")
                parts += (f"  {line}" for line in self._lines(call.sites).splitlines())
            parts += [] if calls else ["nothing that the language server can see"]
        return "\n".join(parts)

    async def _diagnostics(self, arguments: LspArguments) -> str:
        found = await survey(self._pool, self._search, [self._workspace.resolve(arguments.file_path or ".")], _SECONDS)
        name, withholds = cache(self._workspace.name), cache(self._workspace.withholds)
        lines = [
            f"{item.describe_to_model(name(item.path))}\n    {item.source_line[:_LINE_LENGTH]}"
            for item in sorted(found.diagnostics, key=lambda item: not item.is_error)
            if not withholds(item.path)
        ]
        lines += (f"Not checked: {reason}" for reason in found.unavailable)
        return "\n".join(lines) or f"No errors or warnings in {count(found.files, 'file')}."

    async def _rename(self, arguments: LspArguments) -> Change:
        new_name = arguments.need("new_name")
        return await rename(self._symbols, await self._locate(arguments), new_name)

    async def _quick_fix(self, arguments: LspArguments) -> Change:
        path = self._existing(arguments.need("file_path"))
        return await quick_fix(self._pool.serving(path), path, arguments.line and arguments.line - 1, arguments.symbol)

    async def _locate(self, arguments: LspArguments) -> Place:
        path = self._existing(arguments.file_path) if arguments.file_path else None
        place = await self._symbols.locate(arguments.need("symbol"), path, arguments.line and arguments.line - 1)
        self._refuse_withheld([place], arguments)
        return place

    def _existing(self, name: str) -> Path:
        path = self._workspace.resolve(name)
        if self._workspace.read(path) is None:
            raise ToolError(f"{name} does not exist.")
        return path

    async def _bodies(self, places: Sequence[Place]) -> str:
        symbols = self._symbols
        return "\n\n".join([symbols.source(await symbols.with_body(place)) for place in self._public(places)])

    def _lines(self, places: Iterable[Place]) -> str:
        lines = []
        for path, group in groupby(self._public(places), key=lambda place: place.path):
            name, document = self._workspace.name(path), self._workspace.read_or_empty(path)
            for number in dict.fromkeys(place.start.line for place in group):
                lines.append(f"{name}:{number + 1}:{document.line(number)[:_LINE_LENGTH]}")
        return "\n".join(lines)

    def _public(self, places: Iterable[Place]) -> list[Place]:
        return [place for place in places if not self._workspace.withholds(place.path)]

    def _refuse_withheld(self, places: Iterable[Place], arguments: LspArguments) -> None:
        approved = self._workspace.resolve(arguments.file_path) if arguments.file_path else None
        for place in places:
            if self._workspace.withholds(place.path, approved):
                raise ToolError(f"That is declared in {self._workspace.name(place.path)}, which you may not read.")


def _markup(contents: Json) -> str:
    if isinstance(contents, list):
        return "\n".join(map(_markup, contents))
    return str(contents["value"] if isinstance(contents, dict) else contents or "")


def navigation_tools(navigator: Navigator) -> list[Tool[Any]]:
    description = (
        "Ask the language servers about a symbol, by name; answers include the source. document_symbols outlines "
        "file_path. diagnostics lists the errors in file_path or the project. rename changes every use. "
        "quick_fix applies a server's fix at file_path and line; symbol picks one by title."
    )
    return [Tool("lsp", description, LspArguments, navigator, "read")]
