"""The body of a Chat Completions request.

Each message is serialised once, when it is appended. So a step costs the same late in a session as early,
and the prefix that the provider caches cannot drift.
"""

from collections.abc import Sequence

import msgspec

from lsp_agent.models.messages import AssistantMessage, Message, ToolCall, ToolResult, ToolSchema, UserMessage
from lsp_agent.models.providers import Endpoint
from lsp_agent.system.wire import Json


class ChatRequest:
    def __init__(self, endpoint: Endpoint, effort: str | None, system: str, tools: Sequence[ToolSchema]) -> None:
        # DeepSeek's models keep their rules behind a proxy too.
        self._deepseek = endpoint.provider == "deepseek" or "deepseek" in endpoint.model.lower()
        fields: dict[str, Json] = {
            "model": endpoint.model,
            "stream": True,
            "stream_options": {"include_usage": True},
            "tools": [{"type": "function", "function": tool} for tool in tools],
        }
        if effort and endpoint.provider == "deepseek":
            fields["thinking"] = {"type": "disabled" if effort == "off" else "enabled"}
        if effort and (effort, endpoint.provider) != ("off", "deepseek"):
            fields["reasoning_effort"] = "none" if effort == "off" else effort
        fields["messages"] = [{"role": "system", "content": system}]
        self._open = bytearray(msgspec.json.encode(fields).removesuffix(b"]}"))

    def append(self, message: Message) -> None:
        self._open += b"," + msgspec.json.encode(self._wire(message))

    def body(self, max_output: int | None = None) -> bytes:
        return b"".join((self._open, b'],"max_tokens":%d}' % max_output if max_output else b"]}"))

    def _wire(self, message: Message) -> Json:
        match message:
            case UserMessage():
                return {"role": "user", "content": message.text}
            case ToolResult():
                return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
            case AssistantMessage():
                fields = {"role": "assistant", "content": message.text, **message.replay}
                # DeepSeek refuses a history in which any assistant message lacks the key, even an empty one.
                if self._deepseek or "reasoning_content" in fields:
                    fields["reasoning_content"] = message.reasoning
                if message.calls:
                    fields["tool_calls"] = list(map(_wire_call, message.calls))
                return fields


def _wire_call(call: ToolCall) -> Json:
    """Servers that parse the history refuse broken arguments, which would end the session for good."""
    arguments = call.arguments if is_json_object(call.arguments) else "{}"
    name = "".join(c if c.isascii() and (c.isalnum() or c == "-") else "_" for c in call.name[:64]) or "unnamed"
    return {
        "id": call.id,
        "type": "function",
        "function": {"name": name, "arguments": arguments},
        **call.replay,
    }


def is_json_object(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    except (ValueError, RecursionError):
        return False
    return True
