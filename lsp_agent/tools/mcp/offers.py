"""The tools of one server, with two more that reach its resources, and a call to one of them."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from lsp_agent.agent.calls import unknown_tool
from lsp_agent.agent.on_disk import OnDisk
from lsp_agent.agent.tool import ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.models.images import Illustrated, images_in
from lsp_agent.system.wire import Json
from lsp_agent.tools.mcp.catalogue import Catalogue, public_names
from lsp_agent.tools.mcp.server import Server

if TYPE_CHECKING:
    from lsp_agent.tools.mcp.connection import Connection

Values = Mapping[str, Any]

_NOTHING = {"type": "object", "properties": {}}
_URI = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}
# A variable may stand for any host.
_THIS_MACHINE = r"(?i)https?://([^/]*@)?(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])(?![\w.-])|.*\$\{"
_SEEMS_MISCALLED = "(?i)valid|argument|param|required|missing"


class Offer(NamedTuple):
    description: str
    parameters: Json
    request: Callable[[Values, "Connection"], Awaitable[str]]


def offers_of(server: Server) -> dict[str, Offer]:
    """By their public names."""
    catalogue = server.catalogue or Catalogue()
    offers = {tool.name: Offer(tool.description, tool.parameters, partial(_use, tool.name)) for tool in catalogue.tools}
    if catalogue.has_resources:
        # A dot makes these give way to a tool of the server's that has the same public name.
        offers["list.resources"] = Offer("List this server's resources and resource templates.", _NOTHING, _list)
        offers["read.resource"] = Offer("Read one of this server's resources, by its URI.", _URI, _read)
    names = public_names(server.name, offers)
    return {public: offers[own] for public, own in names.items() if server.entry.offers(own)}


async def call(server: Server, name: str, values: Values, disk: OnDisk, turn: Turn) -> str:
    """A server on this machine sees the disk and not the buffers, so its tools are run as commands are."""
    await server.ready()
    offers = offers_of(server)
    if name not in offers:
        raise unknown_tool(name, offers)
    if not (server.entry.is_local or re.match(_THIS_MACHINE, server.entry.url)):
        return await _send(server, name, offers[name], values)
    failed = False
    async with disk.visit(turn) as visit:
        try:
            output = await _send(server, name, offers[name], values)
        except ToolError as error:
            output, failed = str(error), True
    output = Illustrated("\n".join([output, *visit.remarks]), images_in(output))
    if failed:
        raise ToolError(output)
    return output


async def _send(server: Server, name: str, offer: Offer, values: Values) -> str:
    """The server judges the arguments. If it seems to mind them, the model is shown what they should be."""
    try:
        return await server.ask(partial(offer.request, values))
    except ToolError as error:
        if not re.search(_SEEMS_MISCALLED, str(error)):
            raise
        raise ToolError(f"{error}\n{name} takes {json.dumps(offer.parameters, separators=(',', ':'))}") from None


async def _use(tool: str, values: Values, connection: "Connection") -> str:
    return await connection.call(tool, values)


async def _list(values: Values, connection: "Connection") -> str:
    return await connection.resources()


async def _read(values: Values, connection: "Connection") -> str:
    if not isinstance(uri := values.get("uri"), str):
        raise ToolError("`uri` is required.")
    return await connection.read(uri)
