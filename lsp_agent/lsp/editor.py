"""The editor at the other end: what it can do, its documents, and what we ask of it."""

import asyncio
import re
from collections.abc import Awaitable, Collection, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from lsp_agent.lsp.quirks import quirks_of
from lsp_agent.system.paths import canonical, path_of, project_record, spelled_path
from lsp_agent.system.rpc import Connection
from lsp_agent.system.wire import Json, RpcError, dig, parse
from lsp_agent.text.document import ENCODINGS, Document, Encoding, Position, TextEdit
from lsp_agent.workspace.buffer import Buffer, State
from lsp_agent.workspace.files import FileError, Workspace

SOURCE = "lsp-agent"
"""Of the diagnostics with which we mark hunks, questions and fixes."""
INFORMATION = 3

_SAVE_SECONDS = 5
_LEVELS = {"error": 1, "warning": 2, "info": 3}
# Saving is advised first wherever it is right, because reloading drops what was typed since this was written.
_ADVICE: dict[State, str] = {
    "unsaved": "Not saved: {files}. Save with {how.save}",
    "unsaved_and_written": "Not saved: {files}. Save with {how.force_save}",
    "written": "Already on disk: {files}. Save with {how.force_save} or, if you have not typed there, {how.reload}",
    "diverged": "Changed on disk, but not in the editor: {files}. Compare the two before you save or reload",
    "deleted": "Deleted, but still open: {files}. Close without saving",
}
_LONE_CR = re.compile(r"\r(?!\n)")


