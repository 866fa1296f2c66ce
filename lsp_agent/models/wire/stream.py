"""What all decoders share: bytes split anywhere become events, and what those say becomes one response."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from lsp_agent.models.failures import failure_from_stream
from lsp_agent.models.messages import (
    AssistantMessage,
    CallDelta,
    Delta,
    Failure,
    ReasoningDelta,
    Response,
    TextDelta,
    ToolCall,
    ToolSchema,
    Usage,
)
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.wire.healing import Healing
from lsp_agent.models.wire.pieces import HealedCall, Piece, Thought
from lsp_agent.models.wire.request import is_json_object
from lsp_agent.models.wire.sse import EventStream
from lsp_agent.system.wire import MAX_NESTING, Json, is_too_deep, parse

_FILTERED = Failure("refused", "The provider's content filter stopped the response.")
_MALFORMED = Failure("transient", "The provider could not read the model's output.")
_FAILED_FINISHES = {
    "insufficient_system_resource": Failure("transient", "The provider ran out of capacity mid-response."),
    "aborted": Failure("transient", "The provider aborted the response."),
    "error": Failure("transient", "The provider failed mid-response."),
    "refusal": Failure("refused", "The model declined to answer."),
    "model_context_window_exceeded": Failure("overflow", "The response reached the end of the context window."),
    **dict.fromkeys(("content_filter", "content_filtered", "guardrail_intervened"), _FILTERED),
    **dict.fromkeys(("schema_enforcement_failed", "malformed_model_output", "malformed_tool_use"), _MALFORMED),
}
_CUT_FINISHES = ("length", "max_tokens", "max_output_tokens", "pause_turn")
_GARBLED = (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError)
_MOST_TOKENS = 10**12


class Framing(Protocol):
    def feed(self, chunk: bytes) -> list[bytes]:
        """The JSON of each event that this chunk completes. Raises ValueError if the bytes are damaged."""

    def close(self) -> list[bytes]: ...


class OpenCall(Struct):
    id: str
    sent_id: str = ""
    name: str = ""
    arguments: list[str] = []
    replay: dict[str, Json] = {}

    def close(self) -> ToolCall:
        return ToolCall(self.id, joined([self.name]), joined(self.arguments), _storable(self.replay))


class Stream:
    """`feed` it bytes, `close` it, then take the `outcome`."""

    layout_name = ""
    """Under which the order of a reply's parts is kept, if the provider wants any of them back."""

    def __init__(self, endpoint: Endpoint, tools: Sequence[ToolSchema] = ()) -> None:
        self._endpoint, self._healing = endpoint, Healing(endpoint, tools)
        self._framing: Framing | None = None
        self._opening = b""
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[OpenCall] = []
        self._healed: list[HealedCall] = []
        self._replay: dict[str, Json] = {}
        self._layout: list[Json] = []
        self.usage = Usage(cost_usd=None)
        self._finish: str | None = None
        self._failure: Failure | None = None
        self.cache_written = 0
        """Input tokens that were stored in the provider's cache, which can cost extra."""
        self.progress = 0
        """Counts the events that came from the model, as pings and comments do not."""
        self.thinks_silently = False
        """Reasoning that is withheld sends nothing until it ends."""
        self.done = False

    def feed(self, chunk: bytes) -> list[Delta]:
        if self._framing is None:
            if not (chunk := chunk.lstrip()):
                return []
            self._opening, self._framing = chunk[:100], _framing_of(chunk)
        try:
            return self._take_events(self._framing.feed(chunk))
        except _GARBLED as error:
            self._fail(Failure("transient", f"The response was garbled: {error}"))
            return []

    def close(self) -> list[Delta]:
        last = self._framing.close() if self._framing else []
        return [*self._take_events(last), *self._take_pieces(self._healing.close())]

    def outcome(self) -> Response | Failure:
        if is_too_deep([self._replay, self._layout, *(call.replay for call in self._calls)]):
            return Failure("transient", f"The response nests over {MAX_NESTING} levels deep.", usage=self.usage)
        calls, text = self._all_calls(), joined(self._text)
        failure = self._failure or _FAILED_FINISHES.get(self._finish if isinstance(self._finish, str) else "")
        if not failure and self._opening.startswith(b"<"):
            failure = Failure("refused", f"The reply is a web page, so check base_url: {self._opening!r}")
        if not failure and not self._finish and not self.done:
            failure = Failure("transient", "The response ended early.")
        # With no finish reason to say otherwise, broken arguments mean that the stream was cut.
        broken = not self._finish and any(c.arguments and not is_json_object(c.arguments) for c in calls)
        truncated = self._finish in _CUT_FINISHES or self._healing.cut_short or broken
        # Claude means it when it has nothing to add, and says the same if asked again.
        if not (
            failure or text.strip() or calls or truncated or (self._endpoint.is_claude and self._finish == "end_turn")
        ):
            failure = Failure("transient", "The model's reply was empty.")
        if failure:
            return replace(failure, usage=self.usage)
        if any(part and part.keys() != {"text"} for part in self._layout):
            self._replay[self.layout_name] = self._layout
        message = AssistantMessage(text, joined(self._reasoning), calls, _storable(self._replay), self.usage)
        return Response(message, truncated)

    def _take(self, event: Json) -> Iterator[Delta]:
        raise NotImplementedError

    def _all_calls(self) -> tuple[ToolCall, ...]:
        """A server may both parse a call and leak its markup; it runs once."""
        parsed = [call.close() for call in self._calls]
        healed = [OpenCall(_new_id(), "", name, [arguments]).close() for name, arguments in self._healed]
        return (*parsed, *(call for call in healed if _meaning(call) not in map(_meaning, parsed)))

    def _take_events(self, events: list[bytes]) -> list[Delta]:
        deltas: list[Delta] = []
        for data in filter(bytes.strip, events):
            if data.strip() == b"[DONE]":
                self.done = True
            elif not self.done:
                try:
                    if error := (event := parse(data)).get("error"):
                        self._fail(failure_from_stream(error))
                    deltas += self._take(event)
                except _GARBLED:
                    self._fail(Failure("transient", f"The response was garbled: {data[:120]!r}"))
        return deltas

    def _fail(self, failure: Failure) -> None:
        self._failure, self.done = self._failure or failure, True

    def _say(self, text: Json) -> Iterator[Delta]:
        if text:
            yield from self._take_pieces(self._healing.feed(str(text)))

    def _think(self, text: Json) -> Iterator[Delta]:
        if text:
            self._reasoning.append(str(text))
            yield ReasoningDelta(str(text))

    def _take_pieces(self, pieces: Iterable[Piece]) -> Iterator[Delta]:
        for piece in pieces:
            if isinstance(piece, HealedCall):
                self._healed.append(piece)
            elif isinstance(piece, Thought):
                yield from self._think(piece.text)
            elif piece:
                if not self._layout or "text" not in (self._layout[-1] or ()):
                    self._open_text()
                self._layout[-1]["text"] += len(piece)
                self._text.append(piece)
                yield TextDelta(piece)

    def _open_text(self) -> dict[str, Json]:
        self._layout.append(part := {"text": 0})
        return part

    def _keep(self, opaque: Json) -> None:
        self._layout.append({"opaque": opaque})

    def _open_call(self, sent_id: Json, name: Json) -> OpenCall:
        sent_id = str(sent_id or "")
        usable = sent_id and sent_id.isprintable() and all(other.id != sent_id for other in self._calls)
        self._calls.append(OpenCall(sent_id if usable else _new_id(), sent_id, str(name or "")))
        self._layout.append(None)
        return self._calls[-1]

    def _add_arguments(self, call: OpenCall, arguments: Json) -> Iterator[Delta]:
        if arguments:
            call.arguments.append(arguments if isinstance(arguments, str) else encode(arguments).decode())
            yield CallDelta(call.id, call.name, call.arguments[-1])


class _WholeBody:
    """Some servers answer a request for a stream with one JSON document."""

    def __init__(self) -> None:
        self._body = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        self._body += chunk
        return []

    def close(self) -> list[bytes]:
        return [bytes(self._body), b"[DONE]"]


def _framing_of(opening: bytes) -> Framing:
    """A binary frame begins with its length, whose first byte is zero."""
    if opening.startswith(b"\0"):
        from lsp_agent.models.wire.frames import Frames

        return Frames()
    return _WholeBody() if opening.startswith(b"{") else EventStream()


def _meaning(call: ToolCall) -> Json:
    return call.name, parse(call.arguments) if is_json_object(call.arguments) else call.arguments


def joined(pieces: list[str]) -> str:
    """A surrogate pair may be split between two deltas."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _storable(replay: dict[str, Json]) -> Json:
    """Half a surrogate pair cannot be encoded."""
    return replay and json.loads(joined([json.dumps(replay, ensure_ascii=False)]))


def tokens(counts: Json, name: str) -> int:
    return min(max(int(counts.get(name) or 0), 0), _MOST_TOKENS)


def _new_id() -> str:
    return f"call_{os.urandom(10).hex()}"
