"""`project_map`: the declarations that the rest of the project leans on most, within a budget.

A declaration scores by how many other files mention both its name and its module, which tells a use of it
from a use of some other thing with the same name.
"""

import asyncio
import contextlib
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.language.dependents import module_word
from lsp_agent.language.outline import WORD, Declaration
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.symbols import Symbols
from lsp_agent.system.aside import aside_if_many
from lsp_agent.system.errors import ExplainedError
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search

_CHARACTERS_PER_TOKEN = 4
_FILES_READ = 5000
_FILES_OUTLINED = 150
_SECONDS = 30
_LINE_LENGTH = 140

Index = Mapping[str, set[Path]]


class MapArguments(Arguments, frozen=True):
    path: Annotated[str, Meta(description="A folder to map; the workspace by default")] = "."
    budget: Annotated[int, Meta(ge=100, le=7000, description="In tokens; 2000 by default")] = 2000

    @property
    def subject(self) -> str:
        return self.path

    @property
    def reads(self) -> str:
        return self.path


def project_map_tools(pool: ServerPool, search: Search, scan: DiskScan) -> list[Tool[Any]]:
    workspace, symbols = pool.workspace, Symbols(pool, search, scan)

    async def project_map(arguments: MapArguments, turn: Turn) -> str:
        await scan.refresh()
        suffixes = tuple({suffix for spec in pool.placement.specs for suffix in spec.extensions})
        listing = await search.glob(workspace.resolve(arguments.path))
        served = (file for file in listing.files if file.endswith(suffixes) and not workspace.withholds(file))
        files = await aside_if_many(len(listing.files), list, served)
        read = [*map(Path, sorted(files, key=lambda file: file.count(os.sep))[:_FILES_READ])]
        index = await _index(workspace, read)
        outlines: dict[Path, list[Declaration]] = {}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS):
                for path in sorted(read, key=lambda path: -len(_importers(index, path)))[:_FILES_OUTLINED]:
                    with contextlib.suppress(ExplainedError):
                        outlines[path] = await symbols.outline(path)
        if not any(outlines.values()):
            raise ToolError("No language server can outline the files there. Use glob and grep.")
        return _render(workspace, outlines, index, len(files), arguments.budget * _CHARACTERS_PER_TOKEN)

    description = "Outline the project, most used declarations first, to get an overview of its structure."
    return [Tool("project_map", description, MapArguments, project_map, "read")]


async def _index(workspace: Workspace, files: Iterable[Path]) -> Index:
    index: defaultdict[str, set[Path]] = defaultdict(set)
    for path in files:
        for word in set(WORD.findall(workspace.read_or_empty(path).text)):
            index[word].add(path)
        await asyncio.sleep(0)  # The editor's requests come first.
    return index


def _importers(index: Index, path: Path) -> set[Path]:
    first, *others = [index.get(word, set()) for word in WORD.findall(module_word(path))] or [set()]
    return first.intersection(*others) - {path}


def _score(index: Index, importers: set[Path], declaration: Declaration) -> float:
    """A member counts only where its owner is named too. Length tells a class from a variable of a common name."""
    users = importers.intersection(*(index.get(name, set()) for name in declaration.names))
    private = declaration.names[-1].startswith("_")
    return (
        (len(users) + 0.1) * math.log(1.2 * len(declaration.lines)) / (1 + declaration.depth) / (10 if private else 1)
    )


def _render(
    workspace: Workspace, outlines: Mapping[Path, list[Declaration]], index: Index, total: int, size: int
) -> str:
    scored = []
    for path, declarations in outlines.items():
        importers, document = _importers(index, path), workspace.read_or_empty(path)
        by_names = {each.names: each for each in declarations}
        for each in by_names.values():
            owners = [by_names[each.names[:n]] for n in range(1, len(each.names)) if each.names[:n] in by_names]
            lines = {
                one.start.line: f"{one.start.line + 1}\t{document.line(one.start.line)[:_LINE_LENGTH]}\n"
                for one in (*owners, each)
            }
            scored.append((_score(index, importers, each), path, lines))
    shown: dict[Path, dict[int, str]] = {}
    size -= 60  # For the last line.
    for _, path, lines in sorted(scored, key=lambda entry: -entry[0]):
        cost = sum(len(text) for line, text in lines.items() if line not in shown.get(path, ()))
        cost += 0 if path in shown else len(workspace.name(path)) + 1
        if cost > size:
            break
        size -= cost
        shown.setdefault(path, {}).update(lines)
    parts = (
        f"{workspace.name(path)}\n{''.join(lines[line] for line in sorted(lines))}" for path, lines in shown.items()
    )
    return f"{''.join(parts)}[The most used parts of {len(shown)} of {total} files.]"
