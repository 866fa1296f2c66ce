"""Carry a message between the editor and a child server.

The two may spell URIs, count columns and number versions differently, and the editor runs only commands that it
was told of at the start. Everything else in a message, known to us or not, passes unchanged.
"""

import re
from functools import cache
from pathlib import Path
from typing import TypedDict

import msgspec

from lsp_agent.language.server import LanguageServer
from lsp_agent.language.tokens import map_tokens
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.protocol.commands import RUN
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import Json, dig, parse
from lsp_agent.text.document import Document

_URI_FIELDS = ("uri", "targetUri", "oldUri", "newUri")
_NAMES_FILES = re.compile(rb'"(?:uri|targetUri|changes)"')
_COMPLETION_PARTS = (b'"textEdit"', b'"additionalTextEdits"', b'"editRange"', b'"command"')
_LINE = re.compile(rb'ine": ?(\d+)')  # The end of `line`, `startLine` and `endLine`.
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw] | None)
_POSITION = {"line", "character"}


class _CompletionList(TypedDict, total=False):
    items: list[dict[str, msgspec.Raw]]
    isIncomplete: bool
    itemDefaults: Json
    applyKind: Json


class Translation:
    """For one message, in one direction. `subject` is the file that positions are in, where it names no other."""

    def __init__(self, editor: EditorLink, server: LanguageServer, subject: Path | None, *, to_editor: bool) -> None:
        self._editor, self._server, self._subject, self._to_editor = editor, server, subject, to_editor
        self._workspace = editor.workspace
        self._source, self._target = (
            (server.encoding, editor.encoding) if to_editor else (editor.encoding, server.encoding)
        )
        self._paths: dict[str, Path | None] = {}
        self._documents: dict[Path, Document] = {}

    def __call__(self, message: Json) -> Json:
        return self._walk(message, self._subject)

    def raw(self, answer: msgspec.Raw) -> Json:
        """Most answers need no change, and a long one is told so from its bytes faster than it could be parsed."""
        data = bytes(answer)
        return self(parse(data)) if _NAMES_FILES.search(data) or self._may_differ(data) else answer

    def completions(self, answer: msgspec.Raw) -> Json:
        """Thousands of items share a few ranges, so only those are parsed, and each once."""
        data = bytes(answer)
        if not any(part in data for part in _COMPLETION_PARTS) or not self._may_differ(data):
            return answer
        carried = cache(lambda part: self(parse(part)))
        whole: Json = msgspec.json.decode(data, type=_CompletionList | list[dict[str, msgspec.Raw]])
        for item in whole if isinstance(whole, list) else whole["items"]:
            for field in item.keys() & {"additionalTextEdits", "command"}:
                item[field] = carried(bytes(item[field]))
            if "textEdit" in item and (edit := _FIELDS.decode(item["textEdit"])):
                item["textEdit"] = {
                    name: part if name == "newText" else carried(bytes(part)) for name, part in edit.items()
                }
        return whole | {"itemDefaults": self(whole["itemDefaults"])} if "itemDefaults" in whole else whole

    def _may_differ(self, data: bytes) -> bool:
        if b'"command"' in data and self._server.commands:
            return True
        if self._source == self._target or not self._subject:
            return False
        document = self._document(self._subject)
        return any(not document.line(int(line)).isascii() for line in set(_LINE.findall(data)))

    def tokens(self, answer: Json) -> Json:
        def column(line: int, character: int) -> int:
            return int(self._position({"line": line, "character": character}, self._subject)["character"])

        legend = dig(self._server.capabilities, "semanticTokensProvider.legend")
        return answer and {"data": map_tokens(answer["data"], legend, column if self._source != self._target else None)}

    def _walk(self, value: Json, path: Path | None) -> Json:
        if isinstance(value, list):
            return [self._walk(item, path) for item in value]
        if not isinstance(value, dict):
            return value
        if value.keys() == _POSITION:
            return self._position(value, path)
        if isinstance(value.get("command"), str) and (command := self._command(value)):
            return command
        named = dig(value, "textDocument.uri") or dig(value, "from.uri") or value.get("uri") or value.get("targetUri")
        path = self._path(named) if isinstance(named, str) else path
        result = {
            field: self._field(field, part, path) if isinstance(part, dict | list) else part
            for field, part in value.items()
        }
        for field in _URI_FIELDS:
            if isinstance(value.get(field), str):
                result[field] = self._uri(value[field])
        if "edits" in value and "textDocument" in value and path:
            result["textDocument"]["version"] = self._version(path, value["textDocument"].get("version"))
        for side in ("start", "end") if "startLine" in value else ():
            if value.get(f"{side}Character"):
                position = {"line": value[f"{side}Line"], "character": value[f"{side}Character"]}
                result[f"{side}Character"] = self._position(position, path)["character"]
        return result

    def _field(self, field: str, part: Json, path: Path | None) -> Json:
        if field == "data":  # Its sender's own, and it comes back as it was.
            return part
        if field == "changes" and isinstance(part, dict):
            return {self._uri(uri): self._walk(edits, self._path(uri)) for uri, edits in part.items()}
        return self._walk(part, self._subject if field == "originSelectionRange" else path)

    def _command(self, command: Json) -> Json:
        """None for one that the editor itself carries out."""
        if self._to_editor and command["command"] in self._server.commands:
            inner = {name: command[name] for name in ("command", "arguments") if name in command}
            return command | {"command": RUN, "arguments": [owner_of(self._server, self._subject), inner]}
        if not self._to_editor and command["command"] == RUN:
            return {name: part for name, part in command.items() if name != "arguments"} | command["arguments"][1]
        return None

    def _version(self, path: Path, version: int | None) -> int | None:
        """An edit for text that has since changed keeps an old version, so that the editor refuses it."""
        buffer, known = self._workspace.buffers.get(path), self._server.mirror.documents.get(path)
        if buffer is None or known is None or version is None:
            return None
        if not self._to_editor:
            return known.version
        return buffer.version if version >= known.same_since else buffer.version - 1

    def _uri(self, uri: str) -> str:
        path = self._path(uri)
        return uri if path is None else self._editor.uri_of(path) if self._to_editor else path.as_uri()

    def _path(self, uri: str) -> Path | None:
        if uri not in self._paths:
            buffer = self._workspace.by_uri.get(uri)
            self._paths[uri] = buffer.path if buffer else path_of(uri)
        return self._paths[uri]

    def _document(self, path: Path) -> Document:
        if path not in self._documents:
            self._documents[path] = self._workspace.read_or_empty(path)
        return self._documents[path]

    def _position(self, position: Json, path: Path | None) -> Json:
        if self._source == self._target or path is None or self._document(path).line(position["line"]).isascii():
            return position
        document = self._document(path)
        return document.to_lsp(document.from_lsp(position, self._source), self._target)


def owner_of(server: LanguageServer, subject: Path | None) -> Json:
    """Enough to find the server again, also after a restart, and the file that an item's positions are in."""
    return {"server": server.spec.name, "root": server.launch.root.as_uri(), "uri": subject and subject.as_uri()}
