"""Heal what open models write when a server has no parser for them. Each is a filter on streamed text.

<think>...</think>
<tool_call>{"name": "read", "arguments": {"file_path": "a.py"}}</tool_call>
<tool_call><function=read><parameter=file_path>a.py</parameter></function></tool_call>
{"name": "read", "arguments": {"file_path": "a.py"}}
"""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from lsp_agent.models.messages import ToolSchema
from lsp_agent.models.wire.pieces import HealedCall, Piece, Schemas, Thought
from lsp_agent.models.wire.quoting import Quoting

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_FUNCTION = re.compile(r"\s*<function=([^>\n]+)>(.*)</function>\s*", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_BARE_OPENINGS = tuple(
    f'{fence}{bracket}{{"{key}"'
    for fence in ("", "```", "```json")
    for bracket in ("", "[")
    for key in ("name", "type", "function")
)
_CALL_KEYS = {"name", "arguments", "parameters", "type", "id"}
# Models put real line breaks in strings.
_JSON = json.JSONDecoder(strict=False)


class ThinkTags:
    """Reasoning comes first or not at all."""

    cut_short = False

    def __init__(self) -> None:
        self._held = ""
        self._state = "start"

    def feed(self, chunk: str) -> Iterator[Piece]:
        text, self._held = self._held + chunk, ""
        if self._state == "start":
            if text.lstrip().startswith("<think>"):
                self._state, text = "thinking", text.lstrip().removeprefix("<think>")
            elif "<think>".startswith(text.lstrip()):
                self._held = text
                return
            else:
                self._state = "text"
        if self._state == "thinking":
            thought, closed, text = text.partition("</think>")
            thought, self._held = (thought, "") if closed else _before_start_of("</think>", thought)
            self._state = "after" if closed else "thinking"
            yield Thought(thought)
        if self._state == "after" and (text := text.lstrip()):
            self._state = "text"
        yield text

    def close(self) -> Iterator[Piece]:
        yield Thought(self._held) if self._state == "thinking" else self._held


class TaggedCalls:
    """In code, the tag is a quotation. So is one that holds no call."""

    def __init__(self, tools: Sequence[ToolSchema]) -> None:
        self._schemas, self._quoting = Schemas(tools), Quoting()
        self._held = ""
        self._body: str | None = None
        self._after_call = False
        self.cut_short = False

    def feed(self, chunk: str) -> Iterator[Piece]:
        text, self._held = self._held + chunk, ""
        while text:
            tag = _OPEN if self._body is None else _CLOSE
            before, found, text = text.partition(tag)
            if not found:
                before, self._held = _before_start_of(tag, before)
            if self._body is None:
                yield self._pass(before)
                if found and self._quoting.active:
                    yield self._pass(found)
                elif found:
                    self._body = ""
            else:
                self._body += before
                if found and not _inside_string(self._body):
                    yield from self._end(found)
                else:
                    self._body += found

    def close(self) -> Iterator[Piece]:
        if self._body is None:
            yield self._pass(self._held)
        elif self._body.lstrip().startswith(("{", "<function=")) and not self._calls(self._body):
            self.cut_short = True
        else:
            yield from self._end(self._held)

    def _end(self, tag: str) -> Iterator[Piece]:
        body, self._body = self._body or "", None
        calls = self._calls(body)
        # A call whose JSON is broken is still a call, so that the model hears what is wrong with it.
        if not calls and (
            named := re.match(r'\s*\{\s*"name"\s*:\s*"([^"]+)"\s*,\s*"\w+"\s*:(.*)\}\s*$', body, re.DOTALL)
        ):
            calls = [HealedCall(named[1], named[2].strip())]
        yield from calls
        if not calls:
            yield self._pass(f"{_OPEN}{body}{tag}")
        self._after_call = bool(calls)

    def _calls(self, body: str) -> list[HealedCall]:
        if not (function := _FUNCTION.fullmatch(body)):
            return _json_calls(body)
        # Each parameter that is never closed would be searched to the end.
        closed = "".join(function[2].rpartition("</parameter>")[:2])
        values = {name: self._schemas.value(function[1], name, text) for name, text in _PARAMETER.findall(closed)}
        return [HealedCall(function[1], json.dumps(values, ensure_ascii=False))]

    def _pass(self, text: str) -> str:
        text = text.lstrip() if self._after_call else text
        self._after_call &= not text
        self._quoting.read(text)
        return text


class BareCalls:
    """JSON is taken for calls only if it is the whole reply, and names nothing but tools."""

    cut_short = False

    def __init__(self, tools: Sequence[ToolSchema]) -> None:
        self._names = {tool.name for tool in tools}
        self._held: list[str] | None = []
        self._likely = False

    def feed(self, chunk: str) -> Iterator[Piece]:
        if self._held is None:
            yield chunk
            return
        self._held.append(chunk)
        if not self._likely:
            opening = "".join("".join(self._held).split())
            self._likely = opening.startswith(_BARE_OPENINGS)
            if not self._likely and not any(each.startswith(opening) for each in _BARE_OPENINGS):
                yield "".join(self._held)
                self._held = None

    def close(self) -> Iterator[Piece]:
        text = "".join(self._held or ())
        calls = _json_calls(re.sub(r"\A```(?:json)?(.*)```\Z", r"\1", text.strip(), flags=re.DOTALL))
        yield from calls if calls and all(call.name in self._names for call in calls) else [text]


def _json_calls(text: str) -> list[HealedCall]:
    """Empty unless the text is calls and nothing else."""
    calls: list[HealedCall] = []
    with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
        while text := text.lstrip():
            value, end = _JSON.raw_decode(text)
            calls += map(_json_call, value if isinstance(value, list) else [value])
            text = text[end:]
        return calls
    return []


def _json_call(value: Any) -> HealedCall:
    call = value.get("function", value)
    if not (call.keys() <= _CALL_KEYS and isinstance(call["name"], str)):
        raise ValueError("not a call")
    arguments = call["arguments" if "arguments" in call else "parameters"]
    return HealedCall(
        call["name"], arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    )


def _inside_string(body: str) -> bool:
    """A file that a call writes may hold the closing tag."""
    return body.lstrip().startswith("{") and re.sub(r"\\.", "", body, flags=re.DOTALL).count('"') % 2 == 1


def _before_start_of(tag: str, text: str) -> tuple[str, str]:
    """Split off an end that could be the start of the tag."""
    start = text.rfind("<", -len(tag))
    return (text[:start], text[start:]) if start >= 0 and tag.startswith(text[start:]) else (text, "")
