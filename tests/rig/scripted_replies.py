"""What a script can say, and the Chat Completions deltas that say it."""

import enum
import json
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tests.rig.chat_messages import Json


@dataclass(frozen=True)
class Call:
    """A tool call. A `str` of arguments goes out verbatim. Without an id, each sending gets a new one."""

    name: str
    arguments: Json | str
    id: str | None = None

    @property
    def encoded_arguments(self) -> str:
        if isinstance(self.arguments, str):
            return self.arguments
        return json.dumps(self.arguments, ensure_ascii=False)


@dataclass(frozen=True)
class Raw:
    """A verbatim response."""

    body: bytes
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


class Interruption(enum.Enum):
    HOLD = enum.auto()
    DROP = enum.auto()


@dataclass
class Reply:
    """A streamed answer: reasoning, then text, then calls, `chunk` characters to a delta.

    `hold_at` and `drop_at` name a substring of the text or of a call's encoded arguments. The stream goes up
    to the end of its first occurrence. There it sets `held` and waits for `release`, or cuts the connection.
    """

    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = "Thinking."
    finish: str | None = None
    chunk: int = 64
    hold_at: str | None = None
    release: threading.Event | None = None
    drop_at: str | None = None
    held: threading.Event = field(default_factory=threading.Event, init=False)

    def __post_init__(self) -> None:
        self.release = self.release or threading.Event()
        # A mark that matches nothing should fail where the test wrote it, not as a timeout later.
        self._interruptions()

    @property
    def finish_reason(self) -> str:
        return self.finish or ("tool_calls" if self.calls else "stop")

    def message(self, thinking: bool) -> Json:
        """The assistant message that a faithful client sends back."""
        calls = [
            {
                # Random, so that a session resumed against another server cannot meet an id twice.
                "id": f"call_{uuid.uuid4().hex[:24]}" if call.id is None else call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.encoded_arguments},
            }
            for call in self.calls
        ]
        reasoning = {"reasoning_content": self.reasoning} if thinking else {}
        return {"role": "assistant", "content": self.text, "tool_calls": calls} | reasoning

    def deltas(self, message: Json) -> Iterator[Json | Interruption]:
        """The stream for one result of `message`, without its finishing chunk."""
        if "reasoning_content" in message:
            yield {"role": "assistant", "content": None, "reasoning_content": ""}
            for piece in self._pieces(message["reasoning_content"]):
                yield {"content": None, "reasoning_content": piece}
        else:
            yield {"role": "assistant", "content": ""}
        for piece in self._interrupted_pieces(0):
            yield piece if isinstance(piece, Interruption) else {"content": piece, "reasoning_content": None}
        for index, sent in enumerate(message["tool_calls"]):
            yield {"tool_calls": [sent | {"index": index, "function": sent["function"] | {"arguments": ""}}]}
            for piece in self._interrupted_pieces(index + 1):
                if isinstance(piece, Interruption):
                    yield piece
                else:
                    yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}

    @property
    def _parts(self) -> list[str]:
        return [self.text, *(call.encoded_arguments for call in self.calls)]

    def _interruptions(self) -> list[tuple[int, int, Interruption]]:
        """Each interruption with its part and its offset there, in stream order."""
        found = []
        for kind, mark in ((Interruption.HOLD, self.hold_at), (Interruption.DROP, self.drop_at)):
            if mark is None:
                continue
            part = next((index for index, text in enumerate(self._parts) if mark in text), None)
            if part is None:
                raise ValueError(f"{mark!r} is in neither the text nor the JSON-encoded arguments")
            found.append((part, self._parts[part].index(mark) + len(mark), kind))
        return sorted(found, key=lambda entry: entry[:2])

    def _interrupted_pieces(self, part: int) -> Iterator[str | Interruption]:
        text, start = self._parts[part], 0
        for where, offset, kind in self._interruptions():
            if where == part:
                yield from self._pieces(text[start:offset])
                yield kind
                start = offset
        yield from self._pieces(text[start:])

    def _pieces(self, text: str) -> Iterator[str]:
        return (text[start : start + self.chunk] for start in range(0, len(text), self.chunk))


Answer = Reply | Raw | Call | Sequence[Call] | str


def call(name: str, /, **arguments: Any) -> Call:
    return Call(name, arguments)


def as_response(answer: Answer) -> Reply | Raw:
    match answer:
        case Reply() | Raw():
            return answer
        case str():
            return Reply(answer)
        case Call():
            return Reply(calls=[answer])
        case [*calls] if all(isinstance(each, Call) for each in calls):
            return Reply(calls=calls)
    raise TypeError(f"a step must give a Reply, a Raw, a Call, a list of Calls or a str, not {answer!r}")
