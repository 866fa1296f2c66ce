"""Read a model's call. What is wrong with one is said so that the next step can get it right."""

import json
from collections.abc import Collection
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from lsp_agent.agent.tool import Arguments, Indirect, Loose, Tool, ToolError, Unchecked
from lsp_agent.agent.toolbox import Toolbox
from lsp_agent.extensions.mcp import plain_name
from lsp_agent.guard.actions import Action, Effect
from lsp_agent.guard.questions import Origin
from lsp_agent.models.messages import ToolCall
from lsp_agent.system.validation import InvalidError, validate
from lsp_agent.system.wire import MAX_NESTING, Json, is_too_deep
from lsp_agent.text.phrases import clipped, one_line
from lsp_agent.workspace.change import Change

_TITLE_LENGTH = 100
_TOOLS_LISTED = 40
_TOO_DEEP = f"Arguments can nest at most {MAX_NESTING} levels deep."


class Invocation(NamedTuple):
    """A call whose tool exists, and whose arguments fit that."""

    tool: Tool[Any]
    arguments: Arguments

    @property
    def effect(self) -> Effect:
        return "write" if self.arguments.writes else self.tool.effect

    @property
    def title(self) -> str:
        title = one_line(f"{self.tool.name} {self.arguments.subject[: 2 * _TITLE_LENGTH]}")
        return clipped(title, _TITLE_LENGTH)


class Use(NamedTuple):
    """A call as the guard and the hooks see it, once its tool has said what it would do."""

    invocation: Invocation
    action: Action
    origin: Origin
    change: Change | None = None


def read_call(call: ToolCall, tools: Toolbox) -> Invocation:
    tool = _find(call.name, tools)
    try:
        values = msgspec.json.decode(call.arguments.strip() or "{}")
    except (msgspec.DecodeError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON: {_fault(call.arguments, error)}. {_usage(tool)}") from None
    if is_too_deep(values):
        raise ToolError(_TOO_DEEP)
    while isinstance(arguments := _validate(tool, values), Indirect):
        tool, values = _find(arguments.name, tools), arguments.arguments
    return Invocation(tool, arguments)


def name_and_title(call: ToolCall, tools: Toolbox) -> tuple[str, str]:
    """For a call that was made earlier, be it a mistake."""
    try:
        invocation = read_call(call, tools)
    except ToolError:
        return call.name, call.name
    return invocation.tool.name, invocation.title


def with_arguments(invocation: Invocation, values: Json) -> Invocation:
    return Invocation(invocation.tool, _validate(invocation.tool, values))


def unknown_tool(name: str, names: Collection[str]) -> ToolError:
    import difflib

    close = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    more = f"; tool_search finds {len(names) - _TOOLS_LISTED} more" if len(names) > _TOOLS_LISTED else ""
    listed = ", ".join(islice(names, _TOOLS_LISTED))
    return ToolError(f"There is no tool named {name!r}. {hint}The tools are: {listed}{more}.")


def _find(name: str, tools: Toolbox) -> Tool[Any]:
    for spelling in (name, plain_name(name)):
        if spelling in tools:
            return tools[spelling]
    raise unknown_tool(name, list(tools))


def _validate(tool: Tool[Any], values: Json) -> Arguments:
    if not isinstance(values, dict):
        raise ToolError(f"The arguments must be a JSON object. {_usage(tool)}")
    if issubclass(tool.arguments, Unchecked):
        return tool.arguments(values)
    if issubclass(tool.arguments, Loose):
        return tool.arguments(_fitted(tool, values))
    # Models send null for an argument that they mean to leave out.
    given = {name: value for name, value in values.items() if value is not None}
    try:
        arguments: Arguments = validate(given, tool.arguments)
    except InvalidError as error:
        raise ToolError(f"{error}. {_usage(tool)}") from None
    return arguments


def _fitted(tool: Tool[Any], values: dict[str, Any]) -> dict[str, Any]:
    """A null that the schema refuses is taken as left out. With an empty registry, no `$ref` is fetched."""
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry

    try:
        validator = validator_for(tool.schema.parameters)(tool.schema.parameters, registry=Registry())
        if validator.is_valid(values):
            return values
        given = {name: value for name, value in values.items() if value is not None}
        fault = best_match(validator.iter_errors(given))
    except Exception as error:
        raise ToolError(f"{tool.name} cannot be called, as its schema is faulty: {error}") from None
    if fault:
        where = f"`{'.'.join(map(str, fault.absolute_path))}` is wrong: " if fault.absolute_path else ""
        raise ToolError(f"{where}{fault.message[:300]}. {_usage(tool)}")
    return given


def _usage(tool: Tool[Any]) -> str:
    return f"{tool.name} takes {json.dumps(tool.schema.parameters, separators=(',', ':'))}"


def _fault(text: str, error: Exception) -> str:
    """Quotes the spot, because the history shows broken arguments as `{}`."""
    try:
        json.loads(text)
    except json.JSONDecodeError as located:
        return f"{located.msg.removesuffix(' at')}, near {text[max(located.pos - 40, 0) : located.pos + 20]!r}"
    except RecursionError:
        return _TOO_DEEP.removesuffix(".")
    return str(error)
