"""A turn's events as JSON, for editors and for `--output-format events` alike."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from lsp_agent.agent.events import Emitted, Event, PatchProgress

EVENT, PATCH_PROGRESS = "agent/event", "agent/patchProgress"
_SUB_AGENT = re.compile(r"\[\d+\] ")


class EventEncoder:
    def __init__(self, uri_of: Callable[[Path], str] = Path.as_uri) -> None:
        self._uri_of = uri_of
        self._sent: Counter[str] = Counter()

    def encode(self, emitted: Emitted) -> dict[str, Any]:
        """Patch progress has a notification of its own, so it takes no place in the sequence."""
        fields: dict[str, Any] = msgspec.to_builtins(emitted.event, enc_hook=self._uri_of)
        if isinstance(emitted.event, PatchProgress):
            fields["uri"] = fields.pop("path")
        else:
            self._sent[emitted.session_id] += 1
            fields["seq"] = self._sent[emitted.session_id]
        return {"sessionId": emitted.session_id, "turnId": emitted.turn_id, **fields}


def as_notification(encoded: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    if encoded["type"] == "patchProgress":
        return PATCH_PROGRESS, {name: value for name, value in encoded.items() if name != "type"}
    return EVENT, encoded


def decode_event(params: dict[str, Any]) -> Emitted | None:
    """None for one that only another version knows."""
    fields = {"type": "patchProgress", "path": params.get("uri")} | params
    try:
        event = msgspec.convert(fields, Event, dec_hook=lambda kind, uri: remote_path(uri))
    except msgspec.ValidationError:
        return None
    return Emitted(params["sessionId"], params["turnId"], event)


def sub_agents_mark(title: str) -> str:
    """What the title of a call starts with if a sub-agent makes it, such as `[2] `."""
    return found[0] if (found := _SUB_AGENT.match(title)) else ""


def remote_path(uri: str) -> Path:
    """Only to be shown, as it may be on another machine."""
    return Path(unquote(urlsplit(uri).path))
