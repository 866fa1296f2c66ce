"""The body of a Chat Completions request."""

from collections.abc import Sequence

from lsp_agent.models.messages import AssistantMessage, Image, ToolCall, ToolResult, ToolSchema, UserMessage
from lsp_agent.models.wire.request import Request, data_url
from lsp_agent.system.wire import Json

_REPLAYED = ("reasoning_content", "reasoning_details", "extra_content")
# Gemini refuses a call without a signature, and documents this one for calls that it did not make.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class ChatRequest(Request):
    def _head(self, system: str, tools: Sequence[ToolSchema]) -> dict[str, Json]:
        provider, effort = self._endpoint.provider, self._effort
        fields: dict[str, Json] = {
            "model": self._endpoint.model,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if tools:
            fields["tools"] = [{"type": "function", "function": tool} for tool in tools]
        if effort and provider == "deepseek":
            fields["thinking"] = {"type": "disabled" if effort == "off" else "enabled"}
        if effort and (effort, provider) != ("off", "deepseek"):
            fields["reasoning_effort"] = "none" if effort == "off" else effort
        if provider == "openrouter" and self._endpoint.is_claude:
            fields["cache_control"] = {"type": "ephemeral"}
        return fields

    def _begin(self, system: str) -> None:
        self._wants_signatures = self._endpoint.row.catalogue == "google" and "gemini" in self._endpoint.model
        self._results_due = 0
        self._images: list[Image] = []
        self._add({"role": "system", "content": system})

    def _add_user(self, message: UserMessage) -> None:
        images = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in message.images]
        self._add(
            {"role": "user", "content": [{"type": "text", "text": message.text}, *images] if images else message.text}
        )

    def _add_reply(self, message: AssistantMessage) -> None:
        fields: dict[str, Json] = {"role": "assistant", "content": message.text}
        fields |= {name: value for name, value in message.replay.items() if name in _REPLAYED}
        # DeepSeek refuses a history in which any assistant message lacks the key, even an empty one.
        if self._endpoint.is_deepseek or "reasoning_content" in fields:
            fields["reasoning_content"] = message.reasoning
        if calls := list(map(_call, message.calls)):
            fields["tool_calls"] = calls
            if self._wants_signatures and not any("extra_content" in each for each in (fields, *calls)):
                calls[0] |= _UNSIGNED
        self._results_due = len(calls)
        self._add(fields)

    def _add_result(self, result: ToolResult) -> None:
        """A result holds only text, and nothing may come between the results of one step."""
        self._add({"role": "tool", "tool_call_id": result.call_id, "content": result.text})
        self._results_due -= 1
        self._images += result.images
        if self._images and self._results_due <= 0:
            self._add_user(UserMessage("The images in those results, in order:", images=tuple(self._images)))
            self._images.clear()

    def _tail(self, max_output: int | None) -> dict[str, Json]:
        name = "max_completion_tokens" if self._endpoint.provider in ("openai", "azure") else "max_tokens"
        return {name: max_output} if max_output else {}


def _call(call: ToolCall) -> Json:
    return {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": call.arguments},
        **call.replay,
    }
