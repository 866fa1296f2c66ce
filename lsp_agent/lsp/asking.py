"""Put the guard's questions to the user, by the best means that their editor has."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from lsp_agent.commands.host import CommandError
from lsp_agent.guard.questions import Answer, Origin, Question
from lsp_agent.language.diagnostics import WARNING
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.offers import offer
from lsp_agent.lsp.publishing import Publisher
from lsp_agent.protocol import commands, methods
from lsp_agent.protocol.messages import AskOption, AskParams, AskResult
from lsp_agent.system.rpc import Connection
from lsp_agent.system.wire import Json, RpcError, dig

_DIFF_LINES = 20
_REMINDER_SECONDS = 2


class Waiting(NamedTuple):
    number: int
    question: Question
    origin: Origin
    answer: asyncio.Future[Answer]


class Asker:
    def __init__(self, editor: EditorLink, publisher: Publisher) -> None:
        self._editor, self._publisher = editor, publisher
        self._numbers = itertools.count(1)
        self._marked: tuple[Path, int] | None = None
        self.waiting: Waiting | None = None
        self.listeners: list[Callable[[], None]] = []
        publisher.markers.append(self._marks)

    async def ask(self, question: Question, origin: Origin) -> Answer:
        """A command can answer too, whether or not a dialog is showing."""
        waiting = Waiting(next(self._numbers), question, origin, asyncio.get_running_loop().create_future())
        self._wait_for(waiting)
        dialog = asyncio.create_task(self._put(waiting))
        try:
            return await waiting.answer
        finally:
            dialog.cancel()
            if self.waiting is waiting:
                self._mark(None)
                self._wait_for(None)

    def answer(self, answer: Answer, number: int | None = None) -> None:
        if self.waiting is None or self.waiting.answer.done() or number not in (None, self.waiting.number):
            raise CommandError("Nothing is waiting for that answer.")
        self.waiting.answer.set_result(answer)

    def approve(self, choice: str) -> None:
        """If the question does not offer that lasting approval, it is allowed just once."""
        offered = dict(self.waiting.question.options) if self.waiting else {}
        if self.waiting and "allow" not in offered:
            raise CommandError("This question takes an answer, not an approval.")
        self.answer(Answer(choice if choice in offered else "allow"))

    def answer_in_words(self, text: str) -> None:
        self.answer(self.waiting.question.read(text) if self.waiting else Answer("reject"))

    def offers(self) -> list[Json]:
        if self.waiting is None or self._editor.extended:
            return []
        number, question, *_ = self.waiting
        return [
            offer(f"{option.label} ({question.title})", commands.CHOOSE, number, option.id, kind="quickfix")
            for option in question.options
        ]

    def _wait_for(self, waiting: Waiting | None) -> None:
        self.waiting = waiting
        for listener in self.listeners:
            listener()

    async def _put(self, waiting: Waiting) -> None:
        for means in (self._by_plugin, self._by_dialog):
            with contextlib.suppress(RpcError, ValidationError):
                if answer := await means(waiting):
                    with contextlib.suppress(CommandError):
                        self.answer(answer, waiting.number)
                    return
        await self._by_marks(waiting.question)

    async def _by_plugin(self, waiting: Waiting) -> Answer | None:
        return await self.by_extension(self._editor.connection, waiting) if self._editor.extended else None

    async def by_extension(self, connection: Connection, waiting: Waiting) -> Answer:
        _, question, origin, _ = waiting
        params = AskParams(
            session_id=origin.session_id,
            turn_id=origin.turn_id,
            call_id=origin.call_id,
            kind=question.kind,
            tool=question.tool,
            title=question.title,
            reason=question.reason,
            detail=question.detail,
            uris=list(map(self._editor.uri_of, question.paths)),
            options=[AskOption(id=option.id, label=option.label) for option in question.options],
        )
        result = AskResult.model_validate(await connection.call(methods.ASK.name, params.wire()))
        return Answer(result.answer, result.feedback)

    async def _by_dialog(self, waiting: Waiting) -> Answer | None:
        if not (choices := {option.label: option.id for option in waiting.question.options}):
            return None
        message = f"{_detail(waiting.question)}\n\nlsp-agent: {asked(waiting.question)}".lstrip("\n")
        params = {"type": 3, "message": message, "actions": [{"title": title} for title in choices]}
        chosen = await self._editor.connection.call("window/showMessageRequest", params)
        return Answer(choices.get(dig(chosen, "title"), "reject"))

    async def _by_marks(self, question: Question) -> None:
        """A warning where the user is, and a message. The detail comes last, as only one line of that may show."""
        how = "with a code action" if question.options else "in the chat"
        while True:
            self._mark(self._editor.attention)
            self._editor.show("warning", f"{asked(question)} Answer {how}.\n{_detail(question)}")
            if not self._editor.quirks.forgets_messages:
                return
            await asyncio.sleep(_REMINDER_SECONDS)

    def _mark(self, place: tuple[Path, int] | None) -> None:
        earlier, self._marked = self._marked, place
        for path in {each[0] for each in (earlier, place) if each and earlier != place}:
            self._publisher.refresh(path)

    def _marks(self, path: Path) -> list[Json]:
        if not (self.waiting and self._marked and self._marked[0] == path):
            return []
        question, line = self.waiting.question, self._marked[1]
        message = f"The agent is waiting. {asked(question)}\n{_detail(question)}".rstrip()
        return [self._editor.mark(self._editor.workspace.read_or_empty(path), range(line, line + 1), WARNING, message)]


def asked(question: Question) -> str:
    reason = question.reason and f" ({question.reason})"
    if question.kind != "permission":
        return question.title + reason
    return f"Run this command?{reason}" if question.language == "bash" else f"Allow {question.title}?{reason}"


def _detail(question: Question) -> str:
    """Only a long diff is cut, and it still names each file."""
    lines = question.detail.split("\n")
    if question.language == "diff" and (hidden := lines[_DIFF_LINES:]):
        headers = (line for line in hidden if line.startswith(("--- a/", "+++ b/")))
        lines[_DIFF_LINES:] = [f"...and {len(hidden)} more lines", *headers]
    return "\n".join(lines)
