"""The one fake editor. It plays each recorded client, with the faults that the real one has.

It keeps its own text and counts its own columns, sharing no code with the product. Standard messages from the
server are parsed into lsprotocol's types on the way in, so one that breaks the specification fails the test.
"""

import asyncio
import functools
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from lsprotocol import converters, types
from pygls.exceptions import JsonRpcMethodNotFound
from pygls.protocol import JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage
from pygls.uris import to_fs_path
from pytest_lsp import LanguageClient
from pytest_lsp.protocol import LanguageClientProtocol

from tests.rig.project import SHARED, shared_file

CLIENTS = ["vscode", "neovim", "helix", "emacs"]
CLIENTS_AT_HAND = CLIENTS if (SHARED / "clients").exists() else ["generic"]
"""For a test that any client will do for, and that should not be skipped."""
_GENERIC = {
    "clientInfo": {"name": "generic"},
    "capabilities": {
        "workspace": {"applyEdit": True, "configuration": True, "workspaceEdit": {"documentChanges": True}},
        "window": {"workDoneProgress": True},
    },
}
_NOTIFICATIONS = (
    *("window/showMessage", "textDocument/publishDiagnostics", "$/progress", "experimental/serverStatus"),
    *("agent/event", "agent/patchProgress", "agent/review/changed", "fake/news"),
)
_UNANSWERED = ("agent/ask", "agent/save", "window/showMessageRequest", "fake/question")
_ACKNOWLEDGED = (
    *("client/registerCapability", "client/unregisterCapability"),
    *(f"workspace/{feature}/refresh" for feature in ("diagnostic", "inlayHint", "semanticTokens", "codeLens")),
)
_LANGUAGES = {"py": "python", "ts": "typescript", "go": "go", "rs": "rust", "c": "c", "h": "c"}
_UNITS = {
    "utf-8": lambda character: len(character.encode(errors="surrogatepass")),
    "utf-16": lambda character: 1 + (ord(character) > 0xFFFF),
    "utf-32": lambda character: 1,
}


@dataclass
class FakeBuffer:
    uri: str
    text: str
    version: int
    unreported: list = field(default_factory=list)


class _Protocol(LanguageClientProtocol):
    """Tests write plain JSON, and read results as that."""

    def get_message_type(self, method):
        known = super().get_message_type(method)
        return known if known and types.message_direction(method) != "clientToServer" else None

    def get_result_type(self, method):
        return None


@functools.cache
def _converter():
    converter = converters.get_converter()
    for generic in (JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage):
        converter.register_structure_hook(generic, lambda fields, kind: kind(**fields))
    return converter


