"""An editor's side of a session: the greeting, open files and columns."""

from pathlib import Path

from eval.proxy.client import Client, Message, notification
from eval.speed.trial import TrialFailed

_CAPABILITIES = {
    "textDocument": {
        # lsp-agent pulls from its servers. Without this, one used directly would analyse each change unasked.
        "diagnostic": {"dynamicRegistration": True},
        "hover": {"contentFormat": ["markdown", "plaintext"]},
        "completion": {"completionItem": {"snippetSupport": True, "labelDetailsSupport": True}},
    },
    "workspace": {"configuration": True, "workspaceFolders": True},
    "experimental": {"agent": True},
}
_QUIET_SECONDS = 0.5
_QUIET_CPU_SECONDS = 0.03
_QUIET_ATTEMPTS = 600


class Editor:
    def __init__(self, client: Client, workspace: Path, encoding: str, options: Message) -> None:
        self.client, self.workspace = client, workspace
        self.texts: dict[Path, str] = {}
        self._version = 1
        encodings = list(dict.fromkeys([encoding, "utf-16"]))
        greeting = {
            "processId": None,
            "rootUri": workspace.as_uri(),
            "workspaceFolders": [{"uri": workspace.as_uri(), "name": workspace.name}],
            "capabilities": _CAPABILITIES | {"general": {"positionEncodings": encodings}},
            "initializationOptions": options,
        }
        reply = client.request("initialize", greeting)
        self.start_ms = (reply.received - client.started) * 1000
        self.encoding: str = reply.result["capabilities"].get("positionEncoding", "utf-16")
        client.notify("initialized", {})

    def document(self, path: Path) -> Message:
        return {"textDocument": {"uri": (self.workspace / path).as_uri()}}

    def open(self, path: Path) -> None:
        self.texts[path] = (self.workspace / path).read_text(encoding="utf-8")
        item = self.document(path)["textDocument"] | {"languageId": "python", "version": 1, "text": self.texts[path]}
        self.client.notify("textDocument/didOpen", {"textDocument": item})

    def after(self, path: Path, needle: str) -> Message:
        """The position at the end of some text's first occurrence."""
        return self._position(path, self.texts[path].index(needle) + len(needle))

    def replace(self, path: Path, old: str, new: str) -> Message:
        """Returns the `didChange`, for the caller to send within its timing."""
        start = self.texts[path].index(old)
        return self._splice(path, start, start + len(old), new)

    def type_after(self, path: Path, needle: str, typed: str) -> Message:
        """Returns the `didChange`, as `replace` does."""
        offset = self.texts[path].index(needle) + len(needle)
        return self._splice(path, offset, offset, typed)

    def change(self, path: Path, text: str, changes: list[Message]) -> Message:
        """Returns the `didChange` for changes that lead to this text."""
        self.texts[path] = text
        self._version += 1
        document = self.document(path)["textDocument"] | {"version": self._version}
        return notification("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

    def wait_until_idle(self) -> None:
        """No message tells that a server has finished loading, but its use of the processor does."""
        for _ in range(_QUIET_ATTEMPTS):
            before = self.client.cpu_seconds
            self.client.listen(_QUIET_SECONDS)
            if self.client.cpu_seconds - before <= _QUIET_CPU_SECONDS:
                return
        raise TrialFailed("the server never became idle")

    def _splice(self, path: Path, start: int, end: int, new: str) -> Message:
        change = {"range": {"start": self._position(path, start), "end": self._position(path, end)}, "text": new}
        return self.change(path, self.texts[path][:start] + new + self.texts[path][end:], [change])

    def _position(self, path: Path, offset: int) -> Message:
        text = self.texts[path]
        before = text[text.rfind("\n", 0, offset) + 1 : offset]
        column = len(before.encode()) if self.encoding == "utf-8" else len(before.encode("utf-16-le")) // 2
        return {"line": text.count("\n", 0, offset), "character": column}
