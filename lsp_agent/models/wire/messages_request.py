"""The body of an Anthropic Messages request."""

import re
from collections.abc import Sequence

import msgspec

from lsp_agent.models.messages import AssistantMessage, ToolCall, ToolResult, ToolSchema, UserMessage
from lsp_agent.models.wire.request import BlockRequest, Part, parts_of
from lsp_agent.system.wire import Json

# The limit is required, and every current Claude allows this much.
_MAX_OUTPUT = 32_000
# Up to Claude 4.5, thinking has a budget and no effort.
_BUDGETED = re.compile(r"claude-(3|[a-z]+-4(-[0-5])?(?![-.]?\d(?!\d{7})))")
_BUDGETS = {"low": 2048, "high": 12_000, "max": 28_000}
_LEAST_BUDGET = 1024


class MessagesRequest(BlockRequest):
    cache_mark = b',"cache_control":{"type":"ephemeral"}'

    def _head(self, system: str, tools: Sequence[ToolSchema]) -> dict[str, Json]:
        endpoint, version = self._endpoint, self._endpoint.route.cloud_version
        fields: dict[str, Json] = {"anthropic_version": version} if version else {"model": endpoint.model}
        if endpoint.row.cloud != "aws":
            fields["stream"] = True
        if tools:
            fields["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in tools
            ]
        if system:
            fields["system"] = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        return fields

    def _add_user(self, message: UserMessage) -> None:
        self._add_blocks("user", _content(message))

    def _add_reply(self, message: AssistantMessage) -> None:
        blocks = list(map(_block, parts_of(message, "blocks")))
        # DeepSeek wants thinking on every assistant message, whoever wrote it.
        if self._endpoint.is_deepseek and not any(block["type"] == "thinking" for block in blocks):
            blocks.insert(0, {"type": "thinking", "thinking": message.reasoning, "signature": ""})
        self._add_blocks("assistant", blocks if message.text.strip() or message.calls else ())

    def _add_result(self, result: ToolResult) -> None:
        content = _content(result) if result.images else result.text
        block = {"type": "tool_result", "tool_use_id": result.call_id, "content": content}
        self._add_blocks("user", [block | {"is_error": True} if result.failed else block])

    def _tail(self, max_output: int | None) -> dict[str, Json]:
        limit = max_output or _MAX_OUTPUT
        return {"max_tokens": limit} | (self._thinking(self._effort, limit) if self._effort else {})

    def _thinking(self, effort: str, limit: int) -> dict[str, Json]:
        budget = min(_BUDGETS.get(effort, 0), limit - _LEAST_BUDGET)
        budgeted = _BUDGETED.search(self._endpoint.model)
        if effort == "off" or (budgeted and budget < _LEAST_BUDGET):
            return {"thinking": {"type": "disabled"}}
        if budgeted:
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        thinking = {"type": "adaptive", "display": "summarized"} if self._endpoint.is_claude else {"type": "enabled"}
        return {"thinking": thinking, "output_config": {"effort": effort}}


def _content(message: UserMessage | ToolResult) -> list[Json]:
    """A blank text block is refused."""
    sources = ({"type": "base64", "media_type": image.media_type, "data": image.data} for image in message.images)
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    return [*text, *({"type": "image", "source": source} for source in sources)]


def _block(part: Part) -> Json:
    if isinstance(part, ToolCall):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": msgspec.Raw(part.arguments)}
    return part.get("opaque") or {"type": "text", "text": part["text"]}
