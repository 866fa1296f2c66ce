"""`tool_search` and `use_tool`, through which any number of tools is reached without changing the prompt."""

import json
import re
from collections.abc import Sequence
from typing import Any

from lsp_agent.agent.tool import Arguments, Indirect, Tool
from lsp_agent.agent.toolbox import Tools
from lsp_agent.agent.turn import Turn

_RESULTS = 5


class SearchArguments(Arguments, frozen=True):
    query: str

    @property
    def subject(self) -> str:
        return self.query


def deferring_tools(deferred: Tools, named: Sequence[str]) -> list[Tool[Any]]:
    """Only the built-in tools are named in the prompt, as the others come and go."""
    names = ", ".join(named)

    async def tool_search(arguments: SearchArguments, turn: Turn) -> str:
        wanted = _words(arguments.query)
        scored = [
            (3 * len(wanted & _words(t.name)) + len(wanted & _words(t.description)), t) for t in deferred.values()
        ]
        best = [tool for score, tool in sorted(scored, key=lambda pair: -pair[0]) if score][:_RESULTS]
        described = (f"{t.name}: {t.description}\nArguments: {json.dumps(t.schema.parameters)}" for t in best)
        return "\n\n".join(described) or f"Nothing matches. The tools are: {names}."

    async def use_tool(arguments: Indirect, turn: Turn) -> str:
        raise AssertionError("An indirect call is unwrapped when it is read.")

    return [
        Tool(
            "tool_search",
            f"Describe more tools, by name or purpose. There are: {names}.",
            SearchArguments,
            tool_search,
            "read",
        ),
        Tool("use_tool", "Call a tool that tool_search described.", Indirect, use_tool),
    ]


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[a-z0-9]{3,}", text.lower())}
