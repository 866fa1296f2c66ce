"""One child language server: its process, its handshake, and its view of the text."""

import asyncio
import contextlib
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from lsp_agent import __version__
from lsp_agent.language.table import ServerSpec
from lsp_agent.system.processes import Child, Processes
from lsp_agent.system.wire import OVERTAKEN, Json, RpcError, dig, parse
from lsp_agent.text.document import ENCODINGS, Document, Encoding
from lsp_agent.workspace.files import DiskEvent, Step, Workspace

if TYPE_CHECKING:
    from lsp_agent.system.rpc import Connection, Handler

logger = logging.getLogger(__name__)

_INCREMENTAL = 2
_START_SECONDS = 60
# A server that drops a request for no change of ours is busy, and sends no word when that ends.
_BUSY_SECONDS = 0.05
_LANGUAGES = {".py": "python", ".pyi": "python"}


@dataclass(frozen=True)
class Client:
    """Whom the servers answer. With an editor, they are told what it can show, so answers pass unchanged."""

    encoding: Encoding = "utf-8"
    text_document: Mapping[str, Json] = field(default_factory=dict)


@dataclass
class OpenDocument:
    version: int
    document: Document


class LanguageServer:
    def __init__(
        self,
        spec: ServerSpec,
        workspace: Workspace,
        processes: Processes,
        client: Client,
        changed: Callable[["LanguageServer"], None],
    ) -> None:
        """Starts in the background. `changed` is called whenever its diagnostics may be different."""
        self.spec, self.workspace = spec, workspace
        self._processes, self._client, self._changed = processes, client, changed
        self.capabilities: dict[str, Json] = {}
        self.version = "unknown"
        self.encoding: Encoding = "utf-16"
        self.documents: dict[Path, OpenDocument] = {}
        self.revision = 0
        """Counts the changes that the server was told of, so that an overtaken answer can be recognised."""
        self.running = False
        self.failure: str | None = None
        self._held: Counter[Path] = Counter()
        self._child: Child | None = None
        self._connection: Connection | None = None
        self._last_words = b""
        self._settled = asyncio.Event()
        self._life = asyncio.create_task(self._live())

    async def ready(self) -> None:
        await self._settled.wait()
        if self.failure:
            raise RpcError(self.failure)

    def request(self, method: str, params: Json) -> "asyncio.Future[msgspec.Raw]":
        """Sends at once, in order with the text changes. Wait for `ready` first."""
        assert self._connection is not None
        return self._connection.request(method, params)

    async def call(self, method: str, params: Json) -> Json:
        """Asks again if a change made the server drop the request."""
        await self.ready()
        while True:
            revision = self.revision
            try:
                return parse(await self.request(method, params))
            except RpcError as error:
                if error.code not in OVERTAKEN:
                    raise
                if self.revision == revision:
                    await asyncio.sleep(_BUSY_SECONDS)

    @contextlib.contextmanager
    def holding(self, paths: Iterable[Path]) -> Iterator[None]:
        """Open files that the editor has not, as many servers answer only for open ones."""
        paths = list(paths)
        self._held += Counter(paths)
        try:
            for path in paths:
                self.sync(path)
            yield
        finally:
            self._held -= Counter(paths)
            for path in paths:
                self.sync(path)

    def sync(self, path: Path, steps: Sequence[Step] = ()) -> None:
        """Bring the server's copy of one file up to date: open it, change it or close it."""
        if not self.running or not self.spec.serves(path):
            return
        buffer, known = self.workspace.buffers.get(path), self.documents.get(path)
        identifier = {"uri": path.as_uri()}
        if buffer is None and path not in self._held:
            if self.documents.pop(path, None):
                self._tell("textDocument/didClose", {"textDocument": identifier})
            return
        document = self.workspace.read_or_empty(path)
        if known is None:
            self.documents[path] = OpenDocument(1, document)
            language = buffer.language if buffer else _LANGUAGES.get(path.suffix, path.suffix[1:])
            item = {**identifier, "languageId": language, "version": 1, "text": document.text}
            self._tell("textDocument/didOpen", {"textDocument": item})
        elif steps or document.text != known.document.text:
            changes = self._content_changes(known.document, steps) or [{"text": document.text}]
            known.version, known.document = known.version + 1, document
            versioned = {**identifier, "version": known.version}
            self._tell("textDocument/didChange", {"textDocument": versioned, "contentChanges": changes})

    def _content_changes(self, known: Document, steps: Sequence[Step]) -> list[Json]:
        sync = self.capabilities.get("textDocumentSync")
        if (sync.get("change") if isinstance(sync, dict) else sync) != _INCREMENTAL:
            return []
        if not steps or (steps[0][0] is not known and steps[0][0].text != known.text):
            return []
        return [
            {"range": text.lsp_range(edit.start, edit.end, self.encoding), "text": edit.text} for text, edit in steps
        ]

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        if self.running:
            changes = [{"uri": path.as_uri(), "type": int(event)} for path, event in events.items()]
            self._tell("workspace/didChangeWatchedFiles", {"changes": changes})
            for path in events.keys() & self._held.keys():
                self.sync(path)

    def _tell(self, method: str, params: Json) -> None:
        assert self._connection is not None
        self._connection.notify(method, params)
        self.revision += 1
        self._changed(self)

    async def close(self) -> None:
        self._life.cancel()
        self._fail("was stopped")
        await asyncio.wait([self._life])
        if self._child:
            await self._child.close()

    async def _live(self) -> None:
        try:
            async with asyncio.timeout(_START_SECONDS):
                child = await self._start()
            self._fail(f"exited with code {await child.wait()}")
        except TimeoutError:
            self._fail(f"did not start within {_START_SECONDS} s")
        except (OSError, RpcError, ValueError, TypeError, KeyError) as error:
            self._fail(f"could not start: {error}")
        logger.warning("%s", self.failure)

    async def _start(self) -> Child:
        program = await self._processes.find(self.spec.command[0])
        if program is None:
            raise OSError(f"`{self.spec.command[0]}` was not found. {self.spec.install}")
        # In a headless run this is the first use of pygls. Its import is slow, and a response is streaming.
        connection = self._connection = (await asyncio.to_thread(_connection_type))(self._write, self._route)
        command = [str(program), *self.spec.command[1:]]
        root = self.workspace.root
        child = self._child = await self._processes.spawn(command, root, self._read, self._log, stdin=True)
        initialized, exited = (
            connection.request("initialize", self._greeting()),
            asyncio.create_task(child.wait()),
        )
        try:
            either: list[asyncio.Future[Json]] = [initialized, exited]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not initialized.done():
                return child
        finally:
            initialized.cancel()
            exited.cancel()
        introduction = parse(initialized.result())
        self.capabilities = dict(introduction["capabilities"])
        self.version = dig(introduction, "serverInfo.version") or self.version
        chosen = self.capabilities.get("positionEncoding")
        self.encoding = chosen if chosen in ENCODINGS else "utf-16"
        connection.notify("initialized", {})
        self.running = True
        for path in self.workspace.buffers:
            self.sync(path)
        self._settled.set()
        return child

    def _greeting(self) -> Json:
        root = self.workspace.root
        return {
            "processId": os.getpid(),
            "clientInfo": {"name": "lsp-agent", "version": __version__},
            "rootUri": root.as_uri(),
            "workspaceFolders": [{"uri": root.as_uri(), "name": root.name}],
            "initializationOptions": self.spec.initialization,
            "capabilities": {
                "general": {"positionEncodings": list(dict.fromkeys([self._client.encoding, "utf-16"]))},
                "textDocument": {
                    **self._client.text_document,
                    "diagnostic": {},
                    "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
                },
                "workspace": {
                    "configuration": True,
                    "didChangeWatchedFiles": {"dynamicRegistration": True, "relativePatternSupport": True},
                    "diagnostics": {"refreshSupport": True},
                },
            },
        }

    def _route(self, method: str) -> "Handler | None":
        handlers: dict[str, Handler] = {
            "workspace/configuration": lambda params: [
                dig(self.spec.settings, item.get("section") or "") for item in params["items"]
            ],
            "workspace/diagnostic/refresh": lambda _: self._changed(self),
            # The server hears of every change on disk, so there is nothing to register.
            "client/registerCapability": lambda _: None,
            "client/unregisterCapability": lambda _: None,
            "window/showMessage": lambda params: logger.warning("%s: %s", self.spec.name, params["message"]),
        }
        return handlers.get(method)

    def _write(self, data: bytes) -> None:
        assert self._child is not None
        self._child.write(data)

    def _read(self, data: bytes) -> None:
        assert self._connection is not None
        try:
            if not self.failure:
                self._connection.feed(data)
        except RpcError as error:
            self._fail(f"does not speak LSP: {error}")

    def _log(self, data: bytes) -> None:
        self._last_words = (self._last_words + data)[-300:]

    def _fail(self, reason: str) -> None:
        if self.failure:
            return
        last_line = self._last_words.decode(errors="replace").strip().rpartition("\n")[2]
        self.failure = f"{self.spec.name} {reason}" + (f" (its last output: {last_line})" if last_line else "")
        self.running = False
        self.documents.clear()
        if self._connection:
            self._connection.close(self.failure)
        if self._child:
            self._child.kill()
        self._settled.set()
        self._changed(self)


def _connection_type() -> type["Connection"]:
    from lsp_agent.system.rpc import Connection

    return Connection
