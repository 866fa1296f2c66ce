"""The conversation as a file of JSON lines, in the shape that hooks expect at `transcript_path`."""

import json
from pathlib import Path
from typing import Any

from lsp_agent.agent.session import Session
from lsp_agent.models.messages import AssistantMessage, Message, ToolResult
from lsp_agent.system.paths import state_folder


class Transcript:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._written = 0

    def write(self) -> Path:
        path = transcript_file(self._session.id)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with path.open("a" if self._written else "w", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(_line(message))}\n" for message in self._session.messages[self._written :])
        self._written = len(self._session.messages)
        return path


def transcript_file(session_id: str) -> Path:
    return state_folder() / "transcripts" / f"{session_id}.jsonl"


def _line(message: Message) -> dict[str, Any]:
    role = "assistant" if isinstance(message, AssistantMessage) else "user"
    content: str | list[dict[str, Any]] = message.text
    if isinstance(message, AssistantMessage):
        calls = ({"type": "tool_use", "id": c.id, "name": c.name, "input": _input(c.arguments)} for c in message.calls)
        content = [{"type": "text", "text": message.text}, *calls]
    elif isinstance(message, ToolResult):
        content = [{"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}]
    return {"type": role, "message": {"role": role, "content": content}}


def _input(arguments: str) -> Any:
    try:
        return json.loads(arguments)
    except (ValueError, RecursionError):
        return {}
