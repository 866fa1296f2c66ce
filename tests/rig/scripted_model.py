"""The one model for all tests and benchmarks: a server that follows a script, in each of `FORMATS`.

    with ScriptedModel() as model:
        model.script(call("read", file_path="a.py"), "Done.")

All of its own work on a request falls between `received` and `answered`. So the time from one request's
`answered` to the next one's `received` belongs to the client.
"""

import json
import operator
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import httpx2

from tests.rig.chat_messages import Json, is_thinking, text_of, tools_of
from tests.rig.loopback_http import Exchange, LoopbackServer
from tests.rig.prefix_cache import BYTES_PER_TOKEN, Prefix, PrefixCache, prefixes_of
from tests.rig.provider_rules import ProviderRules, Refusal
from tests.rig.scripted_formats import FORMATS, Chat
from tests.rig.scripted_replies import Answer, Call, Interruption, Raw, Reply, as_response, call

__all__ = ["Call", "Raw", "Reply", "Request", "ScriptedModel", "Step", "call"]

_KEEP_ALIVE_SECONDS = 0.05
_EVENT_STREAM = "text/event-stream; charset=utf-8"


@dataclass
class Request:
    body: Json
    """Read as Chat Completions, whichever format it came in."""
    raw: bytes = field(repr=False)
    target: str
    headers: httpx2.Headers
    received: float
    prompt_tokens: int
    cached_tokens: int
    extends_previous: bool
    """Its tools and messages start with the previous request's, key order included. True for the first."""
    answered: float | None = None
    """None until the response is complete, and for good if it was dropped or abandoned."""

    @property
    def messages(self) -> list[Json]:
        messages: list[Json] = self.body["messages"]
        return messages

    @property
    def news(self) -> str:
        """The text of all messages after the last assistant message."""
        return "\n".join(map(text_of, self._unanswered))

    @property
    def results(self) -> list[str]:
        """The tool results after the last assistant message."""
        return [text_of(message) for message in self._unanswered if message["role"] == "tool"]

    @property
    def _unanswered(self) -> list[Json]:
        replies = [index for index, message in enumerate(self.messages) if message["role"] == "assistant"]
        return self.messages[max(replies, default=-1) + 1 :]


Step = Answer | Callable[[Request], Answer]


