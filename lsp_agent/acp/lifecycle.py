"""`lsp-agent acp`: serve one client on stdio, until it hangs up or we are told to stop."""

import asyncio
from typing import Any, cast

from acp import Agent
from acp.core import AgentSideConnection

from lsp_agent.acp.methods import Methods
from lsp_agent.system.signals import on_termination
from lsp_agent.system.stdio import Stdio


class _Output(asyncio.WriteTransport):
    """The SDK's own stdio would let a stray print into the stream."""

    def __init__(self, stdio: Stdio) -> None:
        super().__init__()
        self._stdio = stdio

    def write(self, data: Any) -> None:
        self._stdio.write(data)

    def is_closing(self) -> bool:
        return False

    def close(self) -> None:
        pass


async def serve_acp() -> int:
    ended, reader = asyncio.Event(), asyncio.StreamReader()
    stdio = Stdio(reader.feed_data, ended.set)
    writer = asyncio.StreamWriter(
        _Output(stdio), asyncio.StreamReaderProtocol(reader), None, asyncio.get_running_loop()
    )
    methods = Methods()
    connection = AgentSideConnection(cast(Agent, methods), writer, reader)
    on_termination(ended.set)
    await stdio.open()
    await ended.wait()
    await connection.close()
    await methods.shut_down()
    stdio.close()
    return 0
