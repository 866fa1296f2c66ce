"""Decode an Anthropic Messages response. Events and blocks of a kind that we do not know are passed over."""

from collections.abc import Iterator, Sequence

from lsp_agent.models.messages import Delta, ToolSchema, Usage
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.wire.stream import OpenCall, Stream, joined, tokens
from lsp_agent.system.wire import Json


class MessagesStream(Stream):
    layout_name = "blocks"

    def __init__(self, endpoint: Endpoint, tools: Sequence[ToolSchema] = ()) -> None:
        super().__init__(endpoint, tools)
        self._open_calls: dict[int, OpenCall] = {}
        self._thoughts: dict[int, tuple[list[str], list[str]]] = {}
        """The text and the signature of each thinking block that is open."""
        self._counts: dict[str, Json] = {}

    def _take(self, event: Json) -> Iterator[Delta]:
        self.progress += event.get("type") != "ping"
        match event.get("type"):
            case "message_start":
                self._take_usage(event["message"].get("usage"))
            case "content_block_start":
                yield from self._start(event["index"], event["content_block"])
            case "content_block_delta":
                yield from self._extend(event["index"], event["delta"])
            case "content_block_stop":
                self._stop(event["index"])
            case "message_delta":
                self._finish = event["delta"].get("stop_reason")
                self._take_usage(event.get("usage"))
            case "message_stop":
                self.done = True
            case "message":
                for index, block in enumerate(event["content"]):
                    yield from self._start(index, block)
                    self._stop(index)
                self._finish = event.get("stop_reason")
                self._take_usage(event.get("usage"))
        self.thinks_silently = bool(self._thoughts)

    def _start(self, index: int, block: Json) -> Iterator[Delta]:
        match block["type"]:
            case "text":
                self._open_text()
            case "thinking":
                self._thoughts[index] = [], []
            case "redacted_thinking":
                self._keep({"type": "redacted_thinking", "data": block["data"]})
            case "tool_use":
                self._open_calls[index] = self._open_call(block.get("id"), block["name"])
        yield from self._extend(index, block)

    def _extend(self, index: int, piece: Json) -> Iterator[Delta]:
        if index in self._open_calls:
            yield from self._add_arguments(self._open_calls[index], piece.get("partial_json") or piece.get("input"))
        elif index in self._thoughts:
            for pieces, name in zip(self._thoughts[index], ("thinking", "signature"), strict=True):
                pieces.append(piece.get(name) or "")
            yield from self._think(piece.get("thinking"))
        else:
            yield from self._say(piece.get("text"))

    def _stop(self, index: int) -> None:
        if index in self._thoughts:
            text, signature = map(joined, self._thoughts.pop(index))
            # Claude leaves thinking unsigned only when it is cut off, and does not take that back.
            if signature or not self._endpoint.is_claude:
                self._keep({"type": "thinking", "thinking": text, "signature": signature})

    def _take_usage(self, usage: Json) -> None:
        """Counts are running totals, and an event may leave some out."""
        counts = self._counts = self._counts | {name: value for name, value in (usage or {}).items() if value}
        cached = tokens(counts, "cache_read_input_tokens")
        self.cache_written = tokens(counts, "cache_creation_input_tokens")
        total = tokens(counts, "input_tokens") + cached + self.cache_written
        self.usage = Usage(total, cached, tokens(counts, "output_tokens"), None)
