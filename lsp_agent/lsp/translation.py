"""Carry a message between the editor and a child server, which may spell URIs and count columns differently.

Everything else in it, known to us or not, passes unchanged.
"""

from collections.abc import Callable
from pathlib import Path

from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import Json
from lsp_agent.text.document import Document, Encoding
from lsp_agent.workspace.files import Workspace

_URI_FIELDS = ("uri", "targetUri")


class Translation:
    """For one message, in one direction."""

    def __init__(self, workspace: Workspace, source: Encoding, target: Encoding, uri_of: Callable[[Path], str]) -> None:
        self._workspace, self._source, self._target, self._uri_of = workspace, source, target, uri_of
        self._paths: dict[str, Path | None] = {}
        self._documents: dict[Path, Document] = {}

    def __call__(self, message: Json, subject: Path) -> Json:
        """`subject` is the file that positions are in, where the message names no other."""
        return self._walk(message, subject, subject)

    def _walk(self, value: Json, path: Path | None, subject: Path) -> Json:
        if isinstance(value, list):
            return [self._walk(item, path, subject) for item in value]
        if not isinstance(value, dict):
            return value
        if value.keys() == {"line", "character"}:
            return self._position(value, path)
        translated = {}
        for field in _URI_FIELDS:
            if isinstance(uri := value.get(field), str):
                path = self._path(uri)
                translated[field] = self._uri_of(path) if path else uri
        return {
            field: translated.get(field)
            # `data` is its sender's own, and comes back to it as it was.
            or (
                part
                if field == "data"
                else self._walk(part, subject if field == "originSelectionRange" else path, subject)
            )
            for field, part in value.items()
        }

    def _path(self, uri: str) -> Path | None:
        if uri not in self._paths:
            buffer = self._workspace.by_uri.get(uri)
            self._paths[uri] = buffer.path if buffer else path_of(uri)
        return self._paths[uri]

    def _position(self, position: Json, path: Path | None) -> Json:
        if self._source == self._target or path is None:
            return position
        if path not in self._documents:
            self._documents[path] = self._workspace.read_or_empty(path)
        document = self._documents[path]
        if document.line(position["line"]).isascii():
            return position
        return document.to_lsp(document.from_lsp(position, self._source), self._target)
