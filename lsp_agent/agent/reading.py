"""Which text the model has seen, so that `write` never replaces text that it has not."""

from pathlib import Path

from lsp_agent.text.document import Document


class Reading:
    def __init__(self) -> None:
        self._seen: dict[Path, tuple[int, list[tuple[int, int]]]] = {}

    def record(self, path: Path, document: Document, start: int = 0, end: int | None = None) -> None:
        fingerprint, spans = self._seen.get(path, (None, []))
        span = (start, len(document.plain_lines) if end is None else end)
        self._seen[path] = (
            _fingerprint(document),
            sorted([*spans, span]) if fingerprint == _fingerprint(document) else [span],
        )

    def gap(self, path: Path, document: Document) -> str | None:
        """Why the model does not know this text; None if it does."""
        if path not in self._seen:
            return "you have not read it"
        fingerprint, spans = self._seen[path]
        if fingerprint != _fingerprint(document):
            return "it has changed since you read it"
        reached = 0
        for start, end in spans:
            if start <= reached:
                reached = max(reached, end)
        return f"you have not read line {reached + 1}" if reached < len(document.plain_lines) else None


def _fingerprint(document: Document) -> int:
    return hash(document.plain.removesuffix("\n"))
