"""Each save, and the texts that a file had before it. This is all that runs until a fix is wanted."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lsp_agent.lsp.editor import EditorLink
from lsp_agent.system.wire import Json
from lsp_agent.text.document import Document
from lsp_agent.workspace.buffer import Buffer
from lsp_agent.workspace.files import Listener, Step

_MANUAL = 1
# The last typing before a save can reach us after the file was written, and then looks like a reload.
_SAVING_SECONDS = 1
_SAVES_KEPT = 10


class Save(NamedTuple):
    buffer: Buffer
    text: Document
    opened: Document
    """Or last reloaded, as after a switch of branch."""
    unfinished: int | None
    """If the editor saved by itself, the line that was last typed in."""


@dataclass
class _History:
    buffer: Buffer
    reloaded: tuple[Document, float] | None = None
    last_typed: int | None = None
    is_automatic: bool = False


class Saves(Listener):
    def __init__(self, editor: EditorLink, saved: Callable[[Save], None]) -> None:
        self._workspace, self._saved = editor.workspace, saved
        self._histories: dict[Path, _History] = {}
        editor.workspace.listeners.append(self)

    def will_save(self, params: Json) -> None:
        if (buffer := self._workspace.by_uri.get(params["textDocument"]["uri"])) and buffer.path in self._histories:
            self._histories[buffer.path].is_automatic = params["reason"] != _MANUAL

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        buffer, history = self._workspace.buffers.get(path), self._histories.get(path)
        if buffer is None:
            self._histories.pop(path, None)
        elif history is None or history.buffer is not buffer:
            self._histories[path], buffer.earlier = _History(buffer), [buffer.document]
        else:
            buffer.earlier = [history.reloaded[0]] if history.reloaded else buffer.earlier
            history.reloaded = (buffer.document, time.monotonic()) if buffer.saved is buffer.document else None
            history.last_typed = steps[-1][1].start.line + steps[-1][1].text.count("\n") if steps else None

    def buffer_saved(self, path: Path) -> None:
        if history := self._histories.get(path):
            buffer = history.buffer
            if history.reloaded and time.monotonic() > history.reloaded[1] + _SAVING_SECONDS:
                buffer.earlier = [history.reloaded[0]]
            *saves, opened = buffer.earlier
            buffer.earlier = [buffer.document, *saves[: _SAVES_KEPT - 1], opened]
            unfinished = history.last_typed if history.is_automatic else None
            history.reloaded, history.is_automatic = None, False
            self._saved(Save(buffer, buffer.document, opened, unfinished))
