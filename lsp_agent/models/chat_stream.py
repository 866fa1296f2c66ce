"""Decode a Chat Completions response, streamed or whole, in every dialect that compatible servers speak."""

import os
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec import Struct

from lsp_agent.models.chat_request import is_json_object
from lsp_agent.models.dsml import DsmlHealer, HealedCall
from lsp_agent.models.failures import failure_from_stream
from lsp_agent.models.messages import (
    AssistantMessage,
    CallDelta,
    Delta,
    Failure,
    ReasoningDelta,
    Response,
    TextDelta,
    ToolCall,
    ToolSchema,
    Usage,
)
from lsp_agent.models.sse import EventStream
from lsp_agent.system.wire import Json, parse

_FAILED_FINISHES = {
    "insufficient_system_resource": Failure("transient", "The provider ran out of capacity mid-response."),
    "aborted": Failure("transient", "The provider aborted the response."),
    "error": Failure("transient", "The provider failed mid-response."),
    "content_filter": Failure("refused", "The provider's content filter stopped the response."),
}


class _OpenCall(Struct):
    id: str
    sent_id: str = ""
    name: str = ""
    arguments: list[str] = []
    replay: dict[str, Json] = {}

    def close(self) -> ToolCall:
        return ToolCall(self.id, _join([self.name]), _join(self.arguments), self.replay)


