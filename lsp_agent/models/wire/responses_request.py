"""The body of an OpenAI Responses request. Nothing is stored at the provider, so reasoning travels with it."""

from collections.abc import Sequence

import msgspec

from lsp_agent.models.messages import AssistantMessage, ToolCall, ToolResult, ToolSchema, UserMessage
from lsp_agent.models.wire.request import Part, Request, data_url, parts_of
from lsp_agent.system.wire import Json

_LEAST_OUTPUT = 16


class ResponsesRequest(Request):
    items_field = "input"

    def _head(self, system: str, tools: Sequence[ToolSchema]) -> dict[str, Json]:
        fields: dict[str, Json] = {"model": self._endpoint.model, "stream": True, "store": False}
        if not self._endpoint.is_deepseek:
            fields["include"] = ["reasoning.encrypted_content"]
        if self._effort:
            fields["reasoning"] = {"effort": "none" if self._effort == "off" else self._effort}
        if tools:
            # Strict mode would make every optional argument required.
            fields["tools"] = [{"type": "function", **msgspec.structs.asdict(tool), "strict": False} for tool in tools]
        return fields | {"instructions": system}

    def _add_user(self, message: UserMessage) -> None:
        self._add({"role": "user", "content": _content(message)})

    def _add_reply(self, message: AssistantMessage) -> None:
        items = list(map(_item, parts_of(message, "items")))
        # DeepSeek wants reasoning with every reply, whoever wrote it.
        if self._endpoint.is_deepseek and not any(item["type"] == "reasoning" for item in items):
            content = [{"type": "reasoning_text", "text": message.reasoning}]
            items.insert(0, {"type": "reasoning", "summary": [], "content": content})
        # Reasoning that leads to nothing, as when a response was cut off, is refused.
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        for item in items:
            self._add(item)

    def _add_result(self, result: ToolResult) -> None:
        self._add({"type": "function_call_output", "call_id": result.call_id, "output": _content(result)})

    def _tail(self, max_output: int | None) -> dict[str, Json]:
        return {"max_output_tokens": max(max_output, _LEAST_OUTPUT)} if max_output else {}


def _content(message: UserMessage | ToolResult) -> Json:
    images = [{"type": "input_image", "image_url": data_url(image)} for image in message.images]
    return [{"type": "input_text", "text": message.text}, *images] if images else message.text


def _item(part: Part) -> Json:
    if isinstance(part, ToolCall):
        return {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": part.arguments}
    if "opaque" in part:
        return part["opaque"]
    phase = {"phase": part["phase"]} if "phase" in part else {}
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": part["text"]}], **phase}
