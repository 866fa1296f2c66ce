"""The wire formats that the scripted model speaks, chosen by a request's path.

A request in any of them is read as Chat Completions, so that scripts, rules and the cache are written once.
"""

import hashlib
import json
import re
import time
import uuid
from collections.abc import Iterator

from tests.rig.chat_messages import Json
from tests.rig.provider_rules import Refusal

_MAX_CACHE_MARKS = 4


class Chat:
    """One is made for each request. It raises a `Refusal` for what that format's provider refuses."""

    def __init__(self, body: Json) -> None:
        self.body = body
        self._id = uuid.uuid4().hex

    @property
    def wants_reasoning(self) -> bool:
        """Whether DeepSeek's rules on sending it back apply."""
        return type(self) is Chat or "deepseek" in self.body["model"]

    def start(self, usage: Json) -> bytes:
        return b""

    def delta(self, delta: Json) -> bytes:
        return self._chunk(delta)

    def end(self, finish: str, usage: Json) -> bytes:
        return self._chunk({"content": "", "reasoning_content": None}, finish, usage) + b"data: [DONE]\n\n"

    def _chunk(self, delta: Json, finish: str | None = None, usage: Json | None = None) -> bytes:
        envelope = {
            "id": self._id,
            "object": "chat.completion.chunk",
            "created": int(time.time()),
            "model": self.body["model"],
            "system_fingerprint": "fp_scripted",
        }
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
        return _data(envelope | {"choices": [choice], "usage": usage})


class _Parts(Chat):
    """For formats that stream a reply as parts, each opened, extended and closed."""

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._kind: str | None = None
        self._index, self._text, self._call = -1, "", {}

    def delta(self, delta: Json) -> bytes:
        call = (delta.get("tool_calls") or [{}])[0]
        kind = "call" if call else "reasoning" if delta.get("reasoning_content") else "text"
        piece = call["function"]["arguments"] if call else delta.get("reasoning_content") or delta["content"]
        events = []
        if "id" in call or (piece and kind != self._kind):
            events += self._close() if self._kind else ()
            self._kind, self._index, self._text, self._call = kind, self._index + 1, "", call
            events.append(self._open())
        self._text += piece or ""
        return _events(*events, *([self._extend(piece)] if piece else []))

    def end(self, finish: str, usage: Json) -> bytes:
        return _events(*(self._close() if self._kind else ()), *self._finish(finish, usage))


class Messages(_Parts):
    """As the latest Claude: unless told otherwise, it refuses a signature that was made after another history."""

    def __init__(self, body: Json) -> None:
        marks = json.dumps(body).count('"cache_control": {')
        if "max_tokens" not in body or marks > _MAX_CACHE_MARKS:
            raise Refusal("`max_tokens` is required, and at most 4 blocks may have `cache_control`.")
        self._history = hashlib.sha256(json.dumps([body.get("system"), body.get("tools")]).encode())
        self._ids: set[str] = set()
        on_mismatch = body.get("thinking", {}).get("block_binding", {}).get("prefix_mismatch_behavior")
        self._signs = "claude" in body["model"] and on_mismatch != "drop_block"
        messages = [{"role": "system", "content": _unmarked(body.get("system") or [])}]
        for message in body["messages"]:
            messages += self._read(message["role"], message["content"])
        tools = [_tool(tool["name"], tool["description"], tool["input_schema"]) for tool in body.get("tools", ())]
        choice = body.get("tool_choice", {}).get("type")
        super().__init__(body | {"messages": messages, "tools": tools, "tool_choice": choice})

    def _read(self, role: str, blocks: list[Json]) -> Iterator[Json]:
        reply = {"role": "assistant", "content": "", "tool_calls": []}
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            raise Refusal("Content must not be empty, nor a text block blank.")
        for block in _unmarked(blocks):
            if block["type"] == "thinking":
                if self._signs and block["signature"] != self._history.hexdigest():
                    raise Refusal("Invalid `signature` in `thinking` block. It is bound to a different conversation.")
                reply["reasoning_content"] = block["thinking"]
            elif block["type"] == "tool_use":
                if block["id"] in self._ids or not re.fullmatch(r"[\w-]+", block["id"], re.ASCII):
                    raise Refusal(f"The `tool_use` id {block['id']!r} must be unique and plain.")
                self._ids.add(block["id"])
                reply["tool_calls"].append(
                    _call(block["id"], block["name"], json.dumps(block["input"], ensure_ascii=False))
                )
            elif block["type"] == "tool_result":
                yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"]}
            elif role == "user":
                yield {"role": "user", "content": block.get("text") or [block]}
            else:
                reply["content"] += block["text"]
            self._history.update(json.dumps([role, block]).encode())
        yield from [reply] if role == "assistant" else ()

    def start(self, usage: Json) -> bytes:
        counts = {
            "input_tokens": usage["prompt_cache_miss_tokens"],
            "cache_read_input_tokens": usage["prompt_cache_hit_tokens"],
        }
        return _events({"type": "message_start", "message": {"id": self._id, "content": [], "usage": counts}})

    def _open(self) -> Json:
        if self._kind == "call":
            block = {"type": "tool_use", "id": self._call["id"], "name": self._call["function"]["name"], "input": {}}
        else:
            block = {"type": "text", "text": ""} if self._kind == "text" else {"type": "thinking", "thinking": ""}
        return {"type": "content_block_start", "index": self._index, "content_block": block}

    def _extend(self, piece: str, kind: str | None = None) -> Json:
        name = kind or {"reasoning": "thinking", "text": "text", "call": "input_json"}[self._kind]
        delta = {"type": f"{name}_delta", name.replace("input_", "partial_"): piece}
        return {"type": "content_block_delta", "index": self._index, "delta": delta}

    def _close(self) -> Iterator[Json]:
        yield from [self._extend(self._history.hexdigest(), "signature")] if self._kind == "reasoning" else ()
        yield {"type": "content_block_stop", "index": self._index}

    def _finish(self, finish: str, usage: Json) -> Iterator[Json]:
        reason = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens"}.get(finish, finish)
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": reason},
            "usage": {"output_tokens": usage["completion_tokens"]},
        }
        yield {"type": "message_stop"}


