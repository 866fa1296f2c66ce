"""What real providers refuse. A client that passes here should not meet a 400 in the field."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from tests.rig.chat_messages import Json, calls_of, is_thinking, text_of, tools_of

_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_MAX_TOOLS = 128
Wire = TypeVar("Wire")
_ROLES = {"system", "user", "assistant", "tool"}


class Refusal(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status

    @property
    def body(self) -> bytes:
        kind = "authentication_error" if self.status == 401 else "invalid_request_error"
        error = {"message": str(self), "type": kind, "param": None, "code": "invalid_request_error"}
        return json.dumps({"error": error}).encode()


class ProviderRules:
    def __init__(self, *, require_reasoning: bool, allow_openai_fields: bool) -> None:
        self._require_reasoning = require_reasoning
        self._allow_openai_fields = allow_openai_fields
        # A set, because a script may send the same words twice with different reasoning.
        self._reasoning_sent: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)

    def admit(self, raw: bytes, wire_format: Callable[[Json], Wire]) -> Wire:
        """The request, read in that format, or a `Refusal`."""
        try:
            wire = wire_format(_parse(raw))
            body = wire.body
            self._check_fields(body)
            _check_tools(body)
            _check_results_follow_calls(body["messages"])
            for message in body["messages"]:
                if message["role"] == "assistant":
                    self._check_assistant_message(message, body, wire.wants_reasoning)
        except (AttributeError, KeyError, TypeError) as error:
            raise Refusal(f"Failed to deserialize the JSON body into the target type: {error!r}") from error
        return wire

    def note_sent(self, message: Json) -> None:
        if "reasoning_content" in message:
            self._reasoning_sent[_identity(message)].add(message["reasoning_content"])

    def _check_fields(self, body: Json) -> None:
        if not body["model"] or not body["messages"]:
            raise Refusal("`model` and `messages` must not be empty.")
        if body.get("stream") is not True:
            raise Refusal("The scripted model only streams: set `stream` to true.")
        if "max_completion_tokens" in body and not self._allow_openai_fields:
            raise Refusal("Unknown field `max_completion_tokens`: the limit is `max_tokens`.")
        roles = _ROLES | {"developer"} if self._allow_openai_fields else _ROLES
        for message in body["messages"]:
            if message["role"] not in roles:
                raise Refusal(f"Unknown role `{message['role']}`, expected one of {sorted(roles)}.")
            # Raises on content that is neither text nor a list of parts.
            text_of(message)

    def _check_assistant_message(self, message: Json, body: Json, wants_reasoning: bool) -> None:
        for call in calls_of(message):
            _check_tool_name(call["function"]["name"])
            try:
                json.loads(call["function"]["arguments"])
            except ValueError as error:
                raise Refusal(f"The arguments of tool call {call['id']!r} are not valid JSON.") from error
        if not (self._require_reasoning and wants_reasoning):
            return
        if calls_of(message) and message.get("content") is None:
            raise Refusal("An assistant message with `tool_calls` must have non-null `content`.")
        if tools_of(body) and is_thinking(body):
            reasoning = message.get("reasoning_content")
            rule = "The `reasoning_content` in the thinking mode must be passed back to the API"
            if not isinstance(reasoning, str):
                raise Refusal(f"{rule}.")
            sent = self._reasoning_sent.get(_identity(message))
            if sent and reasoning not in sent:
                raise Refusal(f"{rule} unchanged: got {reasoning!r}, sent {sorted(sent)}.")


def _identity(message: Json) -> tuple[str, ...]:
    return tuple(call["id"] for call in calls_of(message)) or (text_of(message),)


def _parse(raw: bytes) -> Json:
    try:
        # Decoded here because `json.loads` lets surrogates through in bytes.
        body: Json = json.loads(raw.decode())
        json.dumps(body, ensure_ascii=False).encode()
    except UnicodeDecodeError as error:
        raise Refusal(f"The request body is not valid UTF-8: {error.reason}.") from error
    except UnicodeEncodeError as error:
        raise Refusal("The request body holds a lone surrogate.") from error
    except ValueError as error:
        raise Refusal(f"Failed to parse the request body as JSON: {error}.") from error
    return body


def _check_tools(body: Json) -> None:
    if len(tools_of(body)) > _MAX_TOOLS:
        raise Refusal(f"At most {_MAX_TOOLS} tools are allowed.")
    for tool in tools_of(body):
        _check_tool_name(tool["function"]["name"])
    if is_thinking(body) and body.get("tool_choice") not in (None, "auto", "none"):
        raise Refusal("Thinking mode does not support this tool_choice")


def _check_tool_name(name: str) -> None:
    if not _TOOL_NAME.fullmatch(name):
        raise Refusal(f"Invalid tool name {name!r}: it must match {_TOOL_NAME.pattern}.")


def _check_results_follow_calls(messages: list[Json]) -> None:
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                raise Refusal(
                    "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'. "
                    f"No call waits for {message['tool_call_id']!r}."
                )
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = [call["id"] for call in calls_of(message)]
    if waiting:
        raise Refusal(
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            f"'tool_call_id'. No result for {waiting}."
        )
