"""The chat with a user at a terminal: what is sent, what is heard and what is asked, put into one frame."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine, Sequence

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
from lsp_agent.terminal.chat.lines import clipped, plain
from lsp_agent.terminal.chat.link import Link, is_exit
from lsp_agent.terminal.chat.outbox import Outbox
from lsp_agent.terminal.chat.status_line import activity_line, banner, status_line
from lsp_agent.terminal.chat.transcript import Transcript
from lsp_agent.terminal.chat.window import ChatWindow, Frame, logging_to
from lsp_agent.terminal.headless import Job
from lsp_agent.text.document import displayable

_TICK_SECONDS = 0.1


class Interactive:
    """A `Viewer`, and the `Controls` of the keys."""

    _link: Link

    def __init__(self, job: Job, *, vi_mode: bool, attached: bool) -> None:
        self._timeout, self._attached = job.timeout, attached
        self._box = message_box(job.root, lambda text: self._link.complete(text))
        self._window = ChatWindow(self._frame, self._box, chat_keys(self, self._box), vi_mode=vi_mode)
        self._application = self._window.application
        self._application.key_processor.before_key_press += lambda _: self._key_pressed()
        self._transcript = Transcript(job.root, lambda: self._window.width, verbose=job.verbose)
        self._outbox = Outbox(lambda text: self._box.insert_text(f"\n{text}" if self._box.text else text))
        self._status: StatusResult | None = None
        self._asking: Asking | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._sending: set[asyncio.Task[None]] = set()
        self._began = time.monotonic()
        self._remark = self._lost = ""
        self._left, self._status_changed = asyncio.Event(), asyncio.Event()

    async def run(self, link: Link) -> int:
        self._link, self._transcript.root = link, link.root
        on_termination(self.leave)
        for work in (self._keep_status(), self._keep_time(), self._exit_on_leaving()):
            self._spawn(work)
        # A terminal that is closed gives the end of input, or an error on the next write.
        with contextlib.suppress(EOFError, OSError), logging_to(self._fail):
            self._window.print([Text(), *banner(link.root, self._window.width, attached=self._attached)])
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

    def follow(self, session_id: str, past: Sequence[Emitted]) -> None:
        self._missed(None, "This went to the session above.")
        self._transcript.replay(past)
        self._status_changed.set()

    def hear(self, emitted: Emitted) -> None:
        self._transcript.take(emitted)
        event = emitted.event
        if isinstance(event, events.TurnStarted):
            self._began = time.monotonic()
        if isinstance(event, events.TurnStarted | events.Steered):
            self._outbox.heard(event.text)
        if isinstance(event, events.TurnEnded):
            self._missed(emitted.turn_id, "The turn ended before this was heard.")
        a_sub_agent_ended = isinstance(event, events.ToolEnded) and event.tool == "task"
        if a_sub_agent_ended or isinstance(event, events.Responded | events.TurnEnded):
            self._status_changed.set()
        self._application.invalidate()

    async def ask(self, question: Question, origin: Origin) -> Answer:
        asking = self._asking = Asking(question, self._application.invalidate)
        self._transcript.ask(question, origin)
        self._application.output.bell()
        self._application.invalidate()
        try:
            return await asking.answer
        finally:
            self._asking = None if self._asking is asking else self._asking
            self._transcript.answered(question, asking.outcome)
            self._status_changed.set()

    def lose(self, reason: str) -> None:
        self._lost = reason
        self.leave()

    # What the user does.

    @property
    def open_question(self) -> Asking | None:
        return self._asking if self._asking and self._asking.open and not self._asking.answer.done() else None

    def submit(self) -> None:
        text = displayable(self._box.text).rstrip()
        if is_exit(text):
            self.leave()
        elif (asking := self.open_question) and not is_slash_command(text):
            if answer := asking.meant_by(text):
                asking.answer.set_result(answer)
                self._box.reset()
        elif text:
            self._box.reset(append_to_history=True)
            if is_slash_command(text):
                self._transcript.echo(text)
            if not self._transcript.turn:
                self._began = time.monotonic()
            self._sending.add(task := self._spawn(self._outbox.send(text, self._link.send)))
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
        return bool(self._transcript.turn or self._sending or self._outbox.unheard or self._asking)

    def _cancel(self) -> None:
        for task in self._sending:
            task.cancel()
        if self._asking:
            self._asking.cancelled = True
        self._transcript.cancelling = self._transcript.turn is not None
        self._spawn(self._link.cancel())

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

    def _missed(self, turn_id: str | None, why: str) -> None:
        for text in self._outbox.missed_by(turn_id):
            self._transcript.add([*blocks.message(text, self._window.width), *blocks.notice(why, self._window.width)])

    async def _keep_status(self) -> None:
        while await self._status_changed.wait():
            self._status_changed.clear()
            with contextlib.suppress(ExplainedError):  # The next message will say what is wrong.
                earlier, self._status = self._status, await self._link.status()
                if self._status.problem and not (earlier and earlier.problem):
                    self._transcript.add(blocks.notice(self._status.problem, self._window.width))
            self._application.invalidate()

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
        if self._application.is_running and not self._application.is_done:
            self._application.exit()

    def _frame(self, width: int, height: int) -> Frame:
        transcript, asking, typed = self._transcript, self._asking, self._box.text
        settled = transcript.take_settled()
        above = [clipped(plain(f"▌ {text[:width]}", "dim"), width) for text in self._outbox.unheard]
        placeholder, remark = "Steer this turn" if transcript.turn else "Ask anything", self._remark
        if asking:
            asking.drawn(lambda: bool(self._box.text))
            above += [*transcript.reminder(asking.question), *asking.lines(typed, width, height)]
            placeholder, remark = (asking.hint(typed), remark) if asking.open else ("", asking.hint(typed))
        elif self._busy:
            activity = "Cancelling" if transcript.cancelling else transcript.activity if transcript.turn else "Working"
            spinner = activity_line(activity, time.monotonic() - self._began, width)
            above = [*transcript.unsettled(), Text(), *above, spinner]
        shown = status_line(self._status, width) if self._status and not remark else plain(f"  {remark}", "yellow")
        return Frame(settled, above[-height:], clipped(plain(placeholder), width - 2).plain, clipped(shown, width))