class ChatStream:
    """No I/O: `feed` it bytes, `close` it, then take the `outcome`."""

    def __init__(self, tools: Sequence[ToolSchema] = ()) -> None:
        self._events = EventStream()
        self._healer = DsmlHealer(tools)
        self._whole_body: bytearray | None = None
        self._opening = b""
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._replay: dict[str, Json] = {}
        self._details: dict[object, Json] = {}
        self._calls: list[_OpenCall] = []
        self._by_index: dict[int | None, _OpenCall] = {}
        self._healed: list[HealedCall] = []
        self._usage = Usage(cost_usd=None)
        self._finish: str | None = None
        self._failure: Failure | None = None
        self.progress = 0
        """Counts the chunks that came from the model, as pings and comments do not."""
        self.done = False

    def feed(self, chunk: bytes) -> list[Delta]:
        if not self._opening:
            self._opening = chunk.lstrip()[:100]
            self._whole_body = bytearray() if self._opening.startswith(b"{") else None
        if self._whole_body is not None:
            self._whole_body += chunk
            return []
        return self._take_events(self._events.feed(chunk))

    def close(self) -> list[Delta]:
        last = [bytes(self._whole_body), b"[DONE]"] if self._whole_body else self._events.close()
        return [*self._take_events(last), *self._take_healed(self._healer.close())]

    def outcome(self) -> Response | Failure:
        calls = self._all_calls()
        text = _join(self._text)
        failure = self._failure or _FAILED_FINISHES.get(self._finish or "")
        if not failure and self._opening.startswith(b"<"):
            failure = Failure("refused", f"The reply is a web page, so check base_url: {self._opening!r}")
        if not failure and not self._finish and not self.done:
            failure = Failure("transient", "The response ended early.")
        # With no finish reason to say otherwise, broken arguments mean that the stream was cut.
        broken = not self._finish and any(c.arguments and not is_json_object(c.arguments) for c in calls)
        truncated = self._finish == "length" or self._healer.cut_short or broken
        if not failure and not (text.strip() or calls or truncated):
            failure = Failure("transient", "The model's reply was empty.")
        if failure:
            return msgspec.structs.replace(failure, usage=self._usage)
        if self._details:
            self._replay["reasoning_details"] = list(self._details.values())
        return Response(AssistantMessage(text, _join(self._reasoning), calls, self._replay, self._usage), truncated)

    def _all_calls(self) -> tuple[ToolCall, ...]:
        """A server may both parse a call and leak its markup; it runs once."""
        parsed = [call.close() for call in self._calls]
        healed = [_OpenCall(_new_id(), "", name, [arguments]).close() for name, arguments in self._healed]
        return (*parsed, *(call for call in healed if _meaning(call) not in map(_meaning, parsed)))

    def _take_events(self, events: list[bytes]) -> list[Delta]:
        deltas: list[Delta] = []
        for data in filter(bytes.strip, events):
            if data.strip() == b"[DONE]":
                self.done = True
            elif not self.done:
                try:
                    deltas += self._take_chunk(parse(data))
                except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
                    self._fail(Failure("transient", f"The response was garbled: {data[:120]!r}"))
        return deltas

    def _fail(self, failure: Failure) -> None:
        self._failure, self.done = failure, True

    def _take_chunk(self, chunk: Json) -> Iterator[Delta]:
        self.progress += bool(chunk.get("choices"))
        if usage := chunk.get("usage"):
            self._usage = _read_usage(usage)
        if error := chunk.get("error"):
            self._fail(failure_from_stream(error))
        for choice in (chunk.get("choices") or ())[:1]:
            self._finish = choice.get("finish_reason") or self._finish
            yield from self._take_delta(choice.get("delta") or choice.get("message") or {}, "message" in choice)

    def _take_delta(self, delta: Json, whole: bool) -> Iterator[Delta]:
        content = delta.get("content") or delta.get("refusal")
        thinking = delta.get("reasoning_content") or delta.get("reasoning")
        if isinstance(content, list):
            thinking = "".join(_text_of(part.get("thinking")) for part in content)
        if isinstance(delta.get("reasoning_content"), str):
            self._replay["reasoning_content"] = None  # The text itself is kept once, as `reasoning`.
        if thinking:
            self._reasoning.append(_text_of(thinking))
            yield ReasoningDelta(self._reasoning[-1])
        for detail in delta.get("reasoning_details") or ():
            self._take_detail(detail)
        if extra := delta.get("extra_content"):
            self._replay["extra_content"] = extra
        if content:
            yield from self._take_healed(self._healer.feed(_text_of(content)))
        for fragment in delta.get("tool_calls") or ():
            yield from self._take_call(fragment, whole)

    def _take_detail(self, fragment: Json) -> None:
        joined = self._details.setdefault((fragment.get("index"), fragment.get("type")), {})
        for name, value in fragment.items():
            if name in ("text", "summary"):
                joined[name] = joined.get(name, "") + (value or "")
            elif value or name not in joined:
                joined[name] = value

    def _take_healed(self, pieces: Iterable[str | HealedCall]) -> Iterator[Delta]:
        for piece in pieces:
            if isinstance(piece, HealedCall):
                self._healed.append(piece)
            else:
                self._text.append(piece)
                yield TextDelta(piece)

    def _take_call(self, fragment: Json, whole: bool) -> Iterator[Delta]:
        function = fragment.get("function") or {}
        index, sent_id, name = fragment.get("index"), str(fragment.get("id") or ""), function.get("name")
        call = self._by_index.get(index)
        # Without a reliable index, a call begins with a new id, or with a name after finished arguments.
        if (
            call is None
            or whole
            or (name and sent_id and call.sent_id and sent_id != call.sent_id)
            or (name and index is None and not sent_id and is_json_object(_join(call.arguments)))
        ):
            usable = sent_id and all(other.id != sent_id for other in self._calls)
            call = self._by_index[index] = _OpenCall(sent_id if usable else _new_id(), sent_id)
            self._calls.append(call)
        call.name = call.name or _text_of(name)
        if extra := fragment.get("extra_content"):
            call.replay["extra_content"] = extra
        if arguments := function.get("arguments"):
            call.arguments.append(arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode())
            yield CallDelta(call.id, call.name, call.arguments[-1])


def _meaning(call: ToolCall) -> Json:
    return call.name, parse(call.arguments) if is_json_object(call.arguments) else call.arguments


def _text_of(content: Json) -> str:
    """Text, whether it comes as a string or as a list of typed parts."""
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content)
    return str(content or "")


def _read_usage(usage: Json) -> Usage:
    details = usage.get("prompt_tokens_details") or {}
    prompt = int(usage.get("prompt_tokens") or 0)
    cached = int(usage.get("prompt_cache_hit_tokens") or details.get("cached_tokens") or 0)
    # Gemini counts its thinking only in the total.
    output = max(int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - prompt)
    cost = usage.get("cost")
    return Usage(prompt, cached, output, float(cost) if isinstance(cost, int | float) else None)


def _join(pieces: list[str]) -> str:
    """A surrogate pair may be split between two deltas."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _new_id() -> str:
    return f"call_{os.urandom(10).hex()}"
