"""A prompt's content blocks, as the user's words and the context that goes with them."""

import base64
import binascii
import io
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from lsp_agent.agent.turn import inert
from lsp_agent.commands.host import CommandError
from lsp_agent.commands.places import write_place
from lsp_agent.commands.quoting import Quoter
from lsp_agent.models.images import Illustrated, redraw
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import canonical
from lsp_agent.system.spill import Spill

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

_LINES = re.compile(r"L(\d{1,9})(?:[:-]L?(\d{1,9}))?")


def attached_files(blocks: Sequence[Block]) -> list[Path]:
    return [path for block in blocks if (path := file_of(_uri(block)))]


def read_prompt(blocks: Sequence[Block], quoter: Quoter, spill: Spill) -> tuple[str, list[str]]:
    """What is attached is named where it stands among the words."""
    words, context, after_text = "", list[str](), False
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            words += "\n" * (after_text and not words[-1:].isspace()) + block.text
        else:
            name = _name(block, quoter)
            words += " " * bool(words[-1:].strip()) + f"[{name}]"
            context += filter(None, [_context(block, name, quoter, spill)])
        after_text = isinstance(block, schema.TextContentBlock)
    return words, context


def file_of(uri: str) -> Path | None:
    if not uri.startswith(("file:///", "file://localhost/")):
        return None
    name = url2pathname(urlsplit(uri).path)
    return None if "\0" in name else canonical(name)


def _uri(block: Block) -> str:
    if isinstance(block, schema.EmbeddedResourceContentBlock):
        return block.resource.uri
    return block.uri if isinstance(block, schema.ResourceContentBlock) else ""


def _lines(uri: str) -> range | None:
    match = _LINES.fullmatch(uri.partition("#")[2])
    return match and range(max(int(match[1]), 1) - 1, int(match[2] or match[1]))


def _name(block: Block, quoter: Quoter) -> str:
    path = file_of(uri := _uri(block))
    return write_place(quoter.workspace.name(path), _lines(uri)) if path else uri or block.type


def _context(block: Block, name: str, quoter: Quoter, spill: Spill) -> str:
    path = file_of(_uri(block))
    match block:
        case schema.ImageContentBlock():
            return _image(block.data, "The attachment")
        case schema.ResourceContentBlock():
            try:
                return quoter.quote(path, _lines(block.uri)) if path else ""
            except ExplainedError as error:
                return f"<context>{error}</context>"
        case _ if path and quoter.workspace.withholds(path):
            return f"<context>The user points at {name}.</context>"
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(text=text)):
            return f"<context>\n{inert(f'The user attached {name}:')}\n{inert(spill.fit(text))}\n</context>"
        case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents(blob=data)):
            return _image(data, name)
    raise CommandError(f"Only text and images can be attached, not {block.type}.")


def _image(data: str, name: str) -> Illustrated:
    try:
        image = redraw(io.BytesIO(base64.b64decode(data)), name)
    except (binascii.Error, ValueError):
        raise CommandError(f"{name} is not in base64.") from None
    return Illustrated(f"<context>{inert(image)}, is from the user.</context>", image.images)
