"""Ask a model for its next response. A failure is returned as a value, after bounded retries."""

import asyncio
import contextlib
import random
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import httpx
from msgspec.structs import replace

from lsp_agent.config.settings import Settings
from lsp_agent.models.chat_request import ChatRequest
from lsp_agent.models.chat_stream import ChatStream
from lsp_agent.models.failures import failure_from_response
from lsp_agent.models.messages import Accepted, Delta, Failure, Message, Response, Retrying, ToolSchema, Usage
from lsp_agent.models.prices import cost_of
from lsp_agent.models.providers import Endpoint, without_keys
from lsp_agent.system.http import Http
from lsp_agent.text.document import displayable

_LONGEST_WAIT_SECONDS = 120
_MAX_RESPONSE_BYTES = 512 << 20
# Reading to the end of a finished response lets the connection be used again, but is not worth a wait.
_LINGER_SECONDS = 0.25


class Conversation:
    """One epoch with one model: a fixed prompt and tools, and messages that are only ever appended."""

    def __init__(
        self, http: Http, endpoint: Endpoint, settings: Settings, system: str, tools: Sequence[ToolSchema]
    ) -> None:
        self._http, self._endpoint, self._settings, self._tools = http, endpoint, settings, tools
        self._request = ChatRequest(endpoint, settings.effort, system, tools)
        self.length = 0

    def append(self, message: Message) -> None:
        self._request.append(message)
        self.length += 1

    async def respond(self, emit: Callable[[Delta], None], *, max_output: int | None = None) -> Response | Failure:
        """The usage returned includes what failed attempts were billed. `max_output` counts reasoning too."""
        if problem := self._endpoint.key_problem:
            return Failure("key", problem)
        spent = Usage()
        attempt = 0
        while isinstance(outcome := await self._attempt(self._request.body(max_output), emit), Failure):
            attempt += 1
            spent += self._priced(outcome.usage) if outcome.usage.input else Usage()
            delay = outcome.retry_after
            if delay is None:
                delay = min(0.25 * 2.5 ** (attempt - 1), 30) * random.uniform(0.8, 1.2)
            if outcome.kind != "transient" or attempt > self._settings.max_retries or delay > _LONGEST_WAIT_SECONDS:
                return replace(outcome, message=self._explain(outcome, attempt), usage=spent)
            emit(Retrying(without_keys(displayable(outcome.message)), attempt, delay))
            await asyncio.sleep(delay)
        message = replace(outcome.message, usage=spent + self._priced(outcome.message.usage))
        return replace(outcome, message=message)

    async def _attempt(self, body: bytes, emit: Callable[[Delta], None]) -> Response | Failure:
        endpoint, stall = self._endpoint, self._settings.stall_timeout
        headers = {"content-type": "application/json", "accept": "text/event-stream", **endpoint.headers}
        stream = ChatStream(self._tools)
        try:
            url = httpx.URL(endpoint.url("/chat/completions"))
            async with (
                asyncio.timeout(stall) as deadline,
                self._http.client.stream("POST", url, headers=headers, content=body) as response,
            ):
                if response.status_code != 200:
                    return failure_from_response(response.status_code, response.headers, await response.aread())
                emit(Accepted())
                async with contextlib.aclosing(response.aiter_bytes()) as chunks:  # type: ignore[type-var]
                    async for chunk in chunks:
                        if response.num_bytes_downloaded > _MAX_RESPONSE_BYTES:
                            return Failure("refused", "The response passed the limit of 512 MB.")
                        seen = stream.progress
                        for delta in stream.feed(chunk):
                            emit(delta)
                        if stream.progress > seen or stream.done:
                            wait = _LINGER_SECONDS if stream.done else stall
                            deadline.reschedule(asyncio.get_running_loop().time() + wait)
        except TimeoutError:
            if not stream.done:
                return Failure("transient", f"The model sent nothing for {stall:g} s (see stall_timeout).")
        except httpx.RequestError as error:
            if not stream.done:
                cause = str(error) or type(error).__name__
                return Failure("transient", f"The connection to {url.netloc.decode()} failed: {cause}")
        except (httpx.InvalidURL, ImportError, ValueError, OSError, ExceptionGroup) as error:
            return Failure("refused", f"base_url, or a proxy or certificate variable, cannot be used: {error}")
        for delta in stream.close():
            emit(delta)
        return stream.outcome()

    def _priced(self, usage: Usage) -> Usage:
        if usage.cost_usd is not None:
            return usage
        return replace(usage, cost_usd=cost_of(self._endpoint.name, usage, datetime.now(UTC)))

    def _explain(self, failure: Failure, attempts: int) -> str:
        endpoint, said = self._endpoint, without_keys(displayable(failure.message))
        if failure.kind == "key":
            fault = f"refused the key in {endpoint.key_variable}" if endpoint.key else "needs a key"
            return f"{endpoint.provider} {fault}. Set {endpoint.key_variable} to a valid key. ({said})"
        if failure.kind == "overflow":
            return f"The conversation no longer fits {endpoint.name}'s context. Start a new session. ({said})"
        if (failure.retry_after or 0) > _LONGEST_WAIT_SECONDS:
            return f"{said} The provider asks for a wait of {failure.retry_after:.0f} s; try again then."
        return f"{said} (tried {attempts} times)" if attempts > 1 else said
