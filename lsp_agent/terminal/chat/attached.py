"""`lsp-agent attach`: a chat with the session of an editor's server, over the `agent/*` protocol."""

import asyncio
import contextlib
import os
import re
import sys
from pathlib import Path
from typing import cast

from lsp_agent import protocol
from lsp_agent.config.layers import load_configuration
from lsp_agent.guard.questions import Option, Origin, Question
from lsp_agent.protocol import messages, methods
from lsp_agent.protocol.events import decode_event, remote_path
from lsp_agent.system.doors import LOOPBACK, Address, open_doors
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import settings_folder
from lsp_agent.system.rpc import Connection, Handler
from lsp_agent.system.wire import Json, RpcError, dig
from lsp_agent.terminal.answers import read_line
from lsp_agent.terminal.chat.link import Completions, Viewer
from lsp_agent.terminal.chat.viewers import choose_viewer
from lsp_agent.terminal.headless import Job
from lsp_agent.terminal.output import say

TOKEN_VARIABLE = "LSP_AGENT_ATTACH_TOKEN"
_GREETING_SECONDS = 30
_PORT = re.compile(r"(?:(?:localhost|127\.0\.0\.1)?:)?([0-9]{1,5})")


class AttachedLink(asyncio.Protocol):
    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self._session = viewer, ""
        self._connection = Connection(lambda data: self._transport.write(data), self._route)
        self._handlers: dict[str, Handler] = {
            methods.FOLLOWED.name: self._follow,
            methods.EVENT.name: self._hear,
            methods.PATCH_PROGRESS.name: self._hear,
            methods.ASK.name: self._ask,
        }
        self._parting = "The connection was closed. The token is wrong, or no server is at the far end."

    async def open(self, address: Address, token: str) -> None:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(_GREETING_SECONDS):
                if isinstance(address, int):
                    await loop.create_connection(lambda: self, LOOPBACK, address)
                elif sys.platform != "win32":
                    await loop.create_unix_connection(lambda: self, address)
                welcome = await self._connection.call("initialize", {"initializationOptions": {"token": token}})
        except OSError as error:
            raise ExplainedError(f"No server answers at {address}. {error}".strip()) from None
        if dig(welcome, "capabilities.experimental.agent") != protocol.VERSION:
            raise ExplainedError("That server speaks another version of the protocol. Use one lsp-agent for both.")
        self.root = remote_path(welcome["rootUri"])
        self._parting = "The connection to the editor's server is lost."

    def close(self) -> None:
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            self._connection.feed(data)
        except RpcError:
            self._parting = "What answers there is not lsp-agent."
            self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.close(self._parting)
        self._viewer.lose(self._parting)

    async def send(self, text: str) -> str:
        params = messages.ChatParams(text=text, session_id=self._session)
        return messages.TurnReference.model_validate(await self._call(methods.CHAT, params)).turn_id

    async def cancel(self) -> None:
        await self._call(methods.CANCEL, messages.SessionParams(session_id=self._session))

    async def status(self) -> messages.StatusResult:
        params = messages.StatusParams(session_id=self._session)
        return messages.StatusResult.model_validate(await self._call(methods.STATUS, params))

    async def complete(self, text: str) -> Completions:
        found = messages.CompleteResult.model_validate(await self._call(methods.COMPLETE, messages.Text(text=text)))
        before = text.encode("utf-16-le", "surrogatepass")[: 2 * found.start].decode("utf-16-le", "surrogatepass")
        return len(before), [(item.label, item.detail) for item in found.items]

    async def _call(self, method: methods.Method, params: messages.Message) -> Json:
        return await self._connection.call(method.name, params.wire())

    def _route(self, method: str, is_request: bool) -> Handler | None:
        return self._handlers.get(method)

    def _follow(self, params: Json) -> None:
        self._session = params["sessionId"]
        self._viewer.follow(self._session, list(filter(None, map(decode_event, params["events"]))))

    def _hear(self, params: Json) -> None:
        if emitted := decode_event(params):
            self._viewer.hear(emitted)

    async def _ask(self, params: Json) -> Json:
        asked = messages.AskParams.model_validate(params)
        options, paths = tuple(Option(each.id, each.label) for each in asked.options), map(remote_path, asked.uris)
        question = Question(asked.kind, asked.title, options, asked.reason, asked.detail, asked.tool, tuple(paths))
        answer = await self._viewer.ask(question, Origin(asked.session_id, asked.turn_id, asked.call_id))
        if answer is None:
            raise RpcError("Nobody can be asked here.")
        return messages.AskResult(answer=answer.choice, feedback=answer.feedback).wire()


async def run_attach(root: Path, given: str | None, printing: str | None) -> int:
    address, token = _find(root, given)
    if printing:
        say(token if printing == "token" else str(address))
        return 0
    viewer = choose_viewer(Job(root), load_configuration(root).settings, attached=True)
    link = AttachedLink(viewer)
    await link.open(address, token)
    with contextlib.closing(link):
        return await viewer.run(link)


def _find(root: Path, given: str | None) -> tuple[Address, str]:
    """Without an address, the latest server of this folder, or of the nearest above it that has one."""
    doors = open_doors()
    if given is None:
        for folder in (root, *root.parents):
            if door := next((door for door in doors if door.root == folder.as_uri()), None):
                return door.address, door.token
        settings = settings_folder() / "config.toml"
        raise ExplainedError(f"No editor is listening in {root}. Put `listen = true` in {settings} and restart it.")
    address = _address(given)
    known = next((door.token for door in doors if door.address == address), None)
    return address, os.environ.get(TOKEN_VARIABLE, "").strip() or known or _ask_for_token()


def _address(given: str) -> Address:
    """The connection is not encrypted, so it never leaves this machine."""
    if (port := _PORT.fullmatch(given)) and int(port[1]) < 1 << 16:
        return int(port[1])
    if sys.platform == "win32" or not os.path.exists(given):
        raise ExplainedError(f"{given} is neither a port of this machine nor a socket. Reach another by `ssh -L`.")
    return os.path.abspath(given)


def _ask_for_token() -> str:
    where = "`lsp-agent attach --print token` shows it where the server runs."
    if sys.stdin.isatty() and (token := read_line(f"{where}\nToken: ", secret=True)):
        return token
    raise ExplainedError(f"Put the server's token in {TOKEN_VARIABLE}. {where}")
