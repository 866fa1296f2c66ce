"""The params and results of the `agent/*` methods. Fields are camelCase on the wire."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from pydantic.alias_generators import to_camel

from lsp_agent.config.settings import Mode
from lsp_agent.guard.questions import Kind


class Message(BaseModel):
    """Unknown fields are ignored, as everywhere in LSP."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True)

    def wire(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True)


def explain(error: ValidationError) -> str:
    return "; ".join(
        f"`{'.'.join(map(str, fault['loc'])) or 'params'}` "
        + ("is required" if fault["type"] == "missing" else f"is wrong: {fault['msg']}")
        for fault in error.errors()
    )


class Position(Message):
    line: NonNegativeInt
    character: NonNegativeInt


class Range(Message):
    start: Position
    end: Position

    @property
    def lines(self) -> range:
        """A selection that ends at the start of a line does not include that line."""
        first, last = sorted([(self.start.line, self.start.character), (self.end.line, self.end.character)])
        return range(first[0], max(last[0] + (last[1] > 0), first[0] + 1))


class DocumentIdentifier(Message):
    uri: str


class ContextItem(DocumentIdentifier):
    range: Range | None = None


class ChatParams(Message):
    text: str
    session_id: str | None = None
    context: list[ContextItem] | None = None


class CodeActionParams(Message):
    text_document: DocumentIdentifier
    range: Range
    action: str | None = None
    instruction: str | None = None
    session_id: str | None = None


class TurnReference(Message):
    session_id: str
    turn_id: str


class SessionParams(Message):
    session_id: str


class UndoParams(SessionParams):
    turn_id: str | None = None
    rewind: bool = False
    redo: bool = False


class UndoResult(Message):
    text: str
    changed_files: list[str]
    left: list[str]


class StatusParams(Message):
    session_id: str | None = None


class ServerState(Message):
    name: str
    root: str
    state: Literal["starting", "running", "failed"]
    failure: str | None


class StatusResult(Message):
    model: str
    mode: Mode
    turn_id: str | None
    servers: list[ServerState]


class EventParams(TurnReference):
    model_config = ConfigDict(extra="allow")

    seq: int
    type: str


class PatchProgressParams(TurnReference):
    call_id: str
    uri: str
    state: Literal["streaming", "applied", "failed"]
    added: int
    removed: int


class AskOption(Message):
    id: str
    label: str


class AskParams(TurnReference):
    call_id: str
    kind: Kind
    tool: str
    title: str
    reason: str
    detail: str
    uris: list[str]
    options: list[AskOption]


class AskResult(Message):
    answer: str
    feedback: str = ""


class SaveParams(Message):
    uri: str
    version: int


class SaveResult(Message):
    saved: bool
