"""A turn's events as JSON, for editors and for `--output-format events` alike."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from lsp_agent.agent.events import Emitted, PatchProgress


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
