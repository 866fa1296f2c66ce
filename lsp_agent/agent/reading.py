"""Which text the model has seen, so that `write` never replaces text that it has not, and `read` never repeats it."""

from pathlib import Path
from typing import NamedTuple

from lsp_agent.text.document import Document


class _Span(NamedTuple):
    start: int
    end: int
    seen_at: int
    """A place in the conversation."""


class Reading:
    def __init__(self) -> None:
        self._seen: dict[Path, tuple[int, list[_Span]]] = {}
        """A fingerprint of the text, and the lines of it that were seen."""
        self.pages: set[tuple[Path, int]] = set()
        """The hash of each page that `read` has given."""
        self.now = 0
        """The place that the conversation has reached."""

    def record(self, path: Path, document: Document, start: int = 0, end: int | None = None) -> None:
        known, spans = self._seen.get(path, (None, []))
        fingerprint = _fingerprint(document)
        span = _Span(start, len(document.plain_lines) if end is None else end, self.now)
        self._seen[path] = fingerprint, sorted([*spans, span]) if known == fingerprint else [span]

    def forget(self, before: int) -> None:
        """What was seen before that place has been compacted away."""
        for path, (fingerprint, spans) in self._seen.items():
            self._seen[path] = fingerprint, [span for span in spans if span.seen_at >= before]

    def gap(self, path: Path, document: Document) -> str | None:
        """Why the model does not know this text; None if it does."""
        if path not in self._seen:
            return "you have not read it"
        fingerprint, spans = self._seen[path]
        if fingerprint != _fingerprint(document):
            return "it has changed since you read it"
        if not spans:
            return "what you read of it has been compacted away"
        reached = 0
        for start, end, _ in spans:
            if start <= reached:
                reached = max(reached, end)
        return f"you have not read line {reached + 1}" if reached < len(document.plain_lines) else None


def _fingerprint(document: Document) -> int:
    return hash(document.plain.removesuffix("\n"))
