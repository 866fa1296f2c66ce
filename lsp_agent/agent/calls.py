"""Read a model's call. What is wrong with one is said so that the next step can get it right."""

import difflib
import json
from typing import Any, NamedTuple

import msgspec

from lsp_agent.agent.tool import Arguments, Indirect, Tool, ToolError
from lsp_agent.agent.toolbox import Toolbox
from lsp_agent.guard.actions import Effect
from lsp_agent.models.messages import ToolCall
from lsp_agent.system.validation import InvalidError, validate
from lsp_agent.system.wire import Json

_TITLE_LENGTH = 100


class Invocation(NamedTuple):
    tool: Tool[Any]
    arguments: Arguments

    @property
    def effect(self) -> Effect:
        return "write" if self.arguments.writes else self.tool.effect

    @property
    def title(self) -> str:
        title = " ".join(f"{self.tool.name} {self.arguments.subject[: 2 * _TITLE_LENGTH]}".split())
        return title if len(title) <= _TITLE_LENGTH else f"{title[:_TITLE_LENGTH]}..."


def read_call(call: ToolCall, tools: Toolbox) -> Invocation:
    tool = _find(call.name, tools)
    try:
        values = msgspec.json.decode(call.arguments.strip() or "{}")
    except (msgspec.DecodeError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON: {_fault(call.arguments, error)}. {_usage(tool)}") from None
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


def _find(name: str, tools: Toolbox) -> Tool[Any]:
    if name in tools:
        return tools[name]
    close = difflib.get_close_matches(name.lower(), tools, n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise ToolError(f"There is no tool named {name!r}. {hint}The tools are: {', '.join(tools)}.")


def _validate(tool: Tool[Any], values: Json) -> Arguments:
    if not isinstance(values, dict):
        raise ToolError(f"The arguments must be a JSON object. {_usage(tool)}")
    # Models send null for an argument that they mean to leave out.
    given = {name: value for name, value in values.items() if value is not None}
    try:
        arguments: Arguments = validate(given, tool.arguments)
    except InvalidError as error:
        raise ToolError(f"{error}. {_usage(tool)}") from None
    return arguments


def _usage(tool: Tool[Any]) -> str:
    return f"{tool.name} takes {json.dumps(tool.schema.parameters, separators=(',', ':'))}"


def _fault(text: str, error: Exception) -> str:
    """Quotes the spot, because the history shows broken arguments as `{}`."""
    try:
        json.loads(text)
    except json.JSONDecodeError as located:
        return f"{located.msg.removesuffix(' at')}, near {text[max(located.pos - 40, 0) : located.pos + 20]!r}"
    except RecursionError:
        pass
    return str(error)
