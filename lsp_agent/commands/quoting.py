"""Show the model what the user points at, so that its first step need not be to look."""

import asyncio
import contextlib
from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import TypeVar

from lsp_agent.commands.host import CommandError
from lsp_agent.language.diagnostics import Diagnostic, in_reading_order
from lsp_agent.language.findings import list_errors
from lsp_agent.language.outline import WORD
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.survey import Survey, survey
from lsp_agent.language.symbols import Place, Symbols
from lsp_agent.system.errors import ExplainedError
from lsp_agent.text.document import Position
from lsp_agent.text.matching import numbered
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search

T = TypeVar("T")

# The user is waiting, so a server that is slower than this is done without. The model can still ask it.
_SECONDS = 1.5
_MAX_QUOTED_CHARACTERS = 20_000
_MAX_DEFINITION_CHARACTERS = 12_000
_LINES_AROUND = 10
_LONGEST_ENCLOSURE = 200
_NAMES_FOLLOWED = 60


class Quoter:
    def __init__(self, pool: ServerPool, search: Search, scan: DiskScan) -> None:
        self._pool, self._search = pool, search
        self.workspace, self.symbols = pool.workspace, Symbols(pool, search, scan)

    def quote(self, path: Path, lines: range | None = None, *more: str) -> str:
        """A file, or some of its lines. What is secret or too long is only named, for the model to read."""
        name = self.workspace.name(path)
        if (document := self.workspace.read(path)) is None:
            raise CommandError(f"{name} does not exist.")
        lines = range(len(document.plain_lines)) if lines is None else lines
        shown = document.plain_lines[lines.start : lines.stop]
        heading = f"The user points at {name}, lines {lines.start + 1}-{lines.start + max(len(shown), 1)}"
        if self.workspace.withholds(path):
            return f"<context>{heading}.</context>"
        text = numbered(shown, lines.start + 1)
        parts = [f"{heading}:\n{text}" if len(text) <= _MAX_QUOTED_CHARACTERS else f"{heading}.", *filter(None, more)]
        return "\n".join(["<context>", *parts, "</context>"])

    async def selection(self, path: Path, lines: range, reported: Sequence[Diagnostic], *, is_cursor: bool) -> str:
        """With its diagnostics and the definitions that it uses. A cursor stands for the declaration around it."""
        self.quote(path, lines)  # A missing file is refused before any server is started for it.
        surveying = asyncio.create_task(self.problems([path], reported, _SECONDS))
        shown = await self._around(path, lines.start) if is_cursor else lines
        definitions = await in_time(self._definitions(path, shown, lines), "")
        here = [problem for problem in (await surveying).diagnostics if problem.position.line in shown]
        return self.quote(
            path,
            shown,
            f"The cursor is on line {lines.start + 1}." if is_cursor else "",
            f"The language servers report:\n{list_errors(here, self.workspace)}" if here else "",
            definitions and f"It uses these definitions:\n{definitions}",
        )

    async def problems(self, targets: Sequence[Path], reported: Sequence[Diagnostic], seconds: float) -> Survey:
        """Ours, and those that the editor has from servers of its own."""
        found = await survey(self._pool, self._search, targets, seconds)
        known = {(problem.path, problem.position) for problem in reported}
        ours = (problem for problem in found.diagnostics if (problem.path, problem.position) not in known)
        return found._replace(diagnostics=in_reading_order([*reported, *ours]))

    async def _around(self, path: Path, line: int) -> range:
        spans = [each.lines for each in await in_time(self.symbols.outline(path), [])]
        holding = [span for span in spans if line in span and 1 < len(span) <= _LONGEST_ENCLOSURE]
        return min(holding, key=len, default=range(max(line - _LINES_AROUND, 0), line + _LINES_AROUND + 1))

    async def _definitions(self, path: Path, shown: range, focus: range) -> str:
        """Those in the project, beginning with the names nearest to the cursor."""
        lines, uses = self.workspace.read_or_empty(path).plain_lines, dict[tuple[str, str], Place]()
        for number in sorted(shown[:_LONGEST_ENCLOSURE], key=lambda number: abs(number - focus.start)):
            for word in WORD.finditer(lines[number]) if number < len(lines) else ():
                # What follows a name tells a call from the same word in a comment.
                key = word[0], lines[number][word.end() : word.end() + 1]
                uses.setdefault(key, Place(path, Position(number, word.start()), number))
        followed = list(uses.values())[:_NAMES_FOLLOWED]
        answers = await asyncio.gather(*(self._defined_at(use) for use in followed))
        room, parts = _MAX_DEFINITION_CHARACTERS, []
        for place in dict.fromkeys(place for places in answers for place in places):
            if place.path != path or place.start.line not in shown:
                source = self.symbols.source(await self.symbols.with_body(place))
                if source not in parts and len(source) <= room:
                    room -= len(source)
                    parts.append(source)
        return "\n".join(parts)

    async def _defined_at(self, use: Place) -> list[Place]:
        """A module's name leads to the top of its file, which defines nothing."""
        symbols = self.symbols
        return [
            place
            for place in await in_time(symbols.follow("definition", use), [])
            if symbols.in_project(place) and not self.workspace.withholds(place.path)
            if any(place.start) or symbols.word_at(place) == symbols.word_at(use)
        ]


async def in_time(asking: Awaitable[T], otherwise: T, seconds: float = _SECONDS) -> T:
    with contextlib.suppress(ExplainedError, TimeoutError):
        return await asyncio.wait_for(asking, seconds)
    return otherwise
