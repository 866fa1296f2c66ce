"""The code that a model needs beside some lines: the declaration around them, and the definitions that they use."""

import asyncio
import contextlib
from collections.abc import Awaitable
from pathlib import Path
from typing import TypeVar

from lsp_agent.language.outline import WORD
from lsp_agent.language.symbols import SOURCE_LINES, Place, Symbols
from lsp_agent.system.errors import ExplainedError
from lsp_agent.text.document import Position

T = TypeVar("T")

SECONDS = 1.5
"""Someone is waiting, so a server that is slower than this is done without."""
_LINES_AROUND = 8
_LINES_READ = 200
_NAMES_FOLLOWED = 60


async def in_time(asking: Awaitable[T], otherwise: T, seconds: float = SECONDS) -> T:
    with contextlib.suppress(ExplainedError, TimeoutError):
        async with asyncio.timeout(seconds):
            return await asking
    return otherwise


async def lines_around(symbols: Symbols, path: Path, line: int, longest: int) -> range:
    spans = [each.lines for each in await in_time(symbols.outline(path), [])]
    holding = [span for span in spans if line in span and 1 < len(span) <= longest]
    return min(holding, key=len, default=range(max(line - _LINES_AROUND, 0), line + _LINES_AROUND + 1))


async def definitions_used(symbols: Symbols, path: Path, shown: range, focus: int, room: int) -> str:
    """Those in the project, in `room` characters, beginning with the names nearest to the line in focus."""
    lines, uses = symbols.workspace.read_or_empty(path).plain_lines, dict[tuple[str, str], Place]()
    for number in sorted(shown[:_LINES_READ], key=lambda number: abs(number - focus)):
        for word in WORD.finditer(lines[number]) if number < len(lines) else ():
            # What follows a name tells a call from the same word in a comment.
            key = word[0], lines[number][word.end() : word.end() + 1]
            uses.setdefault(key, Place(path, Position(number, word.start()), number))
    answers = await asyncio.gather(*(_defined_at(symbols, use) for use in list(uses.values())[:_NAMES_FOLLOWED]))
    parts, quoted = [], {(path, line) for line in shown[:_LINES_READ]}
    for place in dict.fromkeys(place for places in answers for place in places):
        if (place.path, place.start.line) not in quoted:
            whole = await symbols.with_body(place)
            if len(source := symbols.source(whole)) <= room:
                lines_of_it = range(whole.start.line, whole.last_line + 1)[:SOURCE_LINES]
                quoted.update((place.path, line) for line in lines_of_it)
                room -= len(source)
                parts.append(source)
    return "\n".join(parts)


async def _defined_at(symbols: Symbols, use: Place) -> list[Place]:
    """A module's name leads to the top of its file, which defines nothing."""
    return [
        place
        for place in await in_time(symbols.follow("definition", use), [])
        if symbols.in_project(place) and not symbols.workspace.withholds(place.path)
        if any(place.start) or symbols.word_at(place) == symbols.word_at(use)
    ]
