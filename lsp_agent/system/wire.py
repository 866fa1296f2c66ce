"""What code needs to handle JSON-RPC payloads and failures, without the cost of importing pygls."""

import json
from typing import Any

import msgspec

from lsp_agent.system.errors import ExplainedError

Json = Any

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
