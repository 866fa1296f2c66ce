"""Read a provider's error: what it says, and whether asking again can help."""

import contextlib
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from lsp_agent.models.messages import Failure
from lsp_agent.system.wire import Json, dig, parse

# Few providers give overflow a code of its own, so their wording is matched.
_OVERFLOW = re.compile(
    r"maximum context length|context_length_exceeded|exceeds the context window|prompt (is )?too long"
    r"|input tokens exceeded|input is too long|exceeds the maximum number of tokens|exceed_context_size",
    re.IGNORECASE,
)
_TRANSIENT_STATUSES = (408, 409, 429)
_STATUSES = {
    **dict.fromkeys(("invalid_request_error", "invalid_prompt", "validationException"), 400),
    **dict.fromkeys(("authentication_error", "permission_error", "accessDeniedException"), 401),
    **dict.fromkeys(("insufficient_quota", "billing_error"), 402),
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded", "throttlingException"), 429),
    "overloaded_error": 529,
}


def failure_from_response(status: int, headers: Mapping[str, str], body: bytes) -> Failure:
    try:
        error = parse(body)
    except (ValueError, RecursionError):
        error = " ".join(body.decode(errors="replace").split())
    return _classify(status, error, _retry_after(headers))


def failure_from_stream(error: Json) -> Failure:
    """An error after HTTP 200. With no status of its own, it is taken for a passing fault."""
    code = error.get("code") or error.get("status_code") if isinstance(error, dict) else None
    if isinstance(code, int) and 400 <= code < 600:
        return _classify(code, error, None)
    names = (str(code), str(dig(error, "type")))
    return _classify(next((_STATUSES[name] for name in names if name in _STATUSES), 500), error, None)


def _classify(status: int, error: Json, retry_after: float | None) -> Failure:
    message = f"HTTP {status}: {_message(error)[:600]}"
    if status == 413 or _OVERFLOW.search(str(error)):
        return Failure("overflow", message)
    # Gemini answers a bad key with 400.
    if status in (401, 403) or (status == 400 and "valid API key" in message):
        return Failure("key", message)
    # OpenAI answers an empty account with 429.
    if (status >= 500 or status in _TRANSIENT_STATUSES) and "insufficient_quota" not in str(error):
        return Failure("transient", message, retry_after)
    return Failure("refused", message)


def _message(error: Json) -> str:
    if isinstance(error, list) and error:
        return _message(error[0])
    if isinstance(error, dict) and (
        inner := error.get("error") or error.get("message") or error.get("Message") or error.get("detail")
    ):
        return _message(inner)
    return str(error) or "(no message)"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) / per_second)
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
