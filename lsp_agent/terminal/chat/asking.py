"""A question that waits for its answer.

Keys that were meant for something else must not answer it. So it takes none until it has been on the screen for a
moment in which no key was pressed, with no message half written. Until then, keys go on writing that message.
"""

import asyncio
from collections.abc import Callable

from rich.text import Text

from lsp_agent.guard.questions import Answer, Question
from lsp_agent.terminal.chat.lines import ACCENT, Lines, marked, plain

_QUIET_SECONDS = 0.4


class Asking:
    def __init__(self, question: Question, changed: Callable[[], None]) -> None:
        self.question, self._changed = question, changed
        self.answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self.open = False
        """It takes keys."""
        self.cancelled = False
        """The user has cancelled what asks it."""
        self._selected = 0
        self._quiet: asyncio.Handle | None = None

    @property
    def outcome(self) -> str:
        if self.answer.cancelled() or not self.answer.done():
            return "Cancelled" if self.cancelled else "Settled elsewhere"
        answer = self.answer.result()
        return answer.feedback or self.question.in_words(answer) or "No answer"

    def drawn(self, has_draft: Callable[[], bool]) -> None:
        def open_up() -> None:
            if not has_draft():
                self.open = True
                self._changed()

        self._quiet = self._quiet or asyncio.get_running_loop().call_later(_QUIET_SECONDS, open_up)

    def key_pressed(self) -> None:
        """The quiet starts again with the next drawing."""
        if self._quiet:
            self._quiet.cancel()
        self._quiet = None

    def move(self, steps: int) -> None:
        self._selected = (self._selected + steps) % max(len(self.question.options), 1)

    def meant_by(self, typed: str) -> Answer | None:
        """With nothing typed, the option that is selected."""
        if typed.strip():
            return self.question.read(typed)
        return Answer(self.question.options[self._selected].id) if self.question.options else None

    def lines(self, typed: str, width: int, height: int) -> Lines:
        """The options. If they do not all fit, the one that Enter would take is in view."""
        meant, lines, end = self.meant_by(typed) if self.open else None, [Text()], 0
        for number, option in enumerate(self.question.options, 1):
            chosen = meant == Answer(option.id)
            style = f"bold {ACCENT}" if chosen else "" if self.open else "dim"
            lines += marked(f"{'❯' if chosen else ' '} {number}.", style, plain(option.label, style), width)
            end = len(lines) if chosen else end
        return lines[max(end - height, 0) :][:height]

    def hint(self, typed: str) -> str:
        if not self.open:
            return "A question waits. Send or clear your message to answer it" if typed else ""
        if not self.question.options:
            return "Type your answer"
        own = "your own answer" if self.question.kind == "question" else "what to do instead"
        return f"Enter chooses · or type a number, or {own}"
