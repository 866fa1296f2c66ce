"""The streams to a server. The SDK's own for stdio is not used, as its child would outlive us if we were killed."""

import asyncio
import contextlib
import json
import math
import os
import re
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import ErrorData, JSONRPCError, JSONRPCMessage, jsonrpc_message_adapter

from lsp_agent import __version__
from lsp_agent.system.processes import Child
from lsp_agent.system.wire import MAX_NESTING, PARSE_ERROR, address_of
from lsp_agent.text.document import displayable
from lsp_agent.tools.mcp.failures import ServerError
from lsp_agent.tools.mcp.launch import Launch
from lsp_agent.tools.mcp.login import authorization

Streams = tuple[AsyncIterable[SessionMessage | Exception], Any]
"""What a server sends, and the SDK's stream for what it is sent."""

_MAX_MESSAGE_BYTES = 64 << 20
_LAST_WORDS_BYTES = 1000
_SECONDS_TO_EXIT = 1
_SECONDS_TO_CONNECT = 15
_UNTRUSTED = " It is run in an empty folder until the project is trusted, with /trust."
_UNREADABLE = ErrorData(code=PARSE_ERROR, message=f"Its answer is malformed, or nests over {MAX_NESTING} levels deep.")
_NO_SESSION = re.compile(rb"no valid session|server not initialized", re.IGNORECASE)


class Pipes:
    """A local program's stdin and stdout."""

    status = None

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._line = bytearray()
        self._said = b""
        self._exit = ""
        self._where = "" if launch.trusted else _UNTRUSTED

    @property
    def clue(self) -> str:
        """Why it may have failed."""
        said = self._said.decode(errors="replace").strip()
        return self._exit + (f" It said: {said}" if said else "")

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        self._deliver, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage](math.inf)
        with self._deliver, incoming, outgoing, to_send:
            self._child = await self._spawn()
            tasks = [asyncio.create_task(self._send(to_send)), asyncio.create_task(self._await_exit())]
            try:
                yield incoming, outgoing
            finally:
                outgoing.close()
                try:
                    await asyncio.wait(tasks, timeout=_SECONDS_TO_EXIT)
                finally:
                    for task in tasks:
                        task.cancel()
                    await self._child.close()

    async def _spawn(self) -> Child:
        launch, command = self._launch, os.path.expanduser(self._launch.entry.command)
        if not launch.folder.is_dir():
            raise ServerError(f"Its `cwd`, {launch.entry.cwd}, is not a folder.{self._where}")
        relative = bool(os.path.dirname(command)) and not os.path.isabs(command)
        if not (program := await launch.processes.find(str(launch.folder / command) if relative else command)):
            advice = self._where if relative else " Its arguments go in `args`." if " " in command else ""
            raise ServerError(f"`{command}` was not found, or is no program.{advice}")
        words = [str(program), *map(str, launch.entry.args)]
        return await launch.processes.spawn(
            words, launch.folder, self._receive, self._overhear, stdin=True, variables=launch.variables
        )

    async def _send(self, messages: MemoryObjectReceiveStream[SessionMessage]) -> None:
        """The end of its input asks a server to exit."""
        async for each in messages:
            self._child.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
        self._child.write(b"", last=True)

    async def _await_exit(self) -> None:
        if code := await self._child.wait():
            self._exit = self._exit or f"It exited with code {code}.{self._where}"
        self._deliver.close()

    def _receive(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            line, self._line = self._line + end, bytearray()
            try:
                message = _parsed(line.decode("utf-8-sig", "replace"))
            except (ValueError, RecursionError):
                its_id, has_method = address_of(bytes(line))
                if its_id is None or has_method or b'"jsonrpc"' not in line or b'"result"' not in line:
                    self._overhear(bytes(line) + b"\n")  # Many servers print a banner.
                    continue
                message = JSONRPCError(jsonrpc="2.0", id=its_id, error=_UNREADABLE)
            with contextlib.suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                self._deliver.send_nowait(SessionMessage(message))
        self._line += rest
        if len(self._line) > _MAX_MESSAGE_BYTES:
            self._line, self._exit = bytearray(), f"It was stopped for a message of over {_MAX_MESSAGE_BYTES >> 20} MB."
            self._child.kill()

    def _overhear(self, data: bytes) -> None:
        said = self._said + data
        # A key that is cut in two is not recognised, so a word is kept whole or not at all.
        self._said = said if len(said) <= _LAST_WORDS_BYTES else said[-_LAST_WORDS_BYTES:].partition(b" ")[2]


def _parsed(line: str) -> JSONRPCMessage:
    """JavaScript cuts text in the middle of an emoji, and pydantic's parser refuses the half that is left."""
    if "\\ud" in line:
        line = displayable(json.dumps(json.loads(line), ensure_ascii=False))
    return jsonrpc_message_adapter.validate_json(line, by_name=False)


class Web:
    """Streamable HTTP, or the older SSE."""

    def __init__(self, launch: Launch, *, sse: bool) -> None:
        self._launch, self._sse = launch, sse
        self.status: int | None = None
        """Of the latest request, if that failed. The SDK's errors leave it out."""

    @property
    def clue(self) -> str:
        return f"It answered HTTP {self.status}." if self.status else ""

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        entry = self._launch.entry
        if not entry.url.lower().startswith(("http://", "https://")):
            raise ServerError("Its `url` must start with https:// or http://.")
        headers = {"user-agent": f"lsp-agent/{__version__}"}
        headers |= {name.lower(): value.strip() for name, value in entry.headers.items() if value.strip()}
        client = httpx2.AsyncClient(
            headers=headers,
            auth=None if "authorization" in headers else await authorization(entry),
            timeout=httpx2.Timeout(None, connect=_SECONDS_TO_CONNECT),
            event_hooks={"response": [self._note_status]},
        )
        if self._sse:
            async with sse_client(
                entry.url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=_MAX_MESSAGE_BYTES
            ) as streams:
                yield streams
        else:
            async with (
                client,
                streamable_http_client(
                    entry.url,
                    http_client=client,
                    max_sse_event_size=_MAX_MESSAGE_BYTES,
                    keep_open_on_network_error=True,
                ) as streams,
            ):
                yield streams

    async def _note_status(self, response: httpx2.Response) -> None:
        # For a session that is not known the specification asks for a 404, but much-copied examples answer 400.
        in_session = "mcp-session-id" in response.request.headers
        if (
            in_session
            and response.status_code == httpx2.codes.BAD_REQUEST
            and _NO_SESSION.search(await response.aread())
        ):
            response.status_code = httpx2.codes.NOT_FOUND
        if self._sse or response.request.method == "POST":
            self.status = response.status_code if response.is_error else None
