"""A conversation in no provider's dialect. Sessions store these, so a field's name is part of the format."""

from typing import Any, Literal

from msgspec import Struct

_FRAMING_BYTES = 20
_IMAGE_BYTES = 6000


class Usage(Struct, frozen=True, rename="camel"):
    """Tokens, with `cached` counted within `input`. A cost of None is unknown, which is not zero."""

    input: int = 0
    cached: int = 0
    output: int = 0
    cost_usd: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        cost = None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd
        return Usage(self.input + other.input, self.cached + other.cached, self.output + other.output, cost)


def describe_usage(usage: Usage) -> str:
    cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"
    cached = f" ({usage.cached / usage.input:.0%} cached)" if usage.input else ""
    return f"{usage.input:,} tokens in{cached}, {usage.output:,} out, {cost}"


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""
    replay: dict[str, Any] = {}
    """Opaque fields that the provider wants back."""


class Image(Struct, frozen=True):
    media_type: str
    data: bytes


class UserMessage(Struct, frozen=True, omit_defaults=True, tag="user"):
    text: str
    note: bool = False
    """Written by us, not by the user: a check, the editor's state, a change of mode."""
    images: tuple[Image, ...] = ()
    own_length: int | None = None
    """How much of the text is the user's. The rest was quoted for the model. Older sessions do not say."""

    @property
    def own_words(self) -> str:
        return self.text.partition("\n\n<context>")[0] if self.own_length is None else self.text[: self.own_length]


class AssistantMessage(Struct, frozen=True, omit_defaults=True, tag="assistant"):
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    replay: dict[str, Any] = {}
    usage: Usage = Usage()
    origin: str = ""
    """The model that wrote it, which alone gets `replay` back."""
    time: int = 0


class ToolResult(Struct, frozen=True, omit_defaults=True, tag="result"):
    call_id: str
    text: str
    failed: bool = False
    images: tuple[Image, ...] = ()


Message = UserMessage | AssistantMessage | ToolResult


def size(message: Message) -> int:
    """In bytes of text, with an image as the text that would take as many tokens."""
    texts, images = [message.text], 0 if isinstance(message, AssistantMessage) else len(message.images)
    if isinstance(message, AssistantMessage):
        texts += [message.reasoning, *(call.name + call.arguments for call in message.calls)]
    return sum(len(text.encode(errors="replace")) + _FRAMING_BYTES for text in texts) + images * _IMAGE_BYTES


class ToolSchema(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class Accepted(Struct, frozen=True):
    """The provider has the request, and the model is thinking."""


class TextDelta(Struct, frozen=True):
    text: str


class ReasoningDelta(Struct, frozen=True):
    text: str


class CallDelta(Struct, frozen=True):
    call_id: str
    name: str
    arguments: str


class Retrying(Struct, frozen=True):
    """The deltas so far are void."""

    reason: str
    attempt: int
    delay: float


Delta = Accepted | TextDelta | ReasoningDelta | CallDelta | Retrying


class Response(Struct, frozen=True):
    message: AssistantMessage
    truncated: bool = False
    wasted: Usage = Usage()
    """Billed for attempts that failed."""

    @property
    def usage(self) -> Usage:
        return self.message.usage + self.wasted


FailureKind = Literal["transient", "key", "overflow", "refused"]
"""Only a transient failure is worth another try."""


class Failure(Struct, frozen=True):
    kind: FailureKind
    message: str
    retry_after: float | None = None
    usage: Usage = Usage()