class Responses(_Parts):
    """Stateless. Its reasoning is "encrypted" by writing it in hex."""

    def __init__(self, body: Json) -> None:
        messages = [{"role": "system", "content": body.get("instructions", "")}]
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": _parts(item["output"])})
            elif item.get("role", "assistant") != "assistant":
                messages.append({"role": item["role"], "content": _parts(item.get("content"))})
            else:
                if messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": "", "tool_calls": []})
                self._read_reply(item, kind, messages[-1])
        tools = [
            _tool(t.get("name", t["type"]), t.get("description"), t.get("parameters")) for t in body.get("tools") or ()
        ]
        super().__init__(body | {"messages": messages, "tools": tools})
        self._output: list[Json] = []

    @staticmethod
    def _read_reply(item: Json, kind: str, reply: Json) -> None:
        if kind == "function_call":
            reply["tool_calls"].append(_call(item["call_id"], item["name"], item["arguments"]))
        elif kind == "message":
            reply["content"] += "".join(part["text"] for part in item["content"])
        elif item.get("encrypted_content"):
            reply["reasoning_content"] = bytes.fromhex(item["encrypted_content"]).decode()
        elif item.get("content"):
            reply["reasoning_content"] = item["content"][0]["text"]
        else:
            raise Refusal("Items are not persisted when `store` is false.")

    def start(self, usage: Json) -> bytes:
        return _events({"type": "response.created", "response": {"id": f"resp_{self._id}", "status": "in_progress"}})

    def _item(self) -> Json:
        item = {"id": f"item_{self._id}_{self._index}"}
        if self._kind == "call":
            named = {"call_id": self._call["id"], "name": self._call["function"]["name"]}
            return item | {"type": "function_call", **named, "arguments": self._text}
        if self._kind == "reasoning":
            return item | {"type": "reasoning", "summary": [], "encrypted_content": self._text.encode().hex()}
        return item | {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": self._text}]}

    def _open(self) -> Json:
        return {"type": "response.output_item.added", "output_index": self._index, "item": self._item()}

    def _extend(self, piece: str) -> Json:
        name = {"reasoning": "reasoning_summary_text", "text": "output_text", "call": "function_call_arguments"}[
            self._kind
        ]
        return {
            "type": f"response.{name}.delta",
            "item_id": self._item()["id"],
            "output_index": self._index,
            "delta": piece,
        }

    def _close(self) -> Iterator[Json]:
        self._output.append(self._item())
        yield {"type": "response.output_item.done", "output_index": self._index, "item": self._output[-1]}

    def _finish(self, finish: str, usage: Json) -> Iterator[Json]:
        status = "incomplete" if finish == "length" else "completed"
        counts = {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": usage["prompt_tokens_details"],
            "output_tokens": usage["completion_tokens"],
            "output_tokens_details": usage["completion_tokens_details"],
            "total_tokens": usage["total_tokens"],
        }
        response = {"id": f"resp_{self._id}", "status": status, "output": self._output, "usage": counts}
        yield {"type": f"response.{status}", "response": response}


FORMATS = {"/chat/completions": Chat, "/messages": Messages, "/responses": Responses}


def _tool(name: str, description: str, parameters: Json) -> Json:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _call(identity: str, name: str, arguments: str) -> Json:
    return {"id": identity, "type": "function", "function": {"name": name, "arguments": arguments}}


def _parts(content: str | list[Json] | None) -> str | list[Json] | None:
    return (
        [part | {"type": "text"} if "text" in part else part for part in content]
        if isinstance(content, list)
        else content
    )


def _unmarked(blocks: list[Json]) -> list[Json]:
    return [{name: value for name, value in block.items() if name != "cache_control"} for block in blocks]


def _events(*events: Json) -> bytes:
    return b"".join(b"event: %b\n%b" % (event["type"].encode(), _data(event)) for event in events)


def _data(event: Json) -> bytes:
    # A lone surrogate in a script goes out as its JSON escape, as it would from a real model.
    return b"data: %b\n\n" % json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode(
        errors="backslashreplace"
    )
