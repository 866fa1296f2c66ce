"""The contract between the dispatcher and a tool.

A tool never writes, runs or asks by itself. It declares its effect and the paths that it reads, or returns the
change, command, question or errand that it proposes, and the dispatcher guards that and carries it out.
"""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from lsp_agent.agent.turn import Turn
from lsp_agent.guard.actions import Effect, Need
from lsp_agent.guard.courses import Course, Scripted
from lsp_agent.guard.questions import Answer, Question
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.models.messages import ToolSchema
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.wire import Json
from lsp_agent.workspace.change import Change


class ToolError(ExplainedError):
    """A call failed in a way that the model can correct. The message says how."""


class MismatchError(ToolError):
    """An edit does not fit its file. The message may quote the file, so showing it counts as reading that."""

    def __init__(self, message: str, path: Path) -> None:
        super().__init__(message)
        self.path = path


class Arguments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    @property
    def subject(self) -> str:
        """What the call is about, for people."""
        return ""

    @property
    def writes(self) -> bool:
        """For a tool that mostly reads, whether this call proposes a change."""
        return False

    @property
    def files(self) -> Sequence[str]:
        """Those that it names, whose text must be up to date before it runs."""
        return [self.reads] if self.reads else []

    @property
    def reads(self) -> str | None:
        """The file or folder that the call reads, for the guard."""
        return None

    @property
    def given(self) -> dict[str, Any]:
        """As a model would write them."""
        values: dict[str, Any] = msgspec.to_builtins(self)
        return values


class Loose(Arguments, frozen=True):
    """The arguments of a tool that has a JSON schema in its `parameters`, which they have been checked against."""

    values: dict[str, Any]

    @property
    def subject(self) -> str:
        """With its keys in order, so that a rule's pattern matches however the model wrote it."""
        return json.dumps(self.values, ensure_ascii=False, sort_keys=True) if self.values else ""

    @property
    def given(self) -> dict[str, Any]:
        return dict(self.values)


class Unchecked(Loose, frozen=True):
    """For a tool whose own judgement counts, as its schema may be out of date or in another dialect."""


class Indirect(Arguments, frozen=True):
    """Arguments that stand for a call to another tool, which is guarded as if it had been made directly."""

    name: str
    arguments: dict[str, Any] = {}


class EditPreview(Protocol):
    """Counts an edit's lines from its arguments while they are still arriving."""

    def feed(self, arguments: str) -> Mapping[str, tuple[int, int]]:
        """Lines added and removed so far, by file name, for the files that this piece concerns."""


class Command(msgspec.Struct, frozen=True):
    text: str
    run: Callable[[Grant | None], Awaitable[str]]
    """Takes what the sandbox lets it do, or None to run outside."""
    needs: Need | None = None
    justification: str = ""
    course: Course = Scripted()


class Inquiry(msgspec.Struct, frozen=True):
    question: Question
    result: Callable[[Answer | None], str]
    settled: Answer | None = None
    """The answer, if the user has as good as given it."""


Onward = Callable[[Arguments, tuple[str, ...]], Awaitable[None]]
"""Guards a further request as a call with these arguments, to these private addresses. Returns only if it may go."""


class Errand(msgspec.Struct, frozen=True):
    subject: str
    """The URL or query, as it will be sent."""
    run: Callable[[Onward], Awaitable[str]]


Proposal = Change | Command | Inquiry | Errand
A = TypeVar("A", bound=Arguments)


class Tool(msgspec.Struct, Generic[A], frozen=True):
    name: str
    description: str
    arguments: type[A]
    run: Callable[[A, Turn], Awaitable[str | Proposal]]
    effect: Effect = "external"
    preview: Callable[[], EditPreview] | None = None
    parameters: Json = None
    """The JSON schema of `Loose` arguments."""

    @property
    def schema(self) -> ToolSchema:
        if issubclass(self.arguments, Loose):
            return ToolSchema(self.name, self.description, self.parameters or {"type": "object"})
        return ToolSchema(self.name, self.description, _parameters_of(self.arguments))


@cache
def _parameters_of(arguments: type[Arguments]) -> Json:
    schema = msgspec.json.schema(arguments)
    return _compact(schema, schema.get("$defs", {}))


def _compact(schema: Json, definitions: Mapping[str, Json]) -> Json:
    """Only what helps a model: no titles, defaults, bounds or references, and optional rather than nullable."""
    if "$ref" in schema:
        return _compact(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        schema = {**schema["anyOf"][0], **schema}
    # A class's docstring is written for programmers.
    keys = ("type",) if "properties" in schema else ("type", "description", "enum")
    kept = ({"type": "string"} if "enum" in schema else {}) | {key: schema[key] for key in keys if key in schema}
    if "items" in schema:
        kept["items"] = _compact(schema["items"], definitions)
    if "properties" in schema:
        kept["properties"] = {name: _compact(part, definitions) for name, part in schema["properties"].items()}
        kept["required"] = schema.get("required", [])
    return kept
