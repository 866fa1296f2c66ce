"""Text and diffs as the protocol's content blocks."""

from collections.abc import Callable

from acp import schema

from lsp_agent.text.diff_parser import parse_diff
from lsp_agent.text.document import displayable

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=displayable(text))


def markdown(text: str) -> list[Content]:
    return [schema.ContentToolCallContent(content=text_block(text))] if text else []


def diffs(unified: str, spell: Callable[[str], str]) -> tuple[list[Content], list[schema.ToolCallLocation]]:
    """The old and new text of each hunk in one of our own diffs, and where it is."""
    blocks: list[Content] = []
    places = []
    for file in parse_diff(displayable(unified))[0]:
        path = spell(file.name)
        for hunk in file.hunks:
            old, new = ("".join(f"{row.text}\n" for row in hunk if row.sign != other) for other in "+-")
            line = next((row.number for row in hunk if row.sign != "-"), 1)
            blocks.append(
                schema.FileEditToolCallContent(path=path, old_text=None if file.created else old, new_text=new)
            )
            places.append(schema.ToolCallLocation(path=path, line=line))
    return blocks, places
