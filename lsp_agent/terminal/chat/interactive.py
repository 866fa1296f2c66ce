"""The chat with a user at a terminal: what is sent, what is heard and what is asked, put into one frame."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from rich.text import Text

from lsp_agent.agent import events
from lsp_agent.agent.events import Emitted
from lsp_agent.commands.slash import is_slash_command
from lsp_agent.guard.questions import Answer, Origin, Question
from lsp_agent.protocol.messages import StatusResult
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.signals import on_termination
from lsp_agent.terminal.chat import blocks
from lsp_agent.terminal.chat.asking import Asking
from lsp_agent.terminal.chat.composer import message_box
from lsp_agent.terminal.chat.keys import chat_keys
from lsp_agent.terminal.chat.lines import Lines, clipped, plain
from lsp_agent.terminal.chat.link import EXIT, Link
from lsp_agent.terminal.chat.status_line import activity_line, banner, status_line
from lsp_agent.terminal.chat.transcript import Transcript
from lsp_agent.terminal.chat.window import ChatWindow, Frame
from lsp_agent.terminal.headless import Job
from lsp_agent.text.document import displayable

_TICK_SECONDS = 0.1


@dataclass(eq=False)
class _Unheard:
    """A message that the model has yet to hear."""

    text: str
    turn: str | None = None


class Interactive:
    """A `Viewer`. A link speaks before it is ready to be used, so what it says is kept until the chat runs."""

    def __init__(self, job: Job, *, vi_mode: bool, attached: bool) -> None:
        self._start = partial(_Chat, job=job, vi_mode=vi_mode, attached=attached)
        self._chat: asyncio.Future[_Chat] = asyncio.get_running_loop().create_future()
        self._early: list[Callable[[_Chat], None]] = []

    def follow(self, session_id: str, past: Sequence[Emitted]) -> None:
        self._tell(lambda chat: chat.follow(past))

    def hear(self, emitted: Emitted) -> None:
        self._tell(lambda chat: chat.hear(emitted))

    def lose(self, reason: str) -> None:
        self._tell(lambda chat: chat.lose(reason))

    async def ask(self, question: Question, origin: Origin) -> Answer:
        return await (await asyncio.shield(self._chat)).ask(question, origin)

    async def run(self, link: Link) -> int:
        self._chat.set_result(chat := self._start(link))
        for told in self._early:
            told(chat)
        return await chat.run()

    def _tell(self, told: "Callable[[_Chat], None]") -> None:
        if self._chat.done():
            told(self._chat.result())
        else:
            self._early.append(told)


class _Chat:
    def __init__(self, link: Link, job: Job, *, vi_mode: bool, attached: bool) -> None:
        self._link, self._timeout = link, job.timeout
        self._box = message_box(link)
        self._window = ChatWindow(self._frame, self._box, chat_keys(self, self._box), vi_mode=vi_mode)
        self._application = self._window.application
        self._application.key_processor.before_key_press += lambda _: self._key_pressed()
        self._transcript = Transcript(link.root, lambda: self._window.width, verbose=job.verbose)
        self._transcript.add(banner(link.root, self._window.width, attached=attached))
        self._status: StatusResult | None = None
        self._asking: Asking | None = None
        self._unheard: list[_Unheard] = []
        self._in_order = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._sending: set[asyncio.Task[None]] = set()
        self._began = time.monotonic()
        self._remark = self._lost = ""
        self._left = asyncio.Event()

    async def run(self) -> int:
        on_termination(self.leave)
        self._spawn(self._keep_time())
        self._spawn(self._exit_on_leaving())
        # A terminal that is closed gives the end of input, or an error on the next write.
        with contextlib.suppress(EOFError, OSError), _logging_to(self._fail):
            await self._application.run_async(handle_sigint=False, set_exception_handler=False)
            self._transcript.close()
            self._window.print([*self._transcript.take_settled(), Text()])
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._lost:
            raise ExplainedError(self._lost)
        return 0

    # What the session says.

    def follow(self, past: Sequence[Emitted]) -> None:
        self._unheard = [each for each in self._unheard if each.turn is None]
        self._transcript.replay(past)
        self._spawn(self._fetch_status())

    def hear(self, emitted: Emitted) -> None:
        self._transcript.take(emitted)
        match event := emitted.event:
            case events.TurnStarted() | events.Steered():
                if isinstance(event, events.TurnStarted):
                    self._began = time.monotonic()
                if heard := next((each for each in self._unheard if each.text == event.text), None):
                    self._unheard.remove(heard)
            case events.TurnEnded():
                for late in [each for each in self._unheard if each.turn == emitted.turn_id]:
                    self._unheard.remove(late)
                    self._transcript.echo(late.text)
                    self._transcript.add(blocks.notice("The turn ended before this was heard.", self._window.width))
        if isinstance(event, events.Responded | events.TurnEnded):
            self._spawn(self._fetch_status())
        self._application.invalidate()

    async def ask(self, question: Question, origin: Origin) -> Answer:
        asking = self._asking = Asking(question, self._application.invalidate)
        self._transcript.ask(question, origin)
        self._application.output.bell()
        self._application.invalidate()
        how = "Settled elsewhere"
        try:
            answer = await asking.answer
            how = answer.feedback or question.in_words(answer) or "No answer"
            return answer
        finally:
            self._asking = None if self._asking is asking else self._asking
            self._transcript.answered(question, "Cancelled" if asking.cancelled else how)
            self._spawn(self._fetch_status())

    def lose(self, reason: str) -> None:
        self._lost = reason
        self.leave()

    # What the user does.

    @property
    def open_question(self) -> Asking | None:
        return self._asking if self._asking and self._asking.open and not self._asking.answer.done() else None

    def submit(self) -> None:
        text = displayable(self._box.text).rstrip()
        if text == EXIT:
            self.leave()
        elif (asking := self.open_question) and not is_slash_command(text):
            if answer := asking.meant_by(text):
                asking.answer.set_result(answer)
                self._box.reset()
        elif text:
            self._box.reset(append_to_history=True)
            if not self._transcript.turn:
                self._began = time.monotonic()
            self._sending.add(task := self._spawn(self._send(text)))
            task.add_done_callback(self._sending.discard)

    def interrupt(self) -> None:
        if self._busy:
            self._cancel()
        elif self._box.text:
            self._box.reset(append_to_history=True)
        else:
            self._remark = "Ctrl-D or /exit leaves"

    def escape(self) -> None:
        if asking := self.open_question:
            asking.answer.set_result(Answer("reject"))
        elif self._busy and not self._asking:
            self._cancel()

    def leave(self) -> None:
        self._left.set()

    def _key_pressed(self) -> None:
        self._remark = ""
        if self._asking:
            self._asking.key_pressed()

    @property
    def _busy(self) -> bool:
        return bool(self._transcript.turn or self._sending or self._unheard or self._asking)

    def _cancel(self) -> None:
        for task in self._sending:
            task.cancel()
        if self._asking:
            self._asking.cancelled = True
        self._transcript.cancelling = self._transcript.turn is not None
        self._spawn(self._link.cancel())

    async def _send(self, text: str) -> None:
        message = _Unheard(text)
        if is_slash_command(text):
            self._transcript.echo(text)
        else:
            self._unheard.append(message)
        try:
            async with self._in_order:
                message.turn = await self._link.send(text)
        finally:
            if message.turn is None and message in self._unheard:
                self._unheard.remove(message)
                self._box.insert_text(f"\n{text}" if self._box.text else text)

    # What goes on meanwhile.

    def _spawn(self, work: Coroutine[None, None, None]) -> "asyncio.Task[None]":
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: "asyncio.Task[None]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._fail(str(error) if isinstance(error, ExplainedError | OSError) else f"Internal error: {error!r}")
        self._application.invalidate()

    def _fail(self, text: str) -> None:
        self._transcript.add(blocks.failure(text, self._window.width))
        self._application.invalidate()

    async def _fetch_status(self) -> None:
        earlier, self._status = self._status, await self._link.status()
        if self._status.problem and not (earlier and earlier.problem):
            self._transcript.add(blocks.notice(self._status.problem, self._window.width))

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            if self._busy and not self._asking:
                self._application.invalidate()
            overdue = self._timeout and time.monotonic() - self._began > self._timeout
            if overdue and self._transcript.turn and not self._transcript.cancelling:
                self._fail(f"Stopped by --timeout after {self._timeout:g} s.")
                self._cancel()

    async def _exit_on_leaving(self) -> None:
        await self._left.wait()
        if not self._application.is_done:
            self._application.exit()

    def _frame(self, width: int, height: int) -> Frame:
        transcript, asking, typed = self._transcript, self._asking, self._box.text
        settled = transcript.take_settled()
        above: Lines = [clipped(plain(f"▌ {each.text[:width]}", "dim"), width) for each in self._unheard]
        placeholder, remark = "Steer this turn" if transcript.turn else "Ask anything", self._remark
        if asking:
            asking.drawn(lambda: bool(self._box.text))
            above += [*transcript.reminder(asking.question), *asking.lines(typed, width, height)]
            placeholder, remark = (asking.hint(typed), remark) if asking.open else ("", asking.hint(typed))
        elif self._busy:
            activity = "Cancelling" if transcript.cancelling else transcript.activity if transcript.turn else "Working"
            spinner = activity_line(activity, time.monotonic() - self._began, width)
            above = [*transcript.unsettled(), Text(), *above, spinner]
        below = clipped(plain(f"  {remark}", "yellow"), width)
        if self._status and not remark:
            below = status_line(self._status, width)
        return Frame(settled, above[-height:], placeholder, below)


@contextlib.contextmanager
def _logging_to(show: Callable[[str], None]) -> Iterator[None]:
    """On stderr, a record would be written across the message box."""
    loop, root = asyncio.get_running_loop(), logging.getLogger()

    class Shown(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            loop.call_soon_threadsafe(show, self.format(record))

    handlers, root.handlers = root.handlers, [Shown()]
    try:
        yield
    finally:
        root.handlers = handlers
