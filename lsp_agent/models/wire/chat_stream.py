"""Decode a Chat Completions response, streamed or whole, in every dialect that compatible servers speak."""

import math
from collections.abc import Iterator, Sequence

from lsp_agent.models.messages import Delta, ToolSchema, Usage
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.wire.request import is_json_object
from lsp_agent.models.wire.stream import OpenCall, Stream, joined, tokens
from lsp_agent.system.wire import Json


class ChatStream(Stream):
    def __init__(self, endpoint: Endpoint, tools: Sequence[ToolSchema] = ()) -> None:
        super().__init__(endpoint, tools)
        self._details: dict[object, Json] = {}
        self._by_index: dict[int | None, OpenCall] = {}

    def _take(self, event: Json) -> Iterator[Delta]:
        self.progress += bool(event.get("choices"))
        if usage := event.get("usage"):
            self._take_usage(usage)
        for choice in (event.get("choices") or ())[:1]:
            self._finish = choice.get("finish_reason") or self._finish
            yield from self._take_delta(choice.get("delta") or choice.get("message") or {}, "message" in choice)

    def _take_delta(self, delta: Json, whole: bool) -> Iterator[Delta]:
        content = delta.get("content") or delta.get("refusal")
        thinking = delta.get("reasoning_content") or delta.get("reasoning")
        if isinstance(content, list):
            thinking = "".join(_text_of(part.get("thinking")) for part in content)
        if isinstance(delta.get("reasoning_content"), str):
            self._replay["reasoning_content"] = None  # The text itself is kept once, as `reasoning`.
        yield from self._think(_text_of(thinking))
        for detail in delta.get("reasoning_details") or ():
            self._take_detail(detail)
        if extra := delta.get("extra_content"):
            self._replay["extra_content"] = extra
        yield from self._say(_text_of(content))
        for fragment in delta.get("tool_calls") or ():
            yield from self._take_call(fragment, whole)

    def _take_detail(self, fragment: Json) -> None:
        detail = self._details.setdefault((fragment.get("index"), fragment.get("type")), {})
        for name, value in fragment.items():
            if name in ("text", "summary"):
                detail[name] = detail.get(name, "") + (value or "")
            elif value or name not in detail:
                detail[name] = value
        self._replay["reasoning_details"] = list(self._details.values())

    def _take_call(self, fragment: Json, whole: bool) -> Iterator[Delta]:
        function = fragment.get("function") or {}
        index, sent_id, name = fragment.get("index"), str(fragment.get("id") or ""), function.get("name")
        call = self._by_index.get(index)
        # Without a reliable index, a call begins with a new id, or with a name after finished arguments.
        if (
            call is None
            or whole
            or (name and sent_id and call.sent_id and sent_id != call.sent_id)
            or (name and index is None and not sent_id and is_json_object(joined(call.arguments)))
        ):
            call = self._by_index[index] = self._open_call(sent_id, "")
        call.name = call.name or _text_of(name)
        if extra := fragment.get("extra_content"):
            call.replay["extra_content"] = extra
        yield from self._add_arguments(call, function.get("arguments"))

    def _take_usage(self, usage: Json) -> None:
        details, prompt = usage.get("prompt_tokens_details") or {}, tokens(usage, "prompt_tokens")
        cached = tokens(usage, "prompt_cache_hit_tokens") or tokens(details, "cached_tokens")
        # Gemini counts its thinking only in the total.
        output = max(tokens(usage, "completion_tokens"), tokens(usage, "total_tokens") - prompt)
        cost = usage.get("cost")
        is_price = isinstance(cost, int | float) and 0 <= cost < math.inf
        self.usage = Usage(prompt, cached, output, float(cost) if is_price else None)
        self.cache_written = tokens(details, "cache_write_tokens")


def _text_of(content: Json) -> str:
    """Text, whether it comes as a string or as a list of typed parts."""
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content)
    return str(content or "")
