"""A child server's process and the connection to it. It ends for good when the server dies, babbles or hangs."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from lsp_agent.system.processes import Child, Processes
from lsp_agent.system.wire import Json, RpcError

if TYPE_CHECKING:
    from lsp_agent.system.rpc import Connection, Route


class Link:
    def __init__(self, name: str, hang_seconds: float) -> None:
        self._name, self._hang_seconds = name, hang_seconds
        self._child: Child | None = None
        self._last_words = b""
        self._silent_since: float | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Set to the reason."""

    async def open(
        self, processes: Processes, command: Sequence[str], cwd: Path, variables: Mapping[str, str], route: "Route"
    ) -> None:
        early: list[bytes] = []
        self._take: Callable[[bytes], None] = early.append
        # In a headless run this is the first use of pygls. Its import is slow, so the child starts meanwhile.
        child = self._child = await processes.spawn(
            command, cwd, self._read, self._log, stdin=True, variables=variables
        )
        self._connection: Connection = (await asyncio.to_thread(_connection_type))(child.write, route)
        self._take = self._connection.feed
        self._read(b"".join(early))
        self._exit = asyncio.create_task(self._await_exit(child))

    def request(self, method: str, params: Json) -> "asyncio.Future[msgspec.Raw]":
        if self._silent_since is None:
            self._silent_since = time.monotonic()
            self._watchdog = self._watchdog or asyncio.get_running_loop().call_later(
                self._hang_seconds / 3, self._watch
            )
        return self._connection.request(method, params)

    def notify(self, method: str, params: Json) -> None:
        self._connection.notify(method, params)

    async def round_trip(self) -> None:
        """Returns once the server has taken all that was sent. LSP has it refuse an unknown `$/` request."""
        await asyncio.gather(self.request("$/lsp-agent/alive", {}), return_exceptions=True)

    def end(self, reason: str) -> None:
        if self.ended.done():
            return
        last_line = self._last_words.decode(errors="replace").strip().rpartition("\n")[2]
        self.ended.set_result(f"{self._name} {reason}" + (f" (its last output: {last_line})" if last_line else ""))
        if self._watchdog:
            self._watchdog.cancel()
        if hasattr(self, "_connection"):
            self._connection.close(self.ended.result())
        if self._child:
            self._child.kill()

    async def close(self) -> None:
        self.end("was stopped")
        if self._child:
            await self._child.close()

    async def _await_exit(self, child: Child) -> None:
        self.end(f"exited with code {await child.wait()}")

    def _watch(self) -> None:
        """A server that is only busy still answers a trivial request, so one is sent before it is given up."""
        self._watchdog = None
        if self._silent_since is None:
            return
        if time.monotonic() - self._silent_since >= self._hang_seconds:
            self.end(f"answered nothing for {self._hang_seconds:g} s")
            return
        self._watchdog = asyncio.get_running_loop().call_later(self._hang_seconds / 3, self._watch)
        self._probe = asyncio.create_task(self.round_trip())

    def _read(self, data: bytes) -> None:
        if data and not self.ended.done():
            self._silent_since = None
            try:
                self._take(data)
            except RpcError as error:
                self.end(f"does not speak LSP: {error}")

    def _log(self, data: bytes) -> None:
        self._last_words = (self._last_words + data)[-300:]


def _connection_type() -> type["Connection"]:
    from lsp_agent.system.rpc import Connection

    return Connection
