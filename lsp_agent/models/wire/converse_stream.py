"""Decode a Bedrock ConverseStream response."""

from collections.abc import Iterator, Sequence

from lsp_agent.models.messages import Delta, ToolSchema, Usage
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.wire.stream import OpenCall, Stream, joined, tokens
from lsp_agent.system.wire import Json, dig


class ConverseStream(Stream):
    layout_name = "content"

    def __init__(self, endpoint: Endpoint, tools: Sequence[ToolSchema] = ()) -> None:
        super().__init__(endpoint, tools)
        self._open_calls: dict[int, OpenCall] = {}
        self._thought: list[str] = []

    def _take(self, event: Json) -> Iterator[Delta]:
        self.progress += 1
        match event:
            case {"contentBlockStart": {"contentBlockIndex": index, "start": {"toolUse": call}}}:
                self._open_calls[index] = self._open_call(call.get("toolUseId"), call["name"])
            case {"contentBlockDelta": {"contentBlockIndex": index, "delta": {"toolUse": call}}}:
                yield from self._add_arguments(self._open_calls[index], call.get("input"))
            case {"contentBlockDelta": {"delta": {"reasoningContent": piece}}}:
                yield from self._take_reasoning(piece)
            case {"contentBlockDelta": {"delta": {"text": text}}}:
                yield from self._say(text)
            case {"contentBlockStop": _}:
                self._thought.clear()
            case {"messageStop": stop}:
                self._finish = stop["stopReason"]
            case {"metadata": metadata}:
                usage = dig(metadata, "usage") or {}
                cached = tokens(usage, "cacheReadInputTokens")
                self.cache_written = tokens(usage, "cacheWriteInputTokens")
                total = tokens(usage, "inputTokens") + cached + self.cache_written
                self.usage, self.done = Usage(total, cached, tokens(usage, "outputTokens"), None), True

    def _take_reasoning(self, piece: Json) -> Iterator[Delta]:
        """Models that do not sign their reasoning may refuse to have it back."""
        self._thought.append(piece.get("text") or "")
        yield from self._think(piece.get("text"))
        if signature := piece.get("signature"):
            self._keep({"reasoningContent": {"reasoningText": {"text": joined(self._thought), "signature": signature}}})
        if redacted := piece.get("redactedContent"):
            self._keep({"reasoningContent": {"redactedContent": redacted}})
