"""Ask a model for its next response. A failure is returned as a value, after bounded retries."""

import asyncio
import random
import re
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from lsp_agent.config.settings import Settings
from lsp_agent.models.exchange import exchange
from lsp_agent.models.keys import without_keys
from lsp_agent.models.messages import Accepted, Delta, Failure, Message, Response, Retrying, ToolSchema, Usage, size
from lsp_agent.models.plugged import PLUGGED
from lsp_agent.models.prices import cost_of, needs_catalogue
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.windows import SERVERS, context_window, look_up
from lsp_agent.models.wire.formats import classes_of
from lsp_agent.models.wire.request import Omission, Request
from lsp_agent.system.http import Http
from lsp_agent.text.document import displayable

_LONGEST_WAIT_SECONDS = 120
_BYTES_PER_TOKEN = 4
# A provider that refuses part of the history would refuse every later request too, so that part is left out.
_REFUSALS: dict[Omission, str] = {
    "images": r"(?is)^HTTP 413|^HTTP (40[04]|415|422|500):.*(image|multi-?modal|\bvision)",
    "reasoning": r"(?i)signature\W* in \W*thinking|thought.signature|encrypted.content",
    "sampling": r"(?is)^HTTP (400|422):.*(temperature|top.?p)",
}


class Conversation:
    """One epoch with one model: a fixed prompt and tools, and messages that are only ever appended."""

    def __init__(
        self, http: Http, endpoint: Endpoint, settings: Settings, system: str, tools: Sequence[ToolSchema]
    ) -> None:
        self._http, self._endpoint, self._settings = http, endpoint, settings
        request, stream = classes_of(endpoint.format)
        self._new_request = partial(request, endpoint, settings.effort, system, tools)
        self._new_stream = partial(stream, endpoint, tools)
        self._messages: list[Message] = []
        self._refused: dict[Omission, int] = {}
        """With how many messages each is left out of. Later ones are tried, as one image may have been at fault."""
        self._request = self._build()
        self._size = len(self._request.body())

    @property
    def length(self) -> int:
        return len(self._messages)

    def append(self, message: Message) -> None:
        self._request.append(message)
        self._messages.append(message)
        self._size += size(message)

    async def respond(self, emit: Callable[[Delta], None], *, max_output: int | None = None) -> Response | Failure:
        """`max_output` counts reasoning too."""
        if problem := self._endpoint.key_problem:
            return Failure("key", problem)
        if await self._would_be_cut():
            return Failure("overflow", self._overflow("the server would drop its start without a word"))
        wasted, attempt, afresh = Usage(), 0, False
        while isinstance(outcome := await self._attempt(emit, max_output, afresh), Failure):
            attempt += 1
            wasted += outcome.usage
            said, delay = without_keys(displayable(outcome.message)), outcome.retry_after
            # A token from a command or a cloud may have expired.
            afresh = outcome.kind == "key" and attempt == 1 and self._key_is_renewable
            if refused := [each for each in self._request.holds if re.search(_REFUSALS[each], said)]:
                self._refused |= dict.fromkeys(refused, self.length)
                self._request = self._build()
                said, delay = f"{said} Going on without the {' and '.join(refused)}.", 0
            elif afresh:
                delay = 0
            elif (
                outcome.kind != "transient"
                or attempt > self._settings.max_retries
                or (delay or 0) > _LONGEST_WAIT_SECONDS
            ):
                return replace(outcome, message=self._explain(outcome, said, attempt), usage=wasted)
            if delay is None:
                delay = min(0.25 * 2.5 ** (attempt - 1), 30) * random.uniform(0.8, 1.2)
            emit(Retrying(said, attempt, delay))
            await asyncio.sleep(delay)
        message = replace(outcome.message, origin=self._request.origin, time=int(time.time()))
        return replace(outcome, message=message, wasted=wasted)

    async def _would_be_cut(self) -> bool:
        local = self._endpoint.local
        if not local or not SERVERS[local].cuts_silently:
            return False
        window = await context_window(self._http, self._endpoint, self._settings)
        return window is not None and self._size > window * _BYTES_PER_TOKEN

    def _overflow(self, said: str) -> str:
        local = self._endpoint.local
        advice = f"Give it a larger window: {SERVERS[local].start}" if local else "Start a new session."
        return f"The conversation no longer fits {self._endpoint.name}'s context ({said}). {advice}"

    @property
    def _key_is_renewable(self) -> bool:
        key = self._endpoint.key
        return bool(key.command or (self._endpoint.row.cloud and not key))

    def _build(self) -> Request:
        request = self._new_request()
        if "sampling" not in self._refused:
            sampling = {"temperature": self._settings.temperature, "top_p": self._settings.top_p}
            request.sample({name: value for name, value in sampling.items() if value is not None})
        for number, message in enumerate(self._messages):
            request.append(message, {part for part, length in self._refused.items() if number < length})
        return request

    async def _attempt(self, emit: Callable[[Delta], None], max_output: int | None, afresh: bool) -> Response | Failure:
        endpoint, stream, stall = self._endpoint, self._new_stream(), self._settings.stall_timeout

        def pass_on(delta: Delta) -> None:
            if isinstance(delta, Accepted) and endpoint.row.catalogue:
                # The catalogue loads while the model thinks.
                asyncio.get_running_loop().run_in_executor(None, look_up, endpoint)
            emit(delta)

        send = partial(exchange, self._http, stream=stream, emit=pass_on, stall=stall, afresh=afresh)
        outcome = await PLUGGED.around(send, endpoint, self._request.body(max_output))
        if isinstance(outcome, Failure):
            billed = await self._priced(outcome.usage, stream.cache_written) if outcome.usage.input else Usage()
            return replace(outcome, usage=billed)
        usage = await self._priced(outcome.message.usage, stream.cache_written)
        return replace(outcome, message=replace(outcome.message, usage=usage))

    async def _priced(self, usage: Usage, cache_written: int) -> Usage:
        if usage.cost_usd is not None:
            return usage
        price = partial(cost_of, self._endpoint, usage, datetime.now(UTC), cache_written)
        return replace(usage, cost_usd=await asyncio.to_thread(price) if needs_catalogue(self._endpoint) else price())

    def _explain(self, failure: Failure, said: str, attempts: int) -> str:
        provider, key = self._endpoint.provider, self._endpoint.key
        if failure.kind == "key":
            if self._key_is_renewable:
                return f"{provider} refused the credentials from {key.source if key else 'its SDK'}. ({said})"
            fault = f"refused the key in {key.source}" if key else "needs a key"
            advice = (
                f"Set {key.source} to a valid key"
                if key.source.isidentifier()
                else "Give a valid one to `lsp-agent setup`"
            )
            return f"{provider} {fault}. {advice}. ({said})"
        if failure.kind == "overflow":
            return self._overflow(said)
        if (failure.retry_after or 0) > _LONGEST_WAIT_SECONDS:
            return f"{said} The provider asks for a wait of {failure.retry_after:.0f} s; try again then."
        return f"{said} (tried {attempts} times)" if attempts > 1 else said