class ScriptedModel:
    """Answers each accepted request with the next step, and refuses what DeepSeek refuses.

    `require_reasoning=False` drops the rules on replayed assistant messages. `allow_openai_fields=True` lets
    the `developer` role and `max_completion_tokens` through. What a callable step raises is raised again on
    leaving the `with` block, so that a step can assert.
    """

    key = "sk-scripted-dummy-key"

    def __init__(self, *, require_reasoning: bool = True, allow_openai_fields: bool = False) -> None:
        self.requests: list[Request] = []
        self.refusals: list[str] = []
        self._rules = ProviderRules(require_reasoning=require_reasoning, allow_openai_fields=allow_openai_fields)
        self._cache = PrefixCache()
        self._steps: deque[Step] = deque()
        self._step_errors: list[BaseException] = []
        self._previous_prompt: list[str] = []
        self._state = threading.Condition()

    def __enter__(self) -> Self:
        self._server = LoopbackServer(self._handle)
        self.origin = self._server.origin
        self.base_url = f"{self.origin}/v1"
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()
        if self._step_errors:
            raise self._step_errors[0]

    def script(self, *steps: Step) -> None:
        with self._state:
            self._steps.extend(steps)

    @property
    def remaining(self) -> int:
        return len(self._steps)

    def wait_for_requests(self, count: int, timeout: float = 30) -> list[Request]:
        with self._state:
            if not self._state.wait_for(lambda: len(self.requests) >= count, timeout):
                raise TimeoutError(
                    f"{len(self.requests)} of {count} requests came in {timeout} s; refused: {self.refusals}"
                )
            return list(self.requests)

    def _handle(self, exchange: Exchange) -> None:
        try:
            request, wire, prompt, step = self._accept(exchange)
            response = self._run_step(step, request)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            _begin(exchange, refusal.status)
            exchange.end(refusal.body)
            return
        if isinstance(response, Raw):
            _begin(exchange, response.status, **response.headers)
            ending = response.body
        else:
            _begin(exchange, 200)
            ending = self._stream_until_ending(response, request, wire, prompt, exchange)
        # Stamped before the write, which wakes the client: it could take this thread's core, and be sending
        # its next request before a later stamp.
        request.answered = time.perf_counter()
        exchange.end(ending)

    def _accept(self, exchange: Exchange) -> tuple[Request, Chat, list[Prefix], Step]:
        wire_format = next((FORMATS[end] for end in FORMATS if exchange.target.partition("?")[0].endswith(end)), None)
        if exchange.method != "POST" or wire_format is None:
            raise Refusal(f"Not found: {exchange.method} {exchange.target}", 404)
        keys = (exchange.headers.get(name) for name in ("authorization", "x-api-key", "api-key"))
        if not any(map(operator.eq, keys, (f"Bearer {self.key}", self.key, self.key))):
            raise Refusal("Authentication Fails, Your api key is invalid", 401)
        with self._state:
            wire = self._rules.admit(exchange.body, wire_format)
            body = wire.body
            if not self._steps:
                raise Refusal(f"The script has no step for request {len(self.requests) + 1}.")
            prompt = prefixes_of(body)
            serialised = [json.dumps(part) for part in (tools_of(body), *body["messages"])]
            request = Request(
                body=body,
                raw=exchange.body,
                target=exchange.target,
                headers=httpx2.Headers(exchange.headers, encoding="latin-1"),
                received=exchange.received,
                prompt_tokens=prompt[-1].tokens,
                cached_tokens=self._cache.cached_tokens(prompt),
                extends_previous=serialised[: len(self._previous_prompt)] == self._previous_prompt,
            )
            self._previous_prompt = serialised
            step = self._steps.popleft()
            self.requests.append(request)
            self._state.notify_all()
            return request, wire, prompt, step

    def _run_step(self, step: Step, request: Request) -> Reply | Raw:
        try:
            return as_response(step(request) if callable(step) else step)
        # `pytest.fail` raises a BaseException.
        except BaseException as error:
            self._step_errors.append(error)
            raise Refusal(f"The script's step raised {error!r}.") from error

    def _stream_until_ending(
        self, reply: Reply, request: Request, wire: Chat, prompt: list[Prefix], exchange: Exchange
    ) -> bytes:
        """Send every delta, and return the events that finish the stream."""
        message = reply.message(is_thinking(request.body))
        with_output = prompt[-1].then_message(message)
        with self._state:
            self._rules.note_sent(message)
            self._cache.store(prompt, with_output)
        usage = _usage(request, message, with_output.tokens)
        exchange.write(wire.start(usage))
        for delta in reply.deltas(message):
            if delta is Interruption.DROP:
                raise ConnectionAbortedError("the script drops the connection")
            if delta is Interruption.HOLD:
                self._hold(reply, exchange)
            else:
                exchange.write(wire.delta(delta))
        return wire.end(reply.finish_reason, usage)

    def _hold(self, reply: Reply, exchange: Exchange) -> None:
        assert reply.release is not None
        reply.held.set()
        # The write also ends the wait: it fails once the client has gone or the server has closed.
        while not reply.release.wait(_KEEP_ALIVE_SECONDS):
            exchange.write(b": keep-alive\n\n")


def _begin(exchange: Exchange, status: int, /, **headers: str) -> None:
    exchange.begin(status, {"content-type": _EVENT_STREAM if status == 200 else "application/json"} | headers)


def _usage(request: Request, message: Json, total_tokens: int) -> Json:
    reasoning_tokens = len(message.get("reasoning_content", "")) // BYTES_PER_TOKEN
    return {
        "prompt_tokens": request.prompt_tokens,
        "completion_tokens": total_tokens - request.prompt_tokens,
        "total_tokens": total_tokens,
        "prompt_tokens_details": {"cached_tokens": request.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": reasoning_tokens},
        "prompt_cache_hit_tokens": request.cached_tokens,
        "prompt_cache_miss_tokens": request.prompt_tokens - request.cached_tokens,
    }
