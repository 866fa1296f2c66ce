"""What the bodies of all requests share.

Each message is serialised once, when it is appended. So a step costs the same late in a session as early,
and the prefix that the provider caches cannot drift.
"""

import re
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

import msgspec
from msgspec.json import encode
from msgspec.structs import replace

from lsp_agent.models.messages import AssistantMessage, Image, Message, ToolCall, ToolResult, ToolSchema, UserMessage
from lsp_agent.models.providers import Endpoint
from lsp_agent.system.wire import Json, is_too_deep

Omission = Literal["images", "reasoning", "sampling"]
Part = ToolCall | dict[str, Json]
"""A call; a text, as `text` and perhaps more; or what the provider wants back untouched, under `opaque`."""

_PORTABLE_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")
_UNSEEN = "[An image is left out here, as this model does not take it.]"


class Request:
    """Its body is a head, a list of items that only grows, and a tail."""

    items_field = "messages"

    def __init__(self, endpoint: Endpoint, effort: str | None, system: str, tools: Sequence[ToolSchema]) -> None:
        self._endpoint, self._effort = endpoint, effort
        self._ids: dict[str, str] = {}
        self._used_ids: set[str] = set()
        self._checksum, self._summed = 0, 0
        self._empty = True
        self.holds: set[Omission] = set()
        """What it has that could be left out, if the provider refuses that."""
        self._sampling: Mapping[str, float] = {}
        self._open = bytearray(encode(self._head(system, tools) | {self.items_field: []}).removesuffix(b"]}"))
        self._begin(system)

    @property
    def origin(self) -> str:
        """What an answer to this request is marked with. Its reasoning is sent back only where the mark fits.

        Only the model that signed reasoning can read it, and Claude binds it to all that came before.
        """
        if not self._endpoint.is_claude:
            return self._endpoint.name
        self._checksum, self._summed = zlib.crc32(self._open[self._summed :], self._checksum), len(self._open)
        return f"{self._endpoint.name}#{self._checksum:08x}"

    def append(self, message: Message, without: Collection[Omission] = ()) -> None:
        if isinstance(message, AssistantMessage):
            self._add_reply(self._portable(message, with_reasoning="reasoning" not in without))
            return
        if message.images and ("images" in without or self._endpoint.traits.images is False):
            message = replace(message, text=f"{message.text}\n{_UNSEEN}", images=())
        if message.images:
            self.holds.add("images")
        if isinstance(message, UserMessage):
            self._add_user(message)
        else:
            self._add_result(replace(message, call_id=self._ids.get(message.call_id, message.call_id)))

    def sample(self, sampling: Mapping[str, float]) -> None:
        self._sampling = sampling
        if sampling:
            self.holds.add("sampling")

    def body(self, max_output: int | None = None) -> bytes:
        limit = min(filter(None, (max_output, self._endpoint.traits.max_output)), default=None)
        tail = encode(self._sampled(self._tail(limit)))
        return b"".join((*self._items(), b"]}" if tail == b"{}" else b"]," + tail[1:]))

    def _head(self, system: str, tools: Sequence[ToolSchema]) -> dict[str, Json]:
        raise NotImplementedError

    def _begin(self, system: str) -> None:
        """Add the items that come before any message."""

    def _add_user(self, message: UserMessage) -> None:
        raise NotImplementedError

    def _add_reply(self, message: AssistantMessage) -> None:
        raise NotImplementedError

    def _add_result(self, result: ToolResult) -> None:
        raise NotImplementedError

    def _tail(self, max_output: int | None) -> dict[str, Json]:
        raise NotImplementedError

    def _items(self) -> Sequence[bytes | bytearray]:
        return (self._open,)

    def _sampled(self, tail: dict[str, Json]) -> dict[str, Json]:
        return {**tail, **self._sampling}

    def _add(self, item: Json) -> None:
        self._open += encode(item) if self._empty else b"," + encode(item)
        self._empty = False

    def _portable(self, message: AssistantMessage, *, with_reasoning: bool) -> AssistantMessage:
        """Another model's ids may be refused. So is a broken call, which would end the session for good."""
        # Messages were first stored without their origin, when there was one format.
        own = message.origin == self.origin if message.origin else self._endpoint.format == "chat"
        replayed = own and with_reasoning
        calls = []
        for call in message.calls:
            fits = own or (_PORTABLE_ID.fullmatch(call.id) and call.id not in self._used_ids)
            sent_id = self._ids[call.id] = call.id if fits else f"call_{len(self._used_ids)}_ported"
            self._used_ids.add(sent_id)
            name = re.sub(r"[^a-zA-Z0-9-]", "_", call.name[:64]) or "unnamed"
            arguments = call.arguments if is_json_object(call.arguments) else "{}"
            calls.append(ToolCall(sent_id, name, arguments, call.replay if replayed else {}))
        if replayed and (message.replay or any(call.replay for call in calls)):
            self.holds.add("reasoning")
        return replace(message, calls=tuple(calls), replay=message.replay if replayed else {})


class BlockRequest(Request):
    """For formats in which the two roles take turns, so that one message holds all that a role says in a row."""

    cache_mark = b""
    """Follows a block's last field."""

    def _begin(self, system: str) -> None:
        self._role = ""
        self._last_asked = 0

    def _add_blocks(self, role: str, blocks: Sequence[Json]) -> None:
        for block in blocks:
            if role == self._role:
                self._open += b","
            else:
                self._last_asked = len(self._open) if self._role == "user" else self._last_asked
                self._open += b'%b{"role":"%b","content":[' % (b"]}," if self._role else b"", role.encode())
            self._open += encode(block)
            self._role = role

    def _items(self) -> Sequence[bytes | bytearray]:
        """The end of the last request is marked as well as this one's, since a cache looks back only 20 blocks."""
        if not self._role:
            return (self._open,)
        pieces, start = list[bytes | bytearray](), 0
        for end in filter(None, (self._last_asked, len(self._open) if self._role == "user" else 0)):
            pieces += self._open[start : end - 1], self.cache_mark
            start = end - 1
        return (*pieces, self._open[start:], b"]}")


def parts_of(message: AssistantMessage, layout_name: str) -> Iterator[Part]:
    """In the order in which the model wrote them. In a stored layout a text is its length, and a call is None."""
    layout = message.replay.get(layout_name) or []
    texts = [part for part in layout if part and "text" in part]
    text, calls = message.text, list(message.calls)
    for part in layout:
        if part is None:
            yield from calls[:1]
            del calls[:1]
        elif "opaque" in part:
            yield part
        else:
            length = len(text) if part is texts[-1] else part["text"]
            yield from [part | {"text": text[:length]}] if text[:length].strip() else ()
            text = text[length:]
    yield from [{"text": text}] if text.strip() else ()
    yield from calls


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{encode(image.data)[1:-1].decode()}"


def is_json_object(text: str) -> bool:
    try:
        return not is_too_deep(msgspec.json.decode(text, type=dict))
    except (ValueError, RecursionError):
        return False
