"""The params and results of the `agent/*` methods. Fields are camelCase on the wire."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from pydantic.alias_generators import to_camel

from lsp_agent.config.settings import Mode
from lsp_agent.guard.questions import Kind
from lsp_agent.text.selection import Selection, selection_of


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
    def selection(self) -> Selection:
        return selection_of(self.wire())


class DocumentIdentifier(Message):
    uri: str


class ContextItem(DocumentIdentifier):
    range: Range | None = None


class EditorDiagnostic(Message):
    range: Range
    message: str | dict[Literal["kind", "value"], str]
    severity: int | None = None
    source: str | None = None
    code: str | int | None = None


class FileDiagnostics(DocumentIdentifier):
    diagnostics: list[EditorDiagnostic]


class ChatParams(Message):
    text: str
    session_id: str | None = None
    context: list[ContextItem] | None = None
    diagnostics: list[FileDiagnostics] | None = None


class CodeActionParams(Message):
    text_document: DocumentIdentifier
    range: Range
    action: str | None = None
    instruction: str | None = None
    session_id: str | None = None
    diagnostics: list[EditorDiagnostic] | None = None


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


class Spending(Message):
    input: int
    cached: int
    output: int
    cost_usd: float | None


class StatusResult(Message):
    model: str
    models: list[str]
    mode: Mode
    profile: str
    session_id: str | None
    turn_id: str | None
    usage: Spending
    context_tokens: int
    context_window: int | None
    problem: str | None
    key_variable: str | None
    servers: list[ServerState]


class NoParams(Message):
    pass


class Text(Message):
    text: str


class Completion(Message):
    label: str
    detail: str


class CompleteResult(Message):
    start: int
    items: list[Completion]


class StoredSession(SessionParams):
    title: str
    updated: float


class SessionList(Message):
    sessions: list[StoredSession]


class History(Message):
    events: list[dict[str, Any]]


class Followed(History, SessionParams):
    pass


class ReviewHunk(Message):
    id: str
    turn_id: str
    line: int
    count: int
    removed: list[str]
    touched: bool


class ReviewFile(DocumentIdentifier):
    version: int | None
    state: Literal["changed", "created", "deleted"]
    hunks: list[ReviewHunk]


class ReviewList(Message):
    files: list[ReviewFile]


class HunkChoice(Message):
    """Each field that is set narrows the choice. An unknown one is refused, as ignoring it would choose more."""

    model_config = ConfigDict(extra="forbid")

    hunk_id: str | None = None
    uri: str | None = None
    turn_id: str | None = None


class CommentParams(HunkChoice):
    text: str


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
