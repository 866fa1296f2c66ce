"""Show the model what the user points at, so that its first step need not be to look."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from lsp_agent.commands.host import CommandError
from lsp_agent.language.diagnostics import Diagnostic, in_reading_order
from lsp_agent.language.excerpts import SECONDS, definitions_used, in_time, lines_around
from lsp_agent.language.findings import list_errors
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.survey import Survey, survey
from lsp_agent.language.symbols import Symbols
from lsp_agent.models.images import Illustrated, is_image, read_image
from lsp_agent.text.matching import numbered
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search

_MAX_QUOTED_CHARACTERS = 20_000
_MAX_DEFINITION_CHARACTERS = 12_000
_LONGEST_DECLARATION = 200


class Quoter:
    def __init__(self, pool: ServerPool, search: Search, scan: DiskScan) -> None:
        self._pool, self._search = pool, search
        self.workspace, self.symbols = pool.workspace, Symbols(pool, search, scan)

    def quote(self, path: Path, lines: range | None = None, *more: str) -> str:
        """A file, or some of its lines. What is secret or too long is only named, for the model to read."""
        name = self.workspace.name(path)
        if is_image(path) and not self.workspace.withholds(path):
            image = read_image(path, name)
            return Illustrated(f"<context>The user attached {image}.</context>", image.images)
        if (document := self.workspace.read(path)) is None:
            raise CommandError(f"{name} does not exist.")
        lines = range(len(document.plain_lines)) if lines is None else lines
        shown = document.plain_lines[lines.start : lines.stop]
        heading = f"The user points at {name}, lines {lines.start + 1}-{lines.start + max(len(shown), 1)}"
        if self.workspace.withholds(path):
            return f"<context>{heading}.</context>"
        text = numbered(shown[:_MAX_QUOTED_CHARACTERS], lines.start + 1)  # So many lines are too long already.
        parts = [f"{heading}:\n{text}" if len(text) <= _MAX_QUOTED_CHARACTERS else f"{heading}.", *filter(None, more)]
        return "\n".join(["<context>", *parts, "</context>"])

    async def selection(self, path: Path, lines: range, reported: Sequence[Diagnostic], *, is_cursor: bool) -> str:
        """With its diagnostics and the definitions that it uses. A cursor stands for the declaration around it."""
        self.quote(path, lines)  # A missing file is refused before any server is started for it.
        surveying = asyncio.create_task(self.problems([path], reported, SECONDS))
        shown = await lines_around(self.symbols, path, lines.start, _LONGEST_DECLARATION) if is_cursor else lines
        used = definitions_used(self.symbols, path, shown, lines.start, _MAX_DEFINITION_CHARACTERS)
        definitions = await in_time(used, "")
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