class EditorLink:
    def __init__(self, connection: Connection, initialize: Json) -> None:
        self.connection = connection
        self.capabilities: dict[str, Json] = initialize.get("capabilities") or {}
        self.quirks = quirks_of(dig(initialize, "clientInfo.name") or "")
        offered = self.can("general.positionEncodings") or ()
        self.encoding: Encoding = next((name for name in offered if name in ENCODINGS), "utf-16")
        self.extended = self.can("experimental.agent") is True
        folders = initialize.get("workspaceFolders") or [{"uri": initialize.get("rootUri") or ""}]
        self._spelled_root = spelled_path(folders[0]["uri"]) or Path(initialize.get("rootPath") or ".").absolute()
        self.workspace = Workspace(canonical(self._spelled_root))
        self.other_folders = [path for folder in folders[1:] if (path := path_of(folder["uri"]))]
        self.chat_file = _chat_file(self.workspace.root)
        self.chats = Workspace(self.chat_file.parent)
        """Apart, so that neither the model nor a language server takes the chat for a file of the project."""
        self.attention: tuple[Path, int] | None = None
        """The file and line where the user last was, as far as LSP tells."""
        self._miscounted: set[str] = set()
        """The documents whose lines the editor counts differently from LSP."""
        self._edited: set[str] = set()
        """The documents whose next change is our own."""

    def can(self, capability: str) -> Json:
        return dig(self.capabilities, capability)

    def buffer(self, uri: str) -> Buffer | None:
        return self._holder(uri).by_uri.get(uri)

    def attend(self, uri: str, line: int) -> None:
        if buffer := self.workspace.by_uri.get(uri):
            self.attention = buffer.path, line

    def uri_of(self, path: Path) -> str:
        """As the editor spells it. Another spelling would open the file a second time."""
        if buffer := self.workspace.buffers.get(path):
            return buffer.uri
        root = self.workspace.root
        return (self._spelled_root / path.relative_to(root) if path.is_relative_to(root) else path).as_uri()

    def show(self, level: Literal["error", "warning", "info"], message: str) -> None:
        message = message.strip().replace("\n", self.quirks.line_break)
        self.connection.notify("window/showMessage", {"type": _LEVELS[level], "message": message})

    def mark(self, text: Document, lines: range, severity: int, message: str) -> Json:
        """A diagnostic of our own, on whole lines."""
        first = min(lines.start, max(len(text.lines) - 1, 0))
        last = max(lines.stop - 1, first) if first == lines.start else first
        span = text.lsp_range(Position(first, 0), Position(last, len(text.line(last))), self.encoding)
        return {"range": span, "severity": severity, "source": SOURCE, "message": message}

    def advise(self, state: State, paths: Sequence[Path]) -> str:
        return _ADVICE[state].format(files=", ".join(map(self.workspace.name, paths)), how=self.quirks)

    def did_open(self, params: Json) -> None:
        item = params["textDocument"]
        uri, text = item["uri"], item["text"]
        if (path := path_of(uri)) is None:
            return
        self._miscounted.discard(uri)
        if self.quirks.lines_are_terminated:
            text += "" if text.endswith("\n") else "\r\n" if "\r\n" in text else "\n"
            if _LONE_CR.search(text):
                self._miscounted.add(uri)
        holder = self.chats if path == self.chat_file else self.workspace
        holder.open(uri, path, item["languageId"], item["version"], text)
        self.attend(uri, 0)

    def did_change(self, params: Json) -> None:
        changes = [(change.get("range"), change["text"]) for change in params["contentChanges"]]
        uri = params["textDocument"]["uri"]
        self._holder(uri).edit(uri, params["textDocument"]["version"], changes, self.encoding)
        if uri in self._edited:
            self._edited.remove(uri)
        elif changes and (span := changes[-1][0]):
            self.attend(uri, span["start"]["line"])

    def did_save(self, params: Json) -> None:
        self._holder(uri := params["textDocument"]["uri"]).saved(uri)

    def did_close(self, params: Json) -> None:
        self._holder(uri := params["textDocument"]["uri"]).close(uri)

    async def display(self, path: Path) -> bool:
        inside = path.suffix == ".md" or (self.quirks.shows_images and path.suffix != ".html")
        return await self.show_document(path.as_uri(), take_focus=False, external=not inside)

    async def show_document(self, uri: str, *, take_focus: bool, **more: Json) -> bool:
        params = {"uri": uri, "takeFocus": take_focus and not self.quirks.splits_without_focus, **more}
        try:
            return bool(dig(await self.connection.call("window/showDocument", params), "success"))
        except RpcError:
            return False

    async def refresh(self, paths: Collection[Path], editing: Collection[Path] = ()) -> None:
        """Nothing to do, since an LSP editor reports every change by itself."""

    def apply(self, buffer: Buffer, edits: list[TextEdit]) -> Awaitable[bool]:
        self._edited.add(buffer.uri)
        return _applied(self.connection.request("workspace/applyEdit", {"edit": self.workspace_edit(buffer, edits)}))

    def workspace_edit(self, buffer: Buffer, edits: list[TextEdit]) -> Json:
        if buffer.uri in self._miscounted:
            name = self.workspace.name(buffer.path)
            raise FileError(
                f"{name} holds a bare carriage return, so this editor would misplace an edit. Close it first."
            )
        document = {"uri": buffer.uri, "version": max(buffer.version, self.quirks.lowest_checked_version)}
        wire = [{"range": buffer.document.lsp_range(e.start, e.end, self.encoding), "newText": e.text} for e in edits]
        # Neovim takes `documentChanges` without saying so, and only they carry a version.
        return {"documentChanges": [{"textDocument": document, "edits": wire}]}

    async def save(self, buffer: Buffer) -> bool:
        # Imported here, so that the reply to `initialize` does not wait for pydantic.
        from lsp_agent.protocol import methods
        from lsp_agent.protocol.messages import SaveParams, SaveResult

        if not self.extended:
            return False
        try:
            async with asyncio.timeout(_SAVE_SECONDS):
                params = SaveParams(uri=buffer.uri, version=buffer.version).wire()
                return SaveResult.model_validate(await self.connection.call(methods.SAVE.name, params)).saved
        except (RpcError, ValueError, TimeoutError):
            return False

    def _holder(self, uri: str) -> Workspace:
        return self.chats if uri in self.chats.by_uri else self.workspace


def file_of(uri: str) -> Path:
    if (path := path_of(uri)) is None:
        raise FileError(f"{uri} is not a file. Save it first.")
    return path


def _chat_file(root: Path) -> Path:
    """Editors show its name, so that is short."""
    record = project_record("chats", root)
    return canonical(record.with_name(f"{root.name[:40]}-{record.name[:8]}.lsp-agent.md"))


async def _applied(answer: Awaitable[msgspec.Raw]) -> bool:
    try:
        return bool(dig(parse(await answer), "applied"))
    except RpcError:
        return False
