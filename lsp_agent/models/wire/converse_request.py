"""The body of a Bedrock Converse request."""

from collections.abc import Sequence

import msgspec

from lsp_agent.models.messages import AssistantMessage, ToolCall, ToolResult, ToolSchema, UserMessage
from lsp_agent.models.wire.request import BlockRequest, Part, parts_of
from lsp_agent.system.wire import Json


class ConverseRequest(BlockRequest):
    def _head(self, system: str, tools: Sequence[ToolSchema]) -> dict[str, Json]:
        fields: dict[str, Json] = {"system": [{"text": system}]} if system else {}
        # Here a mark is a block of its own. Models without a cache refuse it, and Nova caches unasked.
        if self._endpoint.is_claude:
            self.cache_mark = b'},{"cachePoint":{"type":"default"}'
        if specs := [
            {"name": t.name, "description": t.description, "inputSchema": {"json": t.parameters}} for t in tools
        ]:
            fields["toolConfig"] = {"tools": [{"toolSpec": spec} for spec in specs]}
        return fields

    def _add_user(self, message: UserMessage) -> None:
        self._add_blocks("user", _content(message))

    def _add_reply(self, message: AssistantMessage) -> None:
        if message.text.strip() or message.calls:
            self._add_blocks("assistant", list(map(_block, parts_of(message, "content"))))

    def _add_result(self, result: ToolResult) -> None:
        self._add_blocks("user", [{"toolResult": {"toolUseId": result.call_id, "content": _content(result)}}])

    def _tail(self, max_output: int | None) -> dict[str, Json]:
        return {"inferenceConfig": {"maxTokens": max_output} if max_output else {}}

    def _sampled(self, tail: dict[str, Json]) -> dict[str, Json]:
        sampling = {"topP" if name == "top_p" else name: value for name, value in self._sampling.items()}
        return {"inferenceConfig": tail["inferenceConfig"] | sampling}


def _content(message: UserMessage | ToolResult) -> list[Json]:
    images = (
        {"format": each.media_type.removeprefix("image/"), "source": {"bytes": each.data}} for each in message.images
    )
    return [{"text": message.text if message.text.strip() else "(empty)"}, *({"image": image} for image in images)]


def _block(part: Part) -> Json:
    if isinstance(part, ToolCall):
        return {"toolUse": {"toolUseId": part.id, "name": part.name, "input": msgspec.Raw(part.arguments)}}
    return part.get("opaque") or {"text": part["text"]}
