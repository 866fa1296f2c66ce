"""The message box: its history and its completion."""

import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from pathlib import Path

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

from lsp_agent.models.keys import without_keys
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import project_record
from lsp_agent.terminal.chat.link import Completions
from lsp_agent.terminal.output import printable
from lsp_agent.text.document import displayable

Complete = Callable[[str], Awaitable[Completions]]


class _History(FileHistory):
    def __init__(self, root: Path) -> None:
        super().__init__(file := project_record("typed", root))
        self._folder = file.parent

    def store_string(self, string: str) -> None:
        with contextlib.suppress(OSError):  # A full disk is no reason to hold the message back.
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            super().store_string(without_keys(displayable(string)))


class _Completer(Completer):
    def __init__(self, complete: Complete) -> None:
        self._complete = complete

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        raise NotImplementedError("A buffer asks only for the asynchronous form.")

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        typed = document.text_before_cursor
        if typed.startswith("/") or "@" in document.current_line_before_cursor:
            with contextlib.suppress(ExplainedError):
                start, found = await self._complete(typed)
                for label, detail in found:
                    yield Completion(label, start - len(typed), printable(label), printable(detail))


def message_box(root: Path, complete: Complete) -> Buffer:
    return Buffer(completer=_Completer(complete), history=_History(root), complete_while_typing=True)
