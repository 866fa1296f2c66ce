"""Serve one editor on stdio, from `initialize` to `exit`."""

import asyncio
import logging

from lsp_agent.lsp.server import Server
from lsp_agent.system.rpc import Connection, Handler
from lsp_agent.system.signals import on_termination
from lsp_agent.system.stdio import Stdio
from lsp_agent.system.wire import INVALID_REQUEST, NOT_INITIALIZED, Json, RpcError

logger = logging.getLogger(__name__)


class _Lifecycle:
    def __init__(self, listen: bool, port: int | None) -> None:
        self._listen, self._port = listen, port
        self._ended = asyncio.Event()
        self._stdio = Stdio(self._received, self._ended.set)
        self._connection = Connection(self._stdio.write, self._route)
        self._server: Server | None = None
        self._closing: asyncio.Task[None] | None = None

    async def run(self) -> int:
        on_termination(self._ended.set)
        await self._stdio.open()
        await self._ended.wait()
        orderly = self._closing is not None
        self._connection.close("The editor has gone.")
        await self._shutdown(None)
        self._stdio.close()
        return 0 if orderly else 1

    def _received(self, data: bytes) -> None:
        try:
            self._connection.feed(data)
        except RpcError as error:
            logger.error("The editor does not speak LSP: %s", error)
            self._ended.set()

    def _route(self, method: str, is_request: bool) -> Handler | None:
        if method == "exit":
            return lambda _: self._ended.set()
        if self._closing:
            return _refusal("The server is shutting down.", INVALID_REQUEST)
        if self._server is None:
            return self._initialize if method == "initialize" else _refusal("Send initialize first.", NOT_INITIALIZED)
        return self._shutdown if method == "shutdown" else self._server.route(method, is_request)

    def _initialize(self, params: Json) -> Json:
        self._server = Server(self._connection, params)
        if self._listen or self._server.is_set_to_listen:
            return self._introduce_once_listening(self._server)
        return self._server.introduction()

    async def _introduce_once_listening(self, server: Server) -> Json:
        await server.listen(self._port)
        return server.introduction()

    def _shutdown(self, params: Json) -> "asyncio.Future[None]":
        self._closing = self._closing or asyncio.create_task(self._server.close() if self._server else asyncio.sleep(0))
        return asyncio.shield(self._closing)


def _refusal(message: str, code: int) -> Handler:
    def refuse(params: Json) -> None:
        raise RpcError(message, code)

    return refuse


async def serve(*, listen: bool = False, port: int | None = None) -> int:
    return await _Lifecycle(listen, port).run()
