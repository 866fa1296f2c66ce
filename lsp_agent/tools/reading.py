"""`read`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.models.images import is_image, read_image
from lsp_agent.system.spill import Spill
from lsp_agent.text.matching import numbered
from lsp_agent.workspace.files import FileTooLargeError, Workspace

_PAGE_LINES = 2000
_FOOTER_BYTES = 500
_NUMBER_BYTES = 9
_WORTH_NOT_REPEATING = 200
_FOLD_WIDTH = 2000
_UNCHANGED = "[Lines {}-{} are unchanged since you read them above. If that has been cut, read them again.]"


class FileArguments(Arguments, frozen=True):
    file_path: Annotated[str, Meta(min_length=1)]

    @property
    def subject(self) -> str:
        return self.file_path

    @property
    def files(self) -> list[str]:
        return [self.file_path]


class ReadArguments(FileArguments, frozen=True):
    offset: Annotated[int, Meta(ge=0, description="First line, from 1")] = 1
    limit: Annotated[int, Meta(ge=1, description="Number of lines")] = _PAGE_LINES

    @property
    def reads(self) -> str:
        return self.file_path


def reading_tools(
    workspace: Workspace, spill: Spill, outline: Callable[[Path, int], Awaitable[str]]
) -> list[Tool[Any]]:
    async def read(arguments: ReadArguments, turn: Turn) -> str:
        path, start = workspace.resolve(arguments.file_path), max(arguments.offset - 1, 0)
        room = turn.room - _FOOTER_BYTES
        if path.is_dir():
            return "\n".join(sorted(entry.name + "/" * entry.is_dir() for entry in path.iterdir())) or "(empty folder)"
        if is_image(path):
            return await asyncio.to_thread(read_image, path, workspace.name(path))
        try:
            document = workspace.read(path)
        except FileTooLargeError:
            page = await asyncio.to_thread(_page_of_large_file, path, start, arguments.limit, room)
            if any("\0" in line for line in page):
                raise ToolError(f"{arguments.file_path} is binary or UTF-16, and only UTF-8 text is read.") from None
            return show(page, start, room, "a very large file") if page else "(past the end of the file)"
        if document is None:
            raise ToolError(f"{arguments.file_path} does not exist. Find it with glob.")
        lines = document.plain_lines
        if start >= len(lines) > 0:
            raise ToolError(f"{arguments.file_path} has only {len(lines)} lines.")
        # Asked for the whole of a file of several pages, the model is better served by its first and a map.
        unfocused = start == 0 and arguments.limit >= _PAGE_LINES and len(document.text) > 2 * room
        excerpt = turn.room * 4 // 15
        overview = await outline(path, excerpt) if unfocused else ""
        page = _page(lines[start : start + arguments.limit], excerpt if overview else room)
        turn.session.reading.record(path, document, start, start + len(page))
        text = show(page, start, room, str(len(lines)) if start + len(page) < len(lines) else None) or "(empty file)"
        if overview:
            text += f"\n\nIts outline, with each part's lines:\n{overview}"
        given, view = turn.session.reading.pages, turn.session.view
        if (path, hash(text)) in given and view.holds(text) and len(text) > _WORTH_NOT_REPEATING:
            return _UNCHANGED.format(start + 1, start + len(page))
        given.add((path, hash(text)))
        return text

    def show(page: list[str], start: int, room: int, total: str | None) -> str:
        text = numbered(page, start + 1)
        if len(page) == 1 and len(text.encode()) > room:
            # Pages are made of lines, so one that is longer than a page is folded into a file that has more.
            width = min(_FOLD_WIDTH, room // 5)
            text = spill.fit("\n".join(text[at : at + width] for at in range(0, len(text), width)), room)
        end = start + len(page)
        return f"{text}\n[Lines {start + 1}-{end} of {total}. Continue with offset {end + 1}.]" if total else text

    description = "Read a text file with line numbers, a page at a time, see an image, or list a folder."
    return [Tool("read", description, ReadArguments, read, "read")]


def _page(lines: Iterable[str], room: int) -> list[str]:
    page: list[str] = []
    size = 0
    for line in lines:
        size += len(line.encode()) + _NUMBER_BYTES
        if size > room and page:
            break
        page.append(line)
    return page


def _page_of_large_file(path: Path, start: int, limit: int, room: int) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = iter(lambda: file.readline(1 << 20), "")
        return _page((line.removesuffix("\n") for line in islice(lines, start, start + limit)), room)
