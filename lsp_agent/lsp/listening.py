"""`serve --listen`: take the connections of terminals, and let in those that have the token.

A stranger gets one short message and a few seconds. Writes never wait, and a terminal that stops reading is dropped.
"""

import asyncio
import hmac
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from lsp_agent import __version__, protocol
from lsp_agent.system.doors import LOOPBACK, Address, Doorplate
from lsp_agent.system.rpc import Connection, Handler
from lsp_agent.system.wire import Json, RpcError, dig

if TYPE_CHECKING:
    from lsp_agent.lsp.guests import Guest

_STRANGER_BYTES = 4096
_STRANGER_SECONDS = 10
_MAX_STRANGERS = 32
_UNREAD_BYTES = 64 << 20

Admit = Callable[[Connection], Awaitable["Guest"]]


class Listener:
    def __init__(self, root: Path, admit: Admit) -> None:
        self.root, self.admit = root, admit
        self.plate = Doorplate()
        self.callers: list[_Caller] = []
        self._server: asyncio.Server | None = None

    async def open(self, port: int | None) -> None:
        """Without a port, on a Unix socket. Port 0 is any that is free."""
        loop = asyncio.get_running_loop()
        address: Address
        if sys.platform != "win32" and port is None:
            self._server = await loop.create_unix_server(lambda: _Caller(self), address := self.plate.socket)
            Path(address).chmod(0o600)
        else:
            self._server = await loop.create_server(lambda: _Caller(self), LOOPBACK, port or 0)
            address = self._server.sockets[0].getsockname()[1]
        self.plate.put_up(self.root, address)

    def close(self) -> None:
        self.plate.take_down()
        if self._server:
            self._server.close()
        for caller in self.callers:
            caller.hang_up()


class _Caller(asyncio.Protocol):
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._connection = Connection(self._write, self._route)
        self._guest: Guest | None = None
        self._heard = 0
        self.known = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._deadline = asyncio.get_running_loop().call_later(_STRANGER_SECONDS, self.hang_up)
        self._listener.callers.append(self)
        # Idle connections must not use up the editor's descriptors.
        for stranger in [caller for caller in self._listener.callers if not caller.known][:-_MAX_STRANGERS]:
            stranger.hang_up()

    def data_received(self, data: bytes) -> None:
        self._heard += len(data)
        try:
            if self.known or self._heard <= _STRANGER_BYTES:
                self._connection.feed(data)
            else:
                self.hang_up()
        except RpcError:
            self.hang_up()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        self._listener.callers.remove(self)
        self._connection.close("The terminal has gone.")
        if self._guest:
            self._guest.leave()

    def hang_up(self) -> None:
        self._transport.abort()

    def _write(self, data: bytes) -> None:
        if self._transport.get_write_buffer_size() > _UNREAD_BYTES:
            self.hang_up()
        elif self.known and not self._transport.is_closing():
            self._transport.write(data)

    def _route(self, method: str, is_request: bool) -> Handler | None:
        if self.known:
            return self._guest.route(method) if self._guest else None
        if method == "initialize" and not self._transport.is_closing():
            return self._initialize
        self.hang_up()
        return None

    def _initialize(self, params: Json) -> Awaitable[Json] | None:
        token = ascii(dig(params, "initializationOptions.token"))
        if not hmac.compare_digest(token, ascii(self._listener.plate.token)):
            self.hang_up()
            return None
        self.known = True
        self._deadline.cancel()
        return self._welcome()

    async def _welcome(self) -> Json:
        self._guest = await self._listener.admit(self._connection)
        if self._transport.is_closing():
            self._guest.leave()
        return {
            "serverInfo": {"name": "lsp-agent", "version": __version__},
            "capabilities": {"experimental": {"agent": protocol.VERSION}},
            "rootUri": self._listener.root.as_uri(),
        }
