"""Reading Chat Completions messages as a provider does."""

from typing import Any

Json = dict[str, Any]


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def calls_of(message: Json) -> list[Json]:
    return message.get("tool_calls") or []


def tools_of(body: Json) -> list[Json]:
    return body.get("tools") or []


def is_thinking(body: Json) -> bool:
    return (body.get("thinking") or {}).get("type") != "disabled"
