"""`@file`, `@file:10-20`, `@symbol` and `@diagnostics` in a message. Any other `@word` is only text."""

import asyncio
import os
import re
from collections.abc import Sequence

from lsp_agent.commands.places import PLACE, read_place
from lsp_agent.commands.quoting import Quoter
from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.language.excerpts import in_time
from lsp_agent.language.findings import list_errors
from lsp_agent.workspace.files import FileError
from lsp_agent.workspace.scan import DiskScan

DIAGNOSTICS = "diagnostics"
MENTION = r"(?<![^\s(])@"

_MAX_MENTIONS = 30
_DIAGNOSTICS_SECONDS = 5
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_MENTION = re.compile(rf"{MENTION}({PLACE})")
_SYMBOL = re.compile(r"[\w$]+(?:(?:\.|::)[\w$]+)*")


class Mentions:
    def __init__(self, quoter: Quoter, scan: DiskScan) -> None:
        self._quoter, self._scan, self._workspace = quoter, scan, quoter.workspace

    async def quote(self, text: str, reported: Sequence[Diagnostic]) -> list[str]:
        names = dict.fromkeys(name.rstrip(".,;:!?)'") for name in _MENTION.findall(_CODE.sub(" ", text)))
        quoted = await asyncio.gather(*(self._quote(name, reported) for name in [*names][:_MAX_MENTIONS] if name))
        return list(filter(None, quoted))

    async def _quote(self, name: str, reported: Sequence[Diagnostic]) -> str:
        if name == DIAGNOSTICS:
            return await self._diagnostics(reported)
        return self._file(name) or (await in_time(self._symbol(name), "") if _SYMBOL.fullmatch(name) else "")

    def _file(self, mention: str) -> str:
        """Outside the workspace, reading needs the guard's leave, so that is left to the model."""
        name, lines = read_place(mention)
        try:
            path = self._workspace.resolve(name)
            if path.is_relative_to(self._workspace.root) and (path in self._workspace.buffers or os.path.isfile(path)):
                return self._quoter.quote(path, lines)
        except FileError as error:
            return f"<context>{error}</context>"
        return ""

    async def _symbol(self, name: str) -> str:
        await self._scan.refresh()
        symbols = self._quoter.symbols
        places = [place for place in await symbols.declarations(name) if not self._workspace.withholds(place.path)]
        sources = "\n".join(map(symbols.source, places[:3]))
        return sources and f"<context>\nThe user points at {name}:\n{sources}\n</context>"

    async def _diagnostics(self, reported: Sequence[Diagnostic]) -> str:
        found = await self._quoter.problems([self._workspace.root], reported, _DIAGNOSTICS_SECONDS)
        problems = sorted(found.diagnostics, key=lambda problem: not problem.is_error)
        lines = [
            list_errors(problems, self._workspace) or "None found.",
            *map("Not checked: {}".format, found.unavailable),
        ]
        return "\n".join(["<context>", "The project's errors and warnings:", *lines, "</context>"])
