"""Decode an OpenAI Responses response. An item is streamed and then sent whole, but some servers do only the latter."""

from collections.abc import Iterator, Sequence

from lsp_agent.models.failures import failure_from_stream
from lsp_agent.models.messages import Delta, ToolSchema, Usage
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.wire.stream import OpenCall, Stream, tokens
from lsp_agent.system.wire import Json, dig


class ResponsesStream(Stream):
    layout_name = "items"

    def __init__(self, endpoint: Endpoint, tools: Sequence[ToolSchema] = ()) -> None:
        super().__init__(endpoint, tools)
        self._open_calls: dict[str, OpenCall] = {}
        """By the ids of their items and their own."""
        self._message: dict[str, Json] | None = None
        self._streamed: set[str] = set()
        """The kinds of item for which text has come in deltas."""

    def _take(self, event: Json) -> Iterator[Delta]:
        kind = event.get("type", "").removeprefix("response.")
        self.progress += kind not in ("keepalive", "in_progress")
        match kind:
            case "output_item.added":
                self._open_item(event["item"])
            case "output_text.delta" | "refusal.delta":
                self._streamed.add("message")
                yield from self._say(event["delta"])
            case "reasoning_text.delta" | "reasoning_summary_text.delta":
                self._streamed.add("reasoning")
                yield from self._think(event["delta"])
            case "reasoning_summary_part.added" if event.get("summary_index"):
                yield from self._think("\n\n")
            case "function_call_arguments.delta":
                call = self._open_calls.get(event.get("item_id")) or self._calls[-1]
                yield from self._add_arguments(call, event["delta"])
            case "output_item.done":
                yield from self._close_item(event["item"])
            case "completed" | "incomplete" | "failed":
                self._end(event["response"])
            case "error":
                self._fail(failure_from_stream(event))
            case "" if "output" in event:
                for item in event["output"]:
                    yield from self._close_item(item)
                self._end(event)

    def _open_item(self, item: Json) -> None:
        self.thinks_silently = item["type"] == "reasoning"
        if item["type"] == "message":
            self._message = self._open_text()
        elif item["type"] == "function_call":
            call = self._open_call(item.get("call_id"), item["name"])
            self._open_calls |= dict.fromkeys(filter(None, (item.get("id"), item.get("call_id"))), call)

    def _close_item(self, item: Json) -> Iterator[Delta]:
        self.thinks_silently, unseen = False, item["type"] not in self._streamed
        if item["type"] == "function_call":
            call = self._open_calls.get(item.get("id")) or self._open_calls.get(item.get("call_id"))
            call = call or self._open_call(item.get("call_id"), item["name"])
            yield from self._add_arguments(call, None if call.arguments else item.get("arguments"))
        elif item["type"] == "message":
            part, self._message = self._message or self._open_text(), None
            part.update({"phase": item["phase"]} if item.get("phase") else {})
            yield from self._say(unseen and _text_of(item.get("content")))
        elif item["type"] == "reasoning":
            yield from self._think(unseen and (_text_of(item.get("content")) or _text_of(item.get("summary"))))
            self._keep_reasoning(item)

    def _keep_reasoning(self, item: Json) -> None:
        """An id alone refers to what the provider has stored, which is nothing."""
        fields = ("encrypted_content",) if item.get("encrypted_content") else ("id", "content")
        if item.get(fields[-1]):
            kept = {name: item[name] for name in fields if name in item}
            self._keep({"type": "reasoning", "summary": item.get("summary") or [], **kept})

    def _end(self, response: Json) -> None:
        usage = response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        self.usage = Usage(
            tokens(usage, "input_tokens"), tokens(details, "cached_tokens"), tokens(usage, "output_tokens"), None
        )
        self.cache_written = tokens(details, "cache_write_tokens")
        unexplained = {"incomplete": "max_output_tokens", "failed": "error"}.get(response.get("status"), "completed")
        self._finish, self.done = dig(response, "incomplete_details.reason") or unexplained, True
        if error := response.get("error"):
            self._fail(failure_from_stream(error))


def _text_of(parts: Json) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in parts or ())
