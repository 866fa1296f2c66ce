"""Put what a server returns into text and images for the model."""

import base64
import contextlib
import io
import json
import zlib
from collections.abc import Iterable, Sequence

from mcp import types

from lsp_agent.models.images import Illustrated, images_in, redraw
from lsp_agent.workspace.files import FileError

Part = types.ContentBlock | types.TextResourceContents | types.BlobResourceContents

_MOST_IMAGES = 8
_PNG = b"\x89PNG\r\n\x1a\n"


def rendered(parts: Iterable[Part], *after: str) -> Illustrated:
    texts = [*map(_text, parts), *after]
    images = images_in(*texts)
    if len(images) > _MOST_IMAGES:
        texts.append(f"[Only the first {_MOST_IMAGES} images are shown.]")
    return Illustrated("\n".join(texts), images[:_MOST_IMAGES])


def tool_output(result: types.CallToolResult) -> Illustrated:
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    if result.structured_content is None or _repeats(result.structured_content, texts):
        return rendered(result.content)
    return rendered(result.content, json.dumps(result.structured_content, ensure_ascii=False))


def _repeats(structured: object, texts: Sequence[str]) -> bool:
    """Most servers send their structured result as text too, some of them without its wrapper."""
    forms = [structured, *(structured.values() if isinstance(structured, dict) and len(structured) == 1 else ())]
    for text in texts:
        with contextlib.suppress(ValueError, RecursionError):
            if text in forms or json.loads(text) in forms:
                return True
    return False


def _text(part: Part) -> str:
    match part:
        case types.TextContent() | types.TextResourceContents():
            return part.text
        case types.ImageContent() | types.AudioContent():
            return _binary(part.data, part.mime_type)
        case types.BlobResourceContents():
            return _binary(part.blob, part.mime_type or "data")
        case types.EmbeddedResource():
            inner = _text(part.resource)
            return Illustrated(f"[Resource {part.resource.uri}]\n{inner}", images_in(inner))
        case types.ResourceLink():
            return f"[Link to the resource {part.uri}: {part.description or part.name}]"


def _binary(encoded: str, kind: str) -> str:
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return f"[{kind} that is not valid base64]"
    with contextlib.suppress(FileError):
        if kind.startswith("image/") and kind != "image/svg+xml":
            return redraw(io.BytesIO(_without_broken_extras(data) if data.startswith(_PNG) else data), kind)
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode()
    return f"[{len(data):,} bytes of {kind}, which cannot be shown]"


def _without_broken_extras(png: bytes) -> bytes:
    """Browsers skip an optional chunk whose checksum is wrong, so such images go unnoticed. Pillow refuses them."""
    stream = io.BytesIO(png)
    kept = [stream.read(len(_PNG))]
    while length := stream.read(4):
        chunk, checksum = stream.read(4 + int.from_bytes(length)), stream.read(4)
        if not chunk[:1].islower() or zlib.crc32(chunk) == int.from_bytes(checksum):
            kept += (length, chunk, checksum)
    return b"".join(kept)
