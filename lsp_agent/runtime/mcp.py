"""MCP as an addition. Until a server is used, all that it costs is the reading of its entry."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from lsp_agent.agent.briefing import tell
from lsp_agent.agent.events import Notice
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.config.files import MCP_SERVERS
from lsp_agent.extensions.mcp import declared_servers
from lsp_agent.runtime.addition import Addition
from lsp_agent.tools.mcp.shelf import McpShelf

if TYPE_CHECKING:
    from lsp_agent.commands.host import SlashCommand
    from lsp_agent.runtime.services import Services


class Mcp(Addition):
    def __init__(self, services: "Services") -> None:
        self._services = services
        self.tools = self._shelf = McpShelf(services.disk, services.project.processes)
        self._reported: set[str] = set()
        self.reload()

    @property
    def commands(self) -> Mapping[str, "SlashCommand"]:
        from lsp_agent.commands.mcp import mcp_commands

        return mcp_commands(self._shelf, self._declarations)

    @property
    def warnings(self) -> Sequence[str]:
        file = self._services.project.workspace.root / MCP_SERVERS
        return [f"{file}: its servers are not started until you run `lsp-agent trust`."] * bool(
            self._declarations.waiting
        )

    def reload(self) -> None:
        self._declarations = declared_servers(self._services.configuration)
        self._shelf.configure(self._declarations.servers)

    async def refresh(self) -> Sequence[str]:
        await asyncio.gather(*(server.forget() for server in self._shelf.enabled))
        return self._declarations.faults

    def observers(self, turn: Turn) -> Sequence[Observer]:
        faults = [fault for fault in self._declarations.faults if fault not in self._reported]
        self._reported.update(faults)
        return [_Introduction(turn, [server.name for server in self._shelf.enabled], faults)]

    async def close(self) -> None:
        await self._shelf.close()


class _Introduction(Observer):
    """The model hears which servers there are, and the user which entries are faulty."""

    def __init__(self, turn: Turn, names: Sequence[str], faults: Sequence[str]) -> None:
        self._turn, self._names, self._faults = turn, names, faults

    async def turn_started(self) -> Sequence[str]:
        for fault in self._faults:
            self._turn.emit(Notice(fault))
        tell(self._turn, {"MCP servers, whose tools and resources tool_search finds": ", ".join(self._names)})
        return ()
