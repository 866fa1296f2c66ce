"""MCP as an addition. Until a server is used, all that it costs is the reading of its entry."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lsp_agent.agent.events import Notice
from lsp_agent.agent.tool import Tool
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.extensions.mcp import Declared, add_editors_servers, declared_servers, plain_name
from lsp_agent.runtime.additions import Addition
from lsp_agent.tools.deferred import Stock, Stocked

if TYPE_CHECKING:
    from lsp_agent.commands.host import SlashCommand
    from lsp_agent.runtime.services import Services
    from lsp_agent.tools.mcp.shelf import McpShelf


class Mcp(Addition):
    def __init__(self, services: "Services") -> None:
        self._services = services
        self.tools = self._tools = _OnDemand(self._make_shelf, lambda: self.declarations.enabled)
        self._reported: set[str] = set()
        self._from_editor: Mapping[str, Any] = {}
        self.reload()

    @property
    def shelf(self) -> "McpShelf":
        return self._tools.shelf

    @property
    def commands(self) -> Mapping[str, "SlashCommand"]:
        from lsp_agent.commands.mcp import prompt_commands

        return prompt_commands(self.shelf)

    @property
    def warnings(self) -> Sequence[str]:
        files = (
            self._services.project.workspace.root / name for name in dict.fromkeys(self.declarations.waiting.values())
        )
        return [f"{file}: its servers are not started until you run `lsp-agent trust`." for file in files]

    def take_from_editor(self, entries: Mapping[str, Any]) -> None:
        self._from_editor = entries
        self.reload()

    def reload(self) -> None:
        self.declarations = declared_servers(self._services.configuration)
        add_editors_servers(self.declarations, self._services.configuration, self._from_editor)
        if self._tools.is_made:
            self.shelf.configure(self.declarations.servers)

    async def refresh(self) -> Sequence[str]:
        await asyncio.gather(*(server.forget() for server in self.shelf.enabled))
        return self.declarations.faults

    def observers(self, turn: Turn) -> Sequence[Observer]:
        faults = [fault for fault in self.declarations.faults if fault not in self._reported]
        self._reported.update(faults)
        names = [server.name for server in self.declarations.enabled if turn.has_tool(server.prefix)]
        return [_Introduction(turn, names, faults)]

    async def close(self) -> None:
        if self._tools.is_made:
            await self.shelf.close()

    def _make_shelf(self) -> "McpShelf":
        from lsp_agent.tools.mcp.shelf import McpShelf

        shelf = McpShelf(self._services.disk, self._services.project.processes)
        shelf.configure(self.declarations.servers)
        return shelf


class _OnDemand(Stocked):
    """Stands in for the shelf, so that no first request waits for its imports."""

    def __init__(self, make: Callable[[], "McpShelf"], servers: Callable[[], Sequence[Declared]]) -> None:
        self._make, self._servers = make, servers

    @cached_property
    def shelf(self) -> "McpShelf":
        return self._make()

    @property
    def is_made(self) -> bool:
        return "shelf" in vars(self)

    async def stock(self, query: str, has_tool: Callable[[str], bool]) -> Stock:
        return await self.shelf.stock(query, has_tool)

    def __getitem__(self, name: str) -> Tool[Any]:
        return self.shelf[name]

    def __contains__(self, name: object) -> bool:
        prefixes = tuple(server.prefix for server in self._servers())
        return str(name).startswith(prefixes) and name == plain_name(str(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.shelf if self.is_made else ())

    def __len__(self) -> int:
        return len(self.shelf) if self.is_made else 0


class _Introduction(Observer):
    """The model hears which servers there are, and the user which entries are faulty."""

    def __init__(self, turn: Turn, names: Sequence[str], faults: Sequence[str]) -> None:
        self._turn, self._names, self._faults = turn, names, faults

    async def turn_started(self) -> None:
        for fault in self._faults:
            self._turn.emit(Notice(fault))
        self._turn.tell({"MCP servers, whose tools and resources tool_search finds": ", ".join(self._names)})
