"""Read a provider's error: what it says, and whether asking again can help."""

import contextlib
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from lsp_agent.models.messages import Failure
from lsp_agent.system.wire import Json, parse

# Few providers give overflow a code of its own, so their wording is matched.
_OVERFLOW = re.compile(
    r"maximum context length|context_length_exceeded|exceeds the context window|prompt (is )?too long"
    r"|input tokens exceeded|input is too long|exceeds the maximum number of tokens|exceed_context_size",
    re.IGNORECASE,
)
_TRANSIENT_STATUSES = (408, 409, 429)


def failure_from_response(status: int, headers: Mapping[str, str], body: bytes) -> Failure:
    try:
        error = parse(body)
    except (ValueError, RecursionError):
        error = " ".join(body.decode(errors="replace").split())
    return _classify(status, error, _retry_after(headers))


def failure_from_stream(error: Json) -> Failure:
    """An error after HTTP 200. With no status of its own, it is taken for a passing fault."""
    code = error.get("code") or error.get("status_code") if isinstance(error, dict) else None
    return _classify(code if isinstance(code, int) and 400 <= code < 600 else 500, error, None)


def _classify(status: int, error: Json, retry_after: float | None) -> Failure:
    message = f"HTTP {status}: {_message(error)[:600]}"
    if _OVERFLOW.search(str(error)):
        return Failure("overflow", message)
    if status in (401, 403):
        return Failure("key", message)
    if status >= 500 or status in _TRANSIENT_STATUSES:
        return Failure("transient", message, retry_after)
    return Failure("refused", message)


def _message(error: Json) -> str:
    if isinstance(error, list) and error:
        return _message(error[0])
    if isinstance(error, dict) and (inner := error.get("error") or error.get("message") or error.get("detail")):
        return _message(inner)
    return str(error) or "(no message)"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) / per_second)
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
