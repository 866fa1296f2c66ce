"""One server's view of the text: the files that it has open, and what it is told about the disk."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from lsp_agent.language.table import language_id
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import Json, dig
from lsp_agent.text.document import Document
from lsp_agent.workspace.files import DiskEvent, Step

if TYPE_CHECKING:
    from lsp_agent.language.server import LanguageServer

_INCREMENTAL = 2
_EVENT_BITS = {DiskEvent.CREATED: 1, DiskEvent.CHANGED: 2, DiskEvent.DELETED: 4}
_MAX_UNSENT_EVENTS = 1000


class OpenDocument(Struct):
    version: int
    document: Document
    revision: int
    """The mirror's, when this version was sent."""
    opened_at: int
    same_since: int = 0
    """The first version with this text."""


class Mirror:
    def __init__(self, server: "LanguageServer", changed: Callable[[], None]) -> None:
        self._server, self._workspace, self._changed = server, server.workspace, changed
        self.documents: dict[Path, OpenDocument] = {}
        self.revision = 0
        """Counts changes to the text of any file, so that an overtaken answer can be recognised."""
        self._headers_changed_at: dict[Path, int] = {}
        self._versions = itertools.count(1)
        self._held: Counter[Path] = Counter()
        self._watchers: dict[str, list[tuple[Callable[[str], bool], int]]] = {}
        self._unsent: dict[Path, DiskEvent] = {}

    @contextlib.contextmanager
    def holding(self, paths: Iterable[Path]) -> Iterator[None]:
        """Open files that the editor has not, as many servers answer only for open ones."""
        held = Counter(paths)
        self._held += held
        try:
            for path in held:
                self._sync(path, (), same_text=True)
            yield
        finally:
            self._held -= held
            for path in held:
                self._sync(path, (), same_text=True)

    def buffer_changed(self, path: Path, steps: Sequence[Step] = ()) -> None:
        self._sync(path, steps, same_text=False)

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        server = self._server
        if not server.running:
            return
        if any(server.spec.serves(path) or path.name in server.spec.project_files for path in events):
            self.touch(events)
        for path in events.keys() & self.documents.keys():
            self._sync(path, (), same_text=False)
        if self._watchers:
            self._send_events(events)
        elif len(self._unsent) < _MAX_UNSENT_EVENTS:
            self._unsent |= events  # It may have read the files already, and be about to ask for news of them.

    def saved(self, path: Path) -> None:
        wanted = dig(self._server.capabilities, "textDocumentSync.save")
        if path in self.documents and wanted not in (None, False):
            text = {"text": self.documents[path].document.text} if dig(wanted, "includeText") else {}
            self._server.notify("textDocument/didSave", {"textDocument": {"uri": path.as_uri()}, **text})

    def watch(self, registration: str, watchers: Sequence[Json] | None) -> None:
        if watchers is None:
            self._watchers.pop(registration, None)
            return
        self._watchers[registration] = [(_matcher(each["globPattern"]), each.get("kind") or 7) for each in watchers]
        unsent, self._unsent = self._unsent, {}
        self._send_events(unsent)

    def touch(self, paths: Iterable[Path] = ()) -> None:
        """Whatever the server said before now may no longer hold."""
        self._advance(paths)
        self.announce()

    def _advance(self, paths: Iterable[Path]) -> None:
        self.revision += 1
        spec = self._server.spec
        for path in paths if spec.headers else ():
            if path.suffix in spec.headers or path.name in spec.project_files:
                self._headers_changed_at[path] = self.revision

    def announce(self) -> None:
        self._server.reports.wake()
        self._changed()

    def reads_old_headers(self, path: Path) -> bool:
        opened_at = self.documents[path].opened_at
        return any(other != path and revision > opened_at for other, revision in self._headers_changed_at.items())

    def resend(self, path: Path) -> None:
        """If its last report on an open file may no longer hold, make a server that only pushes report again."""
        known = self.documents[path]
        if self.reads_old_headers(path):
            # clangd would report on a new version twice, first with the headers that it read before. Open headers
            # go first, since a file that is parsed while one is closed sees the disk and not the buffer.
            headers = [other for other in self.documents if other.suffix in self._server.spec.headers]
            for stale in filter(self.reads_old_headers, [*headers, path]):
                document = self.documents[stale].document
                self._close(stale)
                self._open(stale, document)
        elif known.revision != self.revision and not self._server.spec.headers:
            self._send_change(path, known, [{"text": known.document.text}])

    def _sync(self, path: Path, steps: Sequence[Step], *, same_text: bool) -> None:
        server = self._server
        if not server.running:
            return
        known = self.documents.get(path)
        held = path in self._held and (same_text or path.is_file())
        wanted = held or (path in self._workspace.buffers and (known or server.owns(path)))
        if not wanted and not known:
            return
        document = self._workspace.read_or_empty(path) if wanted else None
        if known and document and not steps and document.text == known.document.text:
            return
        if not same_text or (known and document):
            self._advance([path])
        if document is None:
            self._close(path)
        elif known is None:
            self._open(path, document)
        else:
            changes = self._incremental(known.document, steps) or [{"text": document.text}]
            known.document = document
            self._send_change(path, known, changes)
            known.same_since = known.version
        if not same_text:
            self.announce()

    def _open(self, path: Path, document: Document) -> None:
        known = self.documents[path] = OpenDocument(next(self._versions), document, self.revision, self.revision)
        buffer = self._workspace.buffers.get(path)
        language = language_id(path.suffix, buffer.language if buffer else None)
        item = {"uri": path.as_uri(), "languageId": language, "version": known.version}
        self._server.notify("textDocument/didOpen", {"textDocument": item | {"text": document.text}})

    def _close(self, path: Path) -> None:
        del self.documents[path]
        self._server.notify("textDocument/didClose", {"textDocument": {"uri": path.as_uri()}})

    def _send_change(self, path: Path, known: OpenDocument, changes: list[Json]) -> None:
        known.version, known.revision = next(self._versions), self.revision
        params = {"textDocument": {"uri": path.as_uri(), "version": known.version}, "contentChanges": changes}
        self._server.notify("textDocument/didChange", params)

    def _incremental(self, known: Document, steps: Sequence[Step]) -> list[Json]:
        sync, encoding = self._server.capabilities.get("textDocumentSync"), self._server.encoding
        if (sync.get("change") if isinstance(sync, dict) else sync) != _INCREMENTAL:
            return []
        if not steps or (steps[0][0] is not known and steps[0][0].text != known.text):
            return []
        return [{"range": text.lsp_range(edit.start, edit.end, encoding), "text": edit.text} for text, edit in steps]

    def _send_events(self, events: Mapping[Path, DiskEvent]) -> None:
        watchers = [watcher for group in self._watchers.values() for watcher in group]
        changes = [
            {"uri": path.as_uri(), "type": int(event)}
            for path, event in events.items()
            if any(kinds & _EVENT_BITS[event] and matches(path.as_posix()) for matches, kinds in watchers)
        ]
        if changes:
            self._server.notify("workspace/didChangeWatchedFiles", {"changes": changes})


def _matcher(pattern: Json) -> Callable[[str], bool]:
    from wcmatch import glob

    if isinstance(pattern, dict):
        base = path_of(dig(pattern, "baseUri.uri") or pattern["baseUri"])
        pattern = f"{glob.escape(base.as_posix()) if base else '**'}/{pattern['pattern']}"
    elif not pattern.startswith(("/", "**")) and pattern[1:2] != ":":
        pattern = f"**/{pattern}"
    compiled = glob.compile(pattern.lstrip("/"), flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.IGNORECASE)
    return lambda file: compiled.match(file.lstrip("/"))
