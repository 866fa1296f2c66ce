"""Run Python in Monty, which has no files, network or environment.

No worker outlives a call, and nor does a function that its code has called. The variables are kept as a dump, so a
run that is stopped leaves them as they were.
"""

import asyncio
import contextlib
import io
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

import pydantic_monty as monty

from lsp_agent.agent.tool import ToolError
from lsp_agent.system.processes import Processes

Function = Callable[..., Awaitable[Any]]

_LIMITS: monty.ResourceLimits = {
    "max_feed_duration_secs": 60,
    "max_memory": 1 << 30,
    "max_suspensions": 100_000,
    "max_total_sleep_secs": 60,
}
_MAX_PRINTED, _SHOWN_OF_TOO_MUCH = 10 << 20, 2000
_AS_BEFORE = "The variables are as before this call."


class _Printed:
    """Monty's own collector has a limit too, but lets the code run on past it."""

    def __init__(self) -> None:
        self._text, self._loop = io.StringIO(), asyncio.get_running_loop()
        self._deadline = asyncio.timeout(None)

    @property
    def output(self) -> str:
        return self._text.getvalue()

    def take(self, stream: str, text: str) -> None:
        """Called from a thread of Monty's."""
        if self._text.tell() <= _MAX_PRINTED < self._text.tell() + len(text):
            self._loop.call_soon_threadsafe(self._stop)
        if self._text.tell() <= _MAX_PRINTED:
            self._text.write(text)

    @contextlib.asynccontextmanager
    async def within_limit(self) -> AsyncIterator[None]:
        with contextlib.suppress(TimeoutError):
            async with self._deadline:
                yield
        if self._text.tell() > _MAX_PRINTED:
            start = self.output[:_SHOWN_OF_TOO_MUCH]
            raise ToolError(f"{start}\nIt was stopped, as it printed over {_MAX_PRINTED >> 20} MB. {_AS_BEFORE}")

    def _stop(self) -> None:
        with contextlib.suppress(RuntimeError):  # The run may have ended meanwhile.
            self._deadline.reschedule(0)


class _Calls:
    """Monty lets a function run on when its caller has failed or is cancelled, and a query would go on spending."""

    def __init__(self) -> None:
        self._running: set[asyncio.Future[Any]] = set()
        self._over = False

    def bound(self, function: Function) -> Function:
        async def call(*given: Any, **named: Any) -> Any:
            if self._over:
                return None
            self._running.add(running := asyncio.ensure_future(function(*given, **named)))
            running.add_done_callback(self._running.discard)
            return await running

        return call

    async def end(self) -> None:
        self._over = True
        for running in self._running:
            running.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)


class Interpreter:
    def __init__(self, processes: Processes, **variables: object) -> None:
        self._processes, self._inputs = processes, variables
        self._one_call = asyncio.Lock()
        self._state: bytes | None = None

    async def run(self, code: str, functions: Mapping[str, Function]) -> str:
        """What it prints, and the value of its last expression."""
        printed, calls = _Printed(), _Calls()
        lookup = {name: calls.bound(function) for name, function in functions.items()}
        async with self._one_call, self._worker() as session:
            try:
                async with printed.within_limit():
                    value = await session.feed_run(
                        code, inputs=self._inputs or None, external_lookup=lookup, print_callback=printed.take
                    )
            except monty.MontyRuntimeError as error:
                if isinstance(error.exception(), TimeoutError | MemoryError):
                    raise ToolError(f"{printed.output}{error}\n{_AS_BEFORE}") from None
                await self._keep(session, output := f"{printed.output}{error.display()}")
                raise ToolError(output) from None
            except monty.MontyError as error:
                raise ToolError(error.display() if isinstance(error, monty.MontySyntaxError) else str(error)) from None
            finally:
                await calls.end()
            output = f"{printed.output}{_shown(value)}".rstrip() or "(no output)"
            await self._keep(session, output)
        return output

    @contextlib.asynccontextmanager
    async def _worker(self) -> AsyncIterator[monty.AsyncMontySession]:
        """One that is computing does not notice that we have gone, so it is tied to us."""
        async with monty.AsyncMonty(max_processes=1) as pool, pool.checkout(limits=_LIMITS) as session:
            assert session.worker_pid
            with self._processes.tying(session.worker_pid):
                if self._state:
                    await session.load_session(self._state)
                yield session

    async def _keep(self, session: monty.AsyncMontySession, output: str) -> None:
        try:
            self._state, self._inputs = await session.dump(), {}
        except monty.MontyError as error:
            raise ToolError(f"{output}\nWhat it left could not be kept ({error}). {_AS_BEFORE}") from None


def _shown(value: object) -> str:
    try:
        return "" if value is None else repr(value)
    except RecursionError:
        return "(a value that nests too deeply to show)"
