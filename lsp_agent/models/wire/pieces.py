"""What is found in a model's text when the server has not picked it out."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from lsp_agent.models.messages import ToolSchema


class HealedCall(NamedTuple):
    name: str
    arguments: str


class Thought(NamedTuple):
    text: str


Piece = str | HealedCall | Thought


class Schemas(dict[str, Any]):
    """Each tool's parameters, by name."""

    def __init__(self, tools: Sequence[ToolSchema]) -> None:
        super().__init__({tool.name: tool.parameters.get("properties", {}) for tool in tools})

    def value(self, tool: str, parameter: str, body: str, is_text: bool | None = None) -> Any:
        """Markup has no quotation marks, so unless it says, only the schema tells text from JSON."""
        if is_text is None:
            is_text = self.get(tool, {}).get(parameter, {}).get("type") == "string"
        try:
            return body if is_text else json.loads(body)
        except (ValueError, RecursionError):
            return body
