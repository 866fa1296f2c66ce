"""The chat without a terminal: each line of input is a message, answered as `-p` answers, before the next is sent."""

import asyncio
import contextlib
import sys
import threading
from collections.abc import Sequence

from msgspec.structs import replace

from lsp_agent.agent.events import Emitted, TurnEnded
from lsp_agent.commands.slash import is_slash_command
from lsp_agent.guard.questions import Origin, Question
from lsp_agent.protocol.events import EventEncoder
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.signals import on_termination
from lsp_agent.terminal.chat.link import Link, is_exit
from lsp_agent.terminal.headless import Job, Screen

_FAILED = 1


class Piped:
    def __init__(self, job: Job) -> None:
        # Reasoning that is hidden does not arrive, except for the stream of events.
        self._job = job if job.output_format == "events" else replace(job, thinking=True)
        self._encoder = EventEncoder()
        self._session = self._turn = self._lost = ""
        self._screen: Screen | None = None
        self._early: list[Emitted] | None = None
        """What has come while it is not yet known which turn is ours."""
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        self._stop = asyncio.Event()

    def follow(self, session_id: str, past: Sequence[Emitted]) -> None:
        self._session = session_id
        self._abandon("The editor has gone on to another session.")

    def hear(self, emitted: Emitted) -> None:
        if self._early is not None:
            self._early.append(emitted)
        elif self._screen and emitted.turn_id == self._turn:
            self._screen(emitted)

    async def ask(self, question: Question, origin: Origin) -> None:
        return None

    def lose(self, reason: str) -> None:
        self._lost = reason
        self._interrupt()
        self._abandon(reason)

    async def run(self, link: Link) -> int:
        """A failure ends the run, as the messages after it would rest on work that was not done."""
        on_termination(self._interrupt)
        threading.Thread(target=self._read, args=(asyncio.get_running_loop(),), daemon=True).start()
        worst = 0
        while (line := await self._lines.get()) and not self._stop.is_set() and not is_exit(line):
            if text := line.rstrip():
                if (code := await self._answer(link, text)) == _FAILED:
                    return code
                worst = max(worst, code)
        if self._lost:
            raise ExplainedError(self._lost)
        return _FAILED if self._stop.is_set() else worst

    async def _answer(self, link: Link, text: str) -> int:
        if not is_slash_command(text) and (problem := (await link.status()).problem):
            raise ExplainedError(problem)
        self._early = []
        self._turn = await link.send(text)
        screen = self._screen = Screen(self._job, self._encoder)
        early, self._early = self._early, None
        for emitted in early:
            self.hear(emitted)
        return await screen.see_through(self._session, self._stop, link.cancel)

    def _abandon(self, reason: str) -> None:
        if self._screen and not self._screen.ended.done():
            self._screen.ended.set_result(TurnEnded("failed", error=reason))
        self._screen = None

    def _interrupt(self) -> None:
        self._stop.set()
        self._lines.put_nowait("")

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        """Not through `sys.stdin`, whose lock this thread would still hold at exit."""
        with contextlib.suppress(RuntimeError):  # The loop closed first.
            try:
                with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as lines:
                    for line in lines:
                        loop.call_soon_threadsafe(self._lines.put_nowait, line)
            finally:
                loop.call_soon_threadsafe(self._lines.put_nowait, "")
