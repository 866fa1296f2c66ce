"""Send one request, and read its response as it streams."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

import httpx2
from msgspec.structs import replace

from lsp_agent.models.failures import failure_from_response
from lsp_agent.models.keys import NoKeyError
from lsp_agent.models.messages import Accepted, Delta, Failure, FailureKind, Response
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.signing import headers_for
from lsp_agent.models.windows import SERVERS
from lsp_agent.models.wire.stream import Stream
from lsp_agent.system.http import Http

_MAX_RESPONSE_BYTES = 512 << 20
_MAX_EVENT_BYTES = 64 << 20
_MAX_ERROR_BYTES = 1 << 20
# Reading to the end of a finished response lets the connection be used again, but is not worth a wait.
_LINGER_SECONDS = 0.25
# Times the stall timeout. A local server is silent while it loads a model, reads the prompt or holds a call back.
_PATIENCE = 5


async def exchange(
    http: Http,
    endpoint: Endpoint,
    body: bytes,
    stream: Stream,
    emit: Callable[[Delta], None],
    stall: float,
    *,
    afresh: bool,
) -> Response | Failure:
    def allowance() -> float:
        slow = stream.thinks_silently or endpoint.local
        return _LINGER_SECONDS if stream.done else stall * _PATIENCE if slow else stall

    def failure(kind: FailureKind, message: str) -> Failure:
        """What the provider has counted so far is billed."""
        return Failure(kind, message, usage=stream.usage)

    try:
        url = httpx2.URL(endpoint.url())
        headers = await headers_for(endpoint, str(url), body, afresh=afresh)
        headers["content-length"] = str(len(body))
        if endpoint.row.cloud != "aws":
            headers["accept"] = "text/event-stream"
        async with (
            asyncio.timeout(allowance()) as deadline,
            http.client.stream("POST", url, headers=headers, content=_once(body)) as response,
        ):
            if response.status_code != 200:
                refusal = failure_from_response(response.status_code, response.headers, await _start_of(response))
                where = f" (from {url.netloc.decode()}{url.path})" if response.status_code == 404 else ""
                return replace(refusal, message=refusal.message + where)
            emit(Accepted())
            received = at_last_event = 0
            async with contextlib.aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    received += len(chunk)
                    if received > _MAX_RESPONSE_BYTES:
                        return failure("refused", f"The response passed the limit of {_MAX_RESPONSE_BYTES >> 20} MB.")
                    if received - at_last_event > _MAX_EVENT_BYTES:
                        return failure("refused", f"An event in the response passed {_MAX_EVENT_BYTES >> 20} MB.")
                    seen = stream.progress, stream.done
                    for delta in stream.feed(chunk):
                        emit(delta)
                    if (stream.progress, stream.done) != seen:
                        at_last_event = received
                        deadline.reschedule(asyncio.get_running_loop().time() + allowance())
    except NoKeyError as error:
        return Failure("refused", str(error))
    except TimeoutError:
        if not stream.done:
            return failure("transient", f"The model sent nothing for {allowance():g} s (see stall_timeout).")
    except httpx2.RequestError as error:
        if endpoint.local and isinstance(error, httpx2.ConnectError):
            start = SERVERS[endpoint.local].start
            return Failure("refused", f"Nothing answers at {url.netloc.decode()}. Start the server: {start}")
        if not stream.done:
            cause = str(error) or type(error).__name__
            return failure("transient", f"The connection to {url.netloc.decode()} failed: {cause}")
    except (httpx2.InvalidURL, ImportError, ValueError, OSError, ExceptionGroup) as error:
        return Failure("refused", f"base_url, or a proxy or certificate variable, cannot be used: {error}")
    for delta in stream.close():
        emit(delta)
    return stream.outcome()


async def _start_of(response: httpx2.Response) -> bytes:
    body = bytearray()
    async with contextlib.aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > _MAX_ERROR_BYTES:
                break
    return bytes(body[:_MAX_ERROR_BYTES])


async def _once(body: bytes) -> AsyncIterator[bytes]:
    """httpx2 leaves each request in a reference cycle, where bytes would stay until the next collection."""
    yield body
