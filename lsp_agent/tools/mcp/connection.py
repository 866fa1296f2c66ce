"""One connection to a server, from the handshake until either side ends it."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import Any

import anyio
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.message import SessionMessage

from lsp_agent import __version__
from lsp_agent.agent.tool import ToolError
from lsp_agent.config.files import table
from lsp_agent.models.keys import without_keys
from lsp_agent.models.messages import ToolSchema
from lsp_agent.tools.mcp.catalogue import Catalogue, Prompt
from lsp_agent.tools.mcp.content import rendered, tool_output
from lsp_agent.tools.mcp.explaining import explanation
from lsp_agent.tools.mcp.failures import ForgottenError, RefusedError, ServerError
from lsp_agent.tools.mcp.launch import Launch
from lsp_agent.tools.mcp.transports import Pipes, Web

_MOST_PAGES = 200
_SECONDS_TO_CLOSE = 3
_MAY_HAVE_RUN = "The request may have been carried out, in whole or in part, and was not sent again."

# The SDK logs what it also raises, with tracebacks that can quote a token.
for _name in ("mcp", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


async def connect(launch: Launch, on_change: Callable[[], None]) -> "Connection":
    """The handshake comes first, since older servers may hang or exit on the probe that has replaced it."""
    entry = launch.entry
    # Each way says whether it uses SSE, and the SDK's mode: "legacy" shakes hands, and "auto" probes.
    ways = [(entry.type == "sse", "legacy"), (entry.type == "sse", "auto")]
    if entry.type is None and not entry.is_local:
        ways.append((True, "legacy"))
    refusals = []
    for sse, mode in ways:
        connection = Connection(launch, Pipes(launch) if entry.is_local else Web(launch, sse=sse), mode, on_change)
        try:
            await connection.open()
        except RefusedError as error:
            refusals.append(error)
        else:
            return connection
    raise refusals[0]


class Connection:
    """A task of its own holds the SDK's client, which must be left in the task that entered it."""

    def __init__(self, launch: Launch, transport: Pipes | Web, mode: str, on_change: Callable[[], None]) -> None:
        self._launch, self._transport, self._on_change = launch, transport, on_change
        self._ended = asyncio.Event()
        self._client = Client(
            self._watched(),
            mode=mode,
            client_info=types.Implementation(name="lsp-agent", version=__version__),
            list_roots_callback=self._roots,
            message_handler=self._hear,
            validate_tool_results=False,
            cache=None,
        )

    @property
    def alive(self) -> bool:
        return not self._ended.is_set()

    @property
    def clue(self) -> str:
        return without_keys(self._transport.clue)

    async def open(self) -> None:
        opened = asyncio.Event()
        self._holder = asyncio.create_task(self._hold(opened))
        self._holder.add_done_callback(lambda _: opened.set())
        try:
            await opened.wait()
        except asyncio.CancelledError:
            self._holder.cancel()
            await self.close()
            raise
        if self._holder.done() and (error := self._holder.exception()):
            raise explanation(error, self._launch.name, self.clue)

    async def close(self) -> None:
        self._ended.set()
        await asyncio.wait([self._holder], timeout=_SECONDS_TO_CLOSE)
        self._holder.cancel()
        await asyncio.gather(self._holder, return_exceptions=True)

    async def catalogue(self) -> Catalogue:
        client = self._client
        async with self._request():
            offered = client.server_capabilities
            tools = await _all(client.list_tools, "tools") if offered.tools else []
            prompts = await _all(client.list_prompts, "prompts") if offered.prompts else []
        return Catalogue(
            [ToolSchema(tool.name, tool.description or tool.title or "", tool.input_schema) for tool in tools],
            [
                Prompt(p.name, p.description or "", {a.name: bool(a.required) for a in p.arguments or ()})
                for p in prompts
            ],
            offered.resources is not None,
            client.instructions or "",
        )

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> str:
        async with self._request(_MAY_HAVE_RUN):
            result = await self._client.call_tool(tool, dict(arguments))
        output = await asyncio.to_thread(tool_output, result)
        if result.is_error:
            raise ToolError(output or "It failed, and did not say why.")
        return output or "(no output)"

    async def resources(self) -> str:
        async with self._request():
            listed = [(each.uri, each) for each in await _all(self._client.list_resources, "resources")]
            templates = await _all(self._client.list_resource_templates, "resource_templates")
        listed += [(f"{each.uri_template} (a template)", each) for each in templates]
        return "\n".join(f"{uri}: {each.description or each.name}" for uri, each in listed) or "It lists no resources."

    async def read(self, uri: str) -> str:
        async with self._request():
            result = await self._client.read_resource(uri)
        return await asyncio.to_thread(rendered, result.contents) or "(empty)"

    async def prompt(self, name: str, arguments: Mapping[str, str]) -> str:
        async with self._request():
            result = await self._client.get_prompt(name, dict(arguments))
        return await asyncio.to_thread(rendered, [message.content for message in result.messages])

    @contextlib.asynccontextmanager
    async def _request(self, if_unanswered: str = "") -> AsyncIterator[None]:
        """When it is cancelled or runs out of time, the SDK tells the server."""
        seconds = self._launch.entry.timeout / 1000
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise ServerError(f"It did not answer within {seconds:g} s, its `timeout`. {if_unanswered}") from None
        except ToolError:
            raise
        except SessionNotFoundError:
            self._ended.set()
            raise ForgottenError("It no longer knows this session.") from None
        except ConnectionClosedError as error:
            self._ended.set()
            raise explanation(error, self._launch.name, f"{self.clue} {if_unanswered}") from None
        except Exception as error:
            status = self._transport.status or 0
            refused = isinstance(error, MCPError) and status < HTTPStatus.INTERNAL_SERVER_ERROR
            clue = f"{self.clue if status else ''} {'' if refused else if_unanswered}"
            raise explanation(error, self._launch.name, clue) from None

    async def _hold(self, opened: asyncio.Event) -> None:
        try:
            async with self._client, anyio.create_task_group() as tasks:
                tasks.start_soon(self._listen)
                opened.set()
                await self._ended.wait()
                tasks.cancel_scope.cancel()
        finally:
            self._ended.set()

    @contextlib.asynccontextmanager
    async def _watched(self) -> AsyncIterator[Any]:
        """The SDK would let us know that a server is gone only by failing the next request."""
        onward, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        async with self._transport.open() as (received, outgoing), anyio.create_task_group() as tasks:

            async def relay() -> None:
                with onward, contextlib.suppress(anyio.BrokenResourceError):
                    async for message in received:
                        await onward.send(_mended(message))
                self._ended.set()

            tasks.start_soon(relay)
            yield incoming, outgoing
            tasks.cancel_scope.cancel()

    async def _listen(self) -> None:
        """Without a handshake, a server tells of changes only when it is asked to."""
        if self._client.session.discover_result:
            with contextlib.suppress(MCPError, RuntimeError, TimeoutError):
                async with self._client.listen(tools_list_changed=True, prompts_list_changed=True) as changes:
                    async for _ in changes:
                        self._on_change()

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification | types.PromptListChangedNotification):
            self._on_change()

    async def _roots(self, context: object) -> types.ListRootsResult:
        root = self._launch.root
        return types.ListRootsResult.model_validate({"roots": [{"uri": root.as_uri(), "name": root.name}]})


def _mended(received: SessionMessage | Exception) -> SessionMessage | Exception:
    """The SDK refuses a whole list for one schema with no `type`, as one with `anyOf` at its root tends to be."""
    if isinstance(received, SessionMessage) and isinstance(received.message, types.JSONRPCResponse):
        tools = received.message.result.get("tools")
        for tool in tools if isinstance(tools, list) else ():
            if isinstance(tool, dict):
                tool["inputSchema"] = table(tool, "inputSchema") | {"type": "object"}
                tool.pop("outputSchema", None)
    return received


async def _all(list_page: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """A server may announce a kind of thing, and lack the method that lists it."""
    items, cursor = list[Any](), None
    for _ in range(_MOST_PAGES):
        try:
            page = await list_page(cursor=cursor)
        except MCPError as error:
            if error.code != types.METHOD_NOT_FOUND:
                raise
            return items
        items += getattr(page, field)
        if not (cursor := page.next_cursor):
            return items
    raise ServerError(f"Its list of {field} has over {_MOST_PAGES} pages.")