class FakeEditor(LanguageClient):
    def __init__(self, project, client="generic", *, extended=True, encoding=None, section=None):
        super().__init__(protocol_cls=_Protocol, converter_factory=_converter)
        self.project, self.client, self.sections = project, client, {"lsp-agent": section}
        recorded = json.dumps(_GENERIC) if client == "generic" else shared_file(f"clients/{client}.json").read_text()
        self.greeting = json.loads(recorded)
        if extended:
            self.greeting["capabilities"]["experimental"] = {"agent": True}
        if encoding:
            self.greeting["capabilities"]["general"] = {"positionEncodings": [encoding]}
        self.root = project.root
        self.buffers = {}
        self.received = []
        self.overhear = lambda params: None
        """Called with each message's params, before they are acted on."""
        self._news = asyncio.Event()
        self.answers = {
            "workspace/configuration": lambda params: [
                self.sections.get(item.get("section")) for item in params["items"]
            ],
            "workspace/applyEdit": self._apply_edit,
            "window/showDocument": self._show_document,
            "window/workDoneProgress/create": lambda params: None,
            **dict.fromkeys(_ACKNOWLEDGED, lambda params: None),
        }
        """By method. A request that is not here gets "method not found"."""
        for method in (*self.answers, *_NOTIFICATIONS, *_UNANSWERED):
            self.feature(method)(self._handler(method))

    def _handler(self, method):
        def receive(params):
            params = self.protocol._converter.unstructure(params)
            self.received.append((method, params))
            self.overhear(params)
            self._news.set()
            if method not in self.answers and method in _UNANSWERED:
                raise JsonRpcMethodNotFound.of(method)
            return self.answers.get(method, lambda params: None)(params)

        async def receive_request(params):
            answer = receive(params)
            return await answer if asyncio.isfuture(answer) else answer

        return receive if method in _NOTIFICATIONS else receive_request

    def report_server_error(self, error, source):
        if not isinstance(error, JsonRpcMethodNotFound):
            super().report_server_error(error, source)

    async def launch(self, options=None, command=None):
        command = command or (self.project.program, "serve", "--stdio")
        await self.start_io(*command, env=self.project.environment, cwd=self.project.home)
        self.capabilities = self.protocol._converter.structure(self.greeting["capabilities"], types.ClientCapabilities)
        params = self.greeting | {"processId": None, "rootUri": self.root.as_uri(), "initializationOptions": options}
        params["workspaceFolders"] = [{"uri": self.root.as_uri(), "name": "project"}]
        self.offered = (await self.request("initialize", params))["capabilities"]
        self.offered.pop("notebookDocumentSync", None)  # lsprotocol cannot parse what real servers put here.
        self.protocol._converter.structure(self.offered, types.ServerCapabilities)
        self.encoding = self.offered.get("positionEncoding", "utf-16")
        self.protocol.notify("initialized", {})
        return self

    @property
    def process(self):
        return self._server

    async def quit(self):
        if self.process.returncode is None:
            await self.request("shutdown")
            self.protocol.notify("exit")
        await self.stop()
        assert self.error is None

    def die(self):
        """All that a server sees of a killed editor: both pipes close, with no word."""
        for pipe in (0, 1):
            self.process._transport.get_pipe_transport(pipe).close()

    def request(self, method, params=None):
        return asyncio.wrap_future(self.protocol.send_request(method, params))

    def command(self, name, *arguments):
        return self.request("workspace/executeCommand", {"command": f"lsp-agent.{name}", "arguments": arguments})

    def all(self, method):
        return [params for name, params in self.received if name == method]

    async def until(self, method, wanted=lambda params: True, after=0):
        """The first such message, whether it has come or is still to."""
        async with asyncio.timeout(30):
            while True:
                self._news.clear()
                for params in self.all(method)[after:]:
                    if wanted(params):
                        return params
                await self._news.wait()

    async def turn_end(self, turn):
        return await self.until("agent/event", lambda e: e["type"] == "turnEnded" and e["turnId"] == turn["turnId"])

    async def chat(self, text="Go.", **params):
        """A whole turn. Returns its last event."""
        return await self.turn_end(await self.request("agent/chat", {"text": text, **params}))

    def events(self, kind):
        return [event for event in self.all("agent/event") if event["type"] == kind]

    async def problems(self, name, wanted=bool):
        """The next published diagnostics for a file that satisfy `wanted`, counting the latest so far."""
        uri, method = self.uri(name), "textDocument/publishDiagnostics"
        latest = max((n for n, params in enumerate(self.all(method)) if params["uri"] == uri), default=0)
        return (await self.until(method, lambda p: p["uri"] == uri and wanted(p["diagnostics"]), latest))["diagnostics"]

    def uri(self, name):
        return self.buffers[name].uri if name in self.buffers else (self.root / name).as_uri()

    def text(self, name):
        return self.buffers[name].text

    def at(self, name, needle):
        """The params of a request at the start of some text."""
        position = self.position(self.text(name), self.text(name).index(needle))
        return {"textDocument": {"uri": self.uri(name)}, "position": position}

    def span(self, name, needle, *, selected=True):
        start = self.text(name).index(needle)
        ends = (start, start + len(needle) * selected)
        return dict(zip(("start", "end"), (self.position(self.text(name), end) for end in ends), strict=True))

    async def menu(self, name, needle, *, selected=False, **context):
        """The code actions at some text, by title."""
        params = {"textDocument": {"uri": self.uri(name)}, "range": self.span(name, needle, selected=selected)}
        actions = await self.request("textDocument/codeAction", params | {"context": {"diagnostics": []} | context})
        self.protocol._converter.structure(actions or [], list[types.CodeAction])
        return {action["title"].removeprefix("Agent: "): action for action in actions or ()}

    async def choose(self, title, name, needle, **how):
        return await self.request("workspace/executeCommand", (await self.menu(name, needle, **how))[title]["command"])

    async def shows(self, name, wanted):
        """The buffer's text, once it holds that."""
        if wanted not in self.text(name):
            try:
                await self.until("workspace/applyEdit", lambda _: wanted in self.text(name))
            except TimeoutError:
                raise AssertionError(f"{wanted!r} never came to:\n{self.text(name)}") from None
        return self.text(name)

    def open(self, name, text=None, uri=None):
        text = self.project.read(name).removeprefix("\ufeff") if text is None else text
        buffer = self.buffers[name] = FakeBuffer(uri or self.uri(name), text, int(self.client in ("vscode", "generic")))
        language = _LANGUAGES.get(name.rpartition(".")[2], "plaintext")
        item = {"uri": buffer.uri, "languageId": language, "version": buffer.version, "text": text}
        self.protocol.notify("textDocument/didOpen", {"textDocument": item})

    def type(self, name, old, new, *, report=True):
        """Unreported typing is what a debouncing editor holds back. It is sent after the next edit is answered."""
        start = self.text(name).index(old)
        self._splice(self.buffers[name], start, start + len(old), new)
        if report:
            self._report(self.buffers[name])

    def insert(self, name, offset, text, *, report=True):
        self._splice(self.buffers[name], offset, offset, text)
        if report:
            self._report(self.buffers[name])

    def save(self, name):
        (self.project / name).write_bytes(self.text(name).encode())
        self.protocol.notify("textDocument/didSave", {"textDocument": {"uri": self.uri(name)}})

    def close(self, name):
        self.protocol.notify("textDocument/didClose", {"textDocument": {"uri": self.buffers.pop(name).uri}})

    def position(self, text, offset):
        lines = re.split(r"\r\n|\r|\n", text[:offset])
        return {"line": len(lines) - 1, "character": sum(map(_UNITS[self.encoding], lines[-1]))}

    def offset(self, text, position):
        starts = [0, *(match.end() for match in re.finditer(r"\r\n|\r|\n", text))]
        offset, units = starts[position["line"]], 0
        while units < position["character"]:
            assert text[offset] not in "\r\n", "the position is past the end of its line"
            units += _UNITS[self.encoding](text[offset])
            offset += 1
        assert units == position["character"], "the position is inside a character"
        return offset

    def _splice(self, buffer, start, end, new):
        span = {"start": self.position(buffer.text, start), "end": self.position(buffer.text, end)}
        buffer.unreported.append({"range": span, "text": new})
        buffer.text = buffer.text[:start] + new + buffer.text[end:]
        # Neovim's version is its count of changes, which loading the file has already advanced.
        buffer.version = max(buffer.version + 1, 3 if self.client == "neovim" else 0)

    def _report(self, buffer):
        if buffer.unreported:
            document = {"uri": buffer.uri, "version": buffer.version}
            changes, buffer.unreported = buffer.unreported, []
            self.protocol.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

    def _show_document(self, params):
        if "chat" not in self.buffers:
            self.open("chat", Path(to_fs_path(params["uri"])).read_text(), params["uri"])
        return {"success": True}

    def _apply_edit(self, params):
        (change,) = params["edit"]["documentChanges"]
        (buffer,) = (buffer for buffer in self.buffers.values() if buffer.uri == change["textDocument"]["uri"])
        version = change["textDocument"]["version"]
        stale = 0 < version < buffer.version if self.client == "neovim" else version != buffer.version
        for edit in () if stale else reversed(change["edits"]):
            start, end = (self.offset(buffer.text, edit["range"][side]) for side in ("start", "end"))
            self._splice(buffer, start, end, edit["newText"])
        asyncio.get_running_loop().call_soon(self._report, buffer)
        return {"applied": not stale or self.client == "neovim"}
