"""Text and diffs as the protocol's content blocks."""

import re
from collections.abc import Callable, Iterator

from acp import schema

from lsp_agent.text.document import displayable

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)

_HUNK = re.compile(r"@@ -\d+,(\d+) \+(\d+),(\d+) @@")


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=displayable(text))


def markdown(text: str) -> list[Content]:
    return [schema.ContentToolCallContent(content=text_block(text))] if text else []


def diffs(unified: str, spell: Callable[[str], str]) -> tuple[list[Content], list[schema.ToolCallLocation]]:
    """The old and new text of each hunk in one of our own diffs, and where it is."""
    blocks: list[Content] = []
    places = []
    for name, line, old, new in _hunks(displayable(unified)):
        blocks.append(schema.FileEditToolCallContent(path=spell(name), old_text=old, new_text=new))
        places.append(schema.ToolCallLocation(path=spell(name), line=max(line, 1)))
    return blocks, places


def _hunks(unified: str) -> Iterator[tuple[str, int, str | None, str]]:
    """Lines are counted off, as a removed `-- note` looks like the head of another file. The end may be cut off."""
    lines, name, is_new = iter(unified.split("\n")), "", False
    for line in lines:
        if line.startswith(("--- a/", "+++ b/")):
            name = line[len("--- a/") :]
        if line.startswith("--- "):
            is_new = line == "--- /dev/null"
        if hunk := _HUNK.match(line):
            old, new = list[str](), list[str]()
            while (len(old), len(new)) != (int(hunk[1]), int(hunk[3])) and (row := next(lines, "")):
                old += [f"{row[1:]}\n"] if row[0] in " -" else []
                new += [f"{row[1:]}\n"] if row[0] in " +" else []
            yield name, int(hunk[2]), None if is_new else "".join(old), "".join(new)
