"""All the MCP servers of a workspace, as tools named `mcp__SERVER__TOOL`."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Coroutine, Iterator, Mapping
from functools import partial
from typing import Any

from lsp_agent.agent.on_disk import OnDisk
from lsp_agent.agent.tool import Tool, Unchecked
from lsp_agent.agent.turn import Turn
from lsp_agent.extensions.mcp import Declared, plain_name
from lsp_agent.models.messages import ToolSchema
from lsp_agent.system.paths import state_folder
from lsp_agent.system.processes import Processes
from lsp_agent.tools.deferred import Stock, Stocked
from lsp_agent.tools.mcp.catalogue import Catalogues
from lsp_agent.tools.mcp.failures import ServerError
from lsp_agent.tools.mcp.offers import Offer, call, offers_of
from lsp_agent.tools.mcp.server import Server

_INSTRUCTIONS_CHARACTERS = 2000
# A server that takes longer goes on starting, for a later search.
_SEARCH_SECONDS = 20
_CLOSING_SECONDS = 4


class McpShelf(Stocked):
    """It lists the tools that a search has stocked, but holds any name under a server's prefix.

    So a call is read and guarded before its server is started, and only then is the name looked up.
    """

    def __init__(self, disk: OnDisk, processes: Processes) -> None:
        self._disk, self._processes, self._root = disk, processes, disk.workspace.root
        self._catalogues = Catalogues(state_folder() / "mcp" / "catalogues", self._root)
        self.servers: dict[str, Server] = {}
        self._stock: dict[str, Offer] = {}
        self._background: set[asyncio.Task[None]] = set()

    @property
    def enabled(self) -> list[Server]:
        return [server for server in self.servers.values() if not server.entry.disabled]

    def configure(self, declared: Mapping[str, Declared]) -> None:
        """A server whose entry is as it was goes on running."""
        kept = {name: server for name, server in self.servers.items() if server.declared == declared.get(name)}
        for name in self.servers.keys() - kept.keys():
            self.servers[name].retired = True
            self._in_background(self.servers[name].stop())
        self._stock = self._stock if kept.keys() == self.servers.keys() else {}
        self.servers = {
            name: kept.get(name) or Server(each, self._root, self._processes, self._catalogues)
            for name, each in declared.items()
        }

    def owner(self, name: str) -> Server | None:
        """Of a tool or a prompt."""
        owners = (server for server in self.enabled if name.startswith(server.declared.prefix))
        return max(owners, key=lambda server: len(server.name), default=None) if name == plain_name(name) else None

    async def stock(self, query: str, has_tool: Callable[[str], bool]) -> Stock:
        """A search that names servers starts no others, and none is started if its tools are in the cache."""
        usable = [server for server in self.enabled if has_tool(server.declared.prefix)]
        named = [server for server in usable if _names(query, server.name)]
        asked = named or usable
        due = [server for server in asked if server.running or not (server.catalogue or server.failure)]
        if updates := [self._in_background(_update(server)) for server in due]:
            await asyncio.wait(updates, timeout=_SEARCH_SECONDS)
        self._stock = {name: offer for server in self.enabled for name, offer in offers_of(server).items()}
        notes = [f"MCP server {each.name}: {each.state}" for each in asked if each.failure or not each.catalogue]
        if skipped := [server.name for server in usable if server not in asked and not server.catalogue]:
            notes.append(f"These MCP servers are searched once a query names them: {', '.join(skipped)}.")
        notes += [
            f"MCP server {server.name} says of itself: {server.catalogue.instructions[:_INSTRUCTIONS_CHARACTERS]}"
            for server in named
            if server.catalogue and server.catalogue.instructions
        ]
        return Stock([ToolSchema(name, each.description, each.parameters) for name, each in self._stock.items()], notes)

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        self.configure({})
        if self._background:
            await asyncio.wait(self._background, timeout=_CLOSING_SECONDS)
        self._catalogues.close()

    def __getitem__(self, name: str) -> Tool[Any]:
        if not (server := self.owner(name)):
            raise KeyError(name)
        offer = self._stock.get(name)
        description, parameters = (offer.description, offer.parameters) if offer else ("", None)
        return Tool(name, description, Unchecked, partial(self._run, server, name), parameters=parameters)

    def __contains__(self, name: object) -> bool:
        return self.owner(str(name)) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._stock)

    def __len__(self) -> int:
        return len(self._stock)

    def _in_background(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._background.add(task := asyncio.create_task(work))
        task.add_done_callback(self._background.discard)
        return task

    async def _run(self, server: Server, name: str, arguments: Unchecked, turn: Turn) -> str:
        return await call(server, name, arguments.values, self._disk, turn)


def _names(query: str, server: str) -> bool:
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(server)}(?![a-z0-9])", query, re.IGNORECASE))


async def _update(server: Server) -> None:
    with contextlib.suppress(ServerError):
        await server.ready()
