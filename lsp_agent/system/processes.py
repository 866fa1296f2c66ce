"""Start every child process. None gets our stdin (it may be the editor's stream) or a provider's key."""

import asyncio
import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from itertools import starmap
from pathlib import Path
from typing import NamedTuple, cast

from lsp_agent.system.process_trees import ProcessTrees
from lsp_agent.system.programs import find_program

Sink = Callable[[bytes], object]

# A child's last output is already in the pipe when it exits. Only something that it left running holds the
# pipe open for longer.
_DRAIN_SECONDS = 0.05
_LOGIN_SECONDS = 5
# ripgrep writes once for each file, and waking for each write costs more than all that is done with the results.
_MUCH_OUTPUT, _SMALL_PIECE, _GATHERING_SECONDS = 64 << 10, 8 << 10, 0.002
_NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0


class Child(asyncio.SubprocessProtocol):
    def __init__(self, trees: ProcessTrees, stdout: Sink, stderr: Sink) -> None:
        self._trees = trees
        self._sinks = {1: stdout, 2: stderr}
        self._exited = asyncio.Event()
        self.output_ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdout = cast(asyncio.ReadTransport, self._transport.get_pipe_transport(1))
        self.pid = self._transport.get_pid()
        self._trees.add(self.pid)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._sinks[fd](data)

    def process_exited(self) -> None:
        self._exited.set()
        self._stdout.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._trees.finished(self.pid)
        self._transport.close()
        self.output_ended.set_result(None)

    def let_output_gather(self) -> None:
        """Leave it in the pipe for a moment, to be read in one piece."""
        if not self._exited.is_set():
            self._stdout.pause_reading()
            asyncio.get_running_loop().call_later(_GATHERING_SECONDS, self._stdout.resume_reading)

    def write(self, data: bytes, *, last: bool = False) -> None:
        """Never blocks. What a dead child cannot take is dropped."""
        stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        if not stdin.is_closing():
            stdin.write(data)
            if last:
                stdin.write_eof()

    async def wait(self) -> int:
        """The exit code, once the child's own output has been delivered."""
        await self._exited.wait()
        if not self.output_ended.done():
            await asyncio.wait([self.output_ended], timeout=_DRAIN_SECONDS)
        return self.code

    @property
    def code(self) -> int:
        """Once it has exited."""
        return cast(int, self._transport.get_returncode())

    def kill(self) -> None:
        """End the child and everything that it started."""
        self._trees.kill(self.pid)

    async def close(self) -> None:
        self.kill()
        await self.wait()
        self._transport.close()


class Finished(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes
    cut_short: bool


class Processes:
    def __init__(self, secret_variables: Collection[str]) -> None:
        self._environment = {name: value for name, value in os.environ.items() if name not in secret_variables}
        self._trees = ProcessTrees()
        self._children: dict[Child, Awaitable[object]] = {}
        """Each with its start."""
        self._closed = False
        self._login: asyncio.Task[None] | None = None

    def withhold(self, variables: Collection[str]) -> None:
        for name in variables:
            self._environment.pop(name, None)

    def bequeath(self, command: Sequence[str]) -> None:
        """It is run only if we are killed, once the children have been. Its environment is empty."""
        if not self._closed:
            self._trees.bequeath(command)

    @contextlib.contextmanager
    def tying(self, pid: int) -> Iterator[None]:
        """Meanwhile, a process that a library has started is ended if we are killed."""
        self._trees.add(pid)
        try:
            yield
        finally:
            if not self._closed:
                self._trees.finished(pid)

    def adopt_login_path(self) -> None:
        """An editor started from a desktop has no terminal, and lacks the PATH that the user's shell sets."""
        from_terminal = self._environment.get("TERM", "dumb") != "dumb"
        if sys.platform != "win32" and not from_terminal and (shell := self._environment.get("SHELL")):
            self._login = asyncio.create_task(self._read_login_path(shell))

    async def _read_login_path(self, shell: str) -> None:
        script = "echo; echo PATH:; /usr/bin/printenv PATH"
        with contextlib.suppress(OSError, TimeoutError):
            async with asyncio.timeout(_LOGIN_SECONDS):
                finished = await self.run([shell, "-i", "-l", "-c", script], Path.home())
            if found := re.search(r"^PATH:\n(.+)$", os.fsdecode(finished.stdout), re.MULTILINE):
                folders = f"{found[1]}:{self._environment.get('PATH', '')}".split(":")
                self._environment["PATH"] = ":".join(dict.fromkeys(filter(None, folders)))

    async def environment(self) -> Mapping[str, str]:
        """What children get, once the login shell has answered."""
        if self._login:
            await asyncio.shield(self._login)
        return self._environment

    async def find(self, name: str) -> Path | None:
        return find_program(name, self._environment) or find_program(name, await self.environment())

    async def spawn(
        self,
        command: Sequence[str | Path],
        cwd: Path,
        stdout: Sink,
        stderr: Sink | None = None,
        *,
        stdin: bool = False,
        variables: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> Child:
        """Without a sink of its own, stderr is interleaved with stdout as on a terminal."""
        if self._closed:
            raise asyncio.CancelledError  # Background work that outlived the run ends as if cancelled.
        child = Child(self._trees, stdout, stderr or stdout)
        starting = asyncio.ensure_future(
            asyncio.get_running_loop().subprocess_exec(
                lambda: child,
                *command,
                cwd=cwd,
                env={**self._environment, **(variables or {})},
                stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                stderr=subprocess.PIPE if stderr else subprocess.STDOUT,
                pass_fds=descriptors,
                start_new_session=sys.platform != "win32",
                creationflags=_NO_WINDOW,
            )
        )
        self._children = {other: start for other, start in self._children.items() if not other.output_ended.done()}
        self._children[child] = starting
        try:
            await asyncio.shield(starting)
        except OSError:
            del self._children[child]
            raise
        except asyncio.CancelledError:
            # It may be running already, and asyncio would end only it and not what it has started.
            await _close(child, starting)
            raise
        return child

    async def run(
        self,
        command: Sequence[str | Path],
        cwd: Path,
        *,
        stdin: bytes | None = None,
        limit: int = 64 << 20,
        variables: Mapping[str, str] | None = None,
        leave_running: bool = False,
    ) -> Finished:
        """Run to the end, or until stdout passes `limit` bytes. `leave_running` spares what it started."""
        stdout, stderr = bytearray(), bytearray()
        child: Child | None = None

        def collect(data: bytes) -> None:
            stdout.extend(data)
            if child and len(stdout) > limit:
                child.kill()
            elif child and len(stdout) > _MUCH_OUTPUT and len(data) < _SMALL_PIECE:
                child.let_output_gather()

        child = await self.spawn(command, cwd, collect, stderr.extend, stdin=stdin is not None, variables=variables)
        try:
            if stdin is not None:
                child.write(stdin, last=True)
            code = await child.wait()
        except BaseException:
            child.kill()
            raise
        if not leave_running:
            child.kill()
        return Finished(code, bytes(stdout), bytes(stderr), len(stdout) > limit)

    async def close(self) -> None:
        if self._login:
            self._login.cancel()
        self._closed = True
        await asyncio.gather(*starmap(_close, self._children.items()))
        self._trees.close()


async def _close(child: Child, starting: Awaitable[object]) -> None:
    """The start is always seen through: asyncio never returns from one that is cancelled as its loop ends."""
    with contextlib.suppress(OSError, ValueError):
        await asyncio.shield(starting)
        await child.close()
