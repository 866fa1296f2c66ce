"""One request to a server that may be slow, endless or hostile: it gets so much time, and so many bytes."""

import asyncio
import contextlib
import zlib
from collections.abc import AsyncIterator

import httpx2

from lsp_agent.agent.tool import ToolError
from lsp_agent.models.keys import without_keys

SECONDS = 30
MAX_BYTES = 5 << 20
ONLY_GZIP = {"accept-encoding": "gzip"}

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def refuse_keys(text: str) -> None:
    if without_keys(text) != text:
        raise ToolError("That holds one of the user's API keys, so it was not sent.")


@contextlib.asynccontextmanager
async def reaching(name: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(SECONDS):
            yield
    except TimeoutError:
        raise ToolError(f"{name} did not finish answering in {SECONDS} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, zlib.error) as error:
        raise ToolError(f"The request to {name} failed: {str(error) or type(error).__name__}") from None


async def read_body(response: httpx2.Response) -> bytes:
    """httpx2 would unpack each piece whole, and a piece can grow a thousandfold."""
    too_large = ToolError(f"The response is over the limit of {MAX_BYTES >> 20} MB.")
    if int(response.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    packing = response.headers.get("content-encoding", "").lower().replace("identity", "")
    if packing not in ("", "gzip", "x-gzip", "deflate"):
        raise ToolError(f"The response is packed with {packing}, which was not asked for and cannot be read.")
    unpacker, body, received = zlib.decompressobj(_GZIP_OR_ZLIB), bytearray(), 0
    async for piece in response.aiter_raw():
        received += len(piece)
        body += unpacker.decompress(piece, MAX_BYTES + 1 - len(body)) if packing else piece
        if max(received, len(body)) > MAX_BYTES:
            raise too_large
    if packing and received and not unpacker.eof:
        raise ToolError("The response broke off before its end.")
    return bytes(body)
