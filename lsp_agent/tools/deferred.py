"""`tool_search` and `use_tool`, through which any number of tools is reached without changing the prompt."""

import json
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lsp_agent.agent.tool import Arguments, Indirect, Tool
from lsp_agent.agent.toolbox import Tools
from lsp_agent.agent.turn import Turn
from lsp_agent.models.messages import ToolSchema
from lsp_agent.system.aside import aside_if_many

_DESCRIBED = 5
_MOST_DESCRIBED = 12
_NAMED = 60
_DESCRIPTION_CHARACTERS = 2000


class Stock(NamedTuple):
    schemas: Sequence[ToolSchema]
    notes: Sequence[str]
    """What else the searcher should know."""


class Stocked(Tools):
    """A shelf that has to fetch its tools before they can be searched."""

    @abstractmethod
    async def stock(self, query: str, has_tool: Callable[[str], bool]) -> Stock:
        """Nothing is fetched for tools that the searcher may not have."""


class SearchArguments(Arguments, frozen=True):
    query: str

    @property
    def subject(self) -> str:
        return self.query


def deferring_tools(deferred: Tools, named: Sequence[str], added: Sequence[Tools]) -> list[Tool[Any]]:
    """Only the built-in tools are named in the prompt, as the others come and go."""
    names = ", ".join(named)

    async def tool_search(arguments: SearchArguments, turn: Turn) -> str:
        from lsp_agent.tools.ranking import by_name

        query, notes = arguments.query, list[str]()
        at_hand = [*named, *(name for shelf in added if not isinstance(shelf, Stocked) for name in shelf)]
        asked_for = by_name(query, at_hand)
        schemas = [deferred[name].schema for name in asked_for or at_hand if name in deferred]
        for shelf in added:
            if isinstance(shelf, Stocked) and not asked_for:
                stock = await shelf.stock(query, turn.has_tool)
                schemas, notes = [*schemas, *stock.schemas], [*notes, *stock.notes]
        found = await aside_if_many(len(schemas), _search, query, schemas, turn.has_tool)
        return "\n\n".join([found or f"Nothing matches. Try other words. The built-in tools are: {names}.", *notes])

    async def use_tool(arguments: Indirect, turn: Turn) -> str:
        raise AssertionError("An indirect call is unwrapped when it is read.")

    description = f"Describe more tools, by name, purpose or regex. There are: {names}."
    return [
        Tool("tool_search", description, SearchArguments, tool_search, "read"),
        Tool("use_tool", "Call a tool that tool_search described.", Indirect, use_tool),
    ]


def _search(query: str, schemas: Sequence[ToolSchema], has_tool: Callable[[str], bool]) -> str:
    from lsp_agent.tools.ranking import by_name, ranked

    tools = {schema.name: schema for schema in schemas if has_tool(schema.name)}
    if found := by_name(query, tools):
        shown = _MOST_DESCRIBED
    else:
        found, shown = ranked(query, [*tools.values()]), _DESCRIBED
    parts = [_described(tools[name]) for name in found[:shown]]
    if others := found[shown:]:
        more = f", and {len(others) - _NAMED} more" if len(others) > _NAMED else ""
        parts.append(f"These match too; search by name for their arguments: {', '.join(others[:_NAMED])}{more}.")
    return "\n\n".join(parts)


def _described(tool: ToolSchema) -> str:
    parameters = {key: value for key, value in tool.parameters.items() if key != "$schema"}
    arguments = json.dumps(parameters, ensure_ascii=False)
    return f"{tool.name}: {tool.description[:_DESCRIPTION_CHARACTERS]}\nArguments: {arguments}"
