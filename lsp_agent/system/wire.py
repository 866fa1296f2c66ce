"""What code needs to handle JSON-RPC payloads and failures, without the cost of importing pygls."""

import json
import re
from typing import Any

import msgspec

from lsp_agent.system.errors import ExplainedError

Json = Any

MAX_NESTING = 200
"""For what is stored or sent on. Parsers give up later, at a depth that varies with the stack."""

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
NOT_INITIALIZED = -32002
REQUEST_FAILED = -32803
# The server dropped the request because the text changed under it; asking again is expected.
OVERTAKEN = (-32800, -32801, -32802)


class RpcError(ExplainedError):
    def __init__(self, message: str, code: int = -32603, data: Json = None) -> None:
        super().__init__(message)
        self.code, self.data = code, data


def parse(payload: msgspec.Raw | bytes | str) -> Json:
    try:
        return msgspec.json.decode(payload)
    except msgspec.DecodeError:
        # JavaScript programs send half a surrogate pair as readily as a whole one, and msgspec refuses that.
        return json.loads(payload if isinstance(payload, str) else bytes(payload))


def is_too_deep(value: Json) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        if not (containers := [each for each in level if isinstance(each, dict | list)]):
            return False
        level = [inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)]
    return True


def address_of(message: bytes) -> tuple[int | str | None, bool]:
    """The id of a message that cannot be parsed, and whether it has a method, going by what surrounds its payload."""
    start = re.match(rb"[^{]*.?[^\[{]*", message[:1000])
    end = re.search(rb"[^\]}]*}\s*\Z", message[-1000:])
    outside = b" ".join(part[0] for part in (start, end) if part)
    found = re.search(rb'"id"\s*:\s*(\d{1,18}|"[\w.:-]*")', outside)
    return (found and (found[1][1:-1].decode() if found[1].startswith(b'"') else int(found[1]))), b'"method"' in outside


def dig(value: Json, path: str) -> Json:
    """The value at a dotted path; None if any part of it is missing."""
    for key in filter(None, path.split(".")):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def steps_of(workspace_edit: Json) -> list[Json]:
    """Its `documentChanges`, in whichever of the two forms it came."""
    plain = (workspace_edit.get("changes") or {}).items()
    steps = workspace_edit.get("documentChanges")
    return list(steps or ({"textDocument": {"uri": uri, "version": None}, "edits": edits} for uri, edits in plain))
