"""The requests that a client can make. The SDK finds each by its name, and passes more arguments than we use."""

import asyncio
import functools
import os
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from acp import PROTOCOL_VERSION, Client, RequestError, schema

from lsp_agent import __version__
from lsp_agent.acp.controls import modes, options
from lsp_agent.acp.folder import Folder
from lsp_agent.acp.link import Link
from lsp_agent.acp.listing import list_page
from lsp_agent.acp.mcp_servers import Server, as_entries
from lsp_agent.acp.prompts import Block
from lsp_agent.acp.thread import Thread, require_key
from lsp_agent.agent.session import NoSuchSessionError
from lsp_agent.config.layers import load_configuration
from lsp_agent.models.keys import NoKeyError
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import canonical, settings_folder
from lsp_agent.system.wire import INVALID_PARAMS

P = ParamSpec("P")
T = TypeVar("T")

_CODES: dict[type[Exception], int] = {
    NoKeyError: RequestError.auth_required().code,
    NoSuchSessionError: RequestError.resource_not_found().code,
}
# A client drops updates for a session until it has handled the response that names it.
_SETTLING_SECONDS = 0.1


def _explaining(method: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def explained(*arguments: P.args, **named: P.kwargs) -> T:
        try:
            return await method(*arguments, **named)
        except ExplainedError as error:
            raise RequestError(_CODES.get(type(error), RequestError.internal_error().code), str(error)) from None

    return explained


class Methods:
    _client: Client

    def __init__(self) -> None:
        self._capabilities = schema.ClientCapabilities()
        self._threads: dict[str, Thread] = {}
        self._folders: dict[Path, Folder] = {}
        self._opening_or_closing = asyncio.Lock()

    def on_connect(self, client: Client) -> None:
        self._client = client

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        can = self._capabilities = client_capabilities or self._capabilities
        setup = schema.TerminalAuthMethod(id="setup", name="Choose a model and give it a key", args=["--setup"])
        stored = schema.AuthMethodAgent(
            id="key", name="Use my API key", description="Run `lsp-agent setup` in a terminal first."
        )
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="lsp-agent", version=__version__),
            auth_methods=[setup, stored] if can.auth and can.auth.terminal else [stored],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    @_explaining
    async def authenticate(self, **_: Any) -> None:
        """No key passes through the client. This only looks whether there is one by now."""
        require_key(load_configuration(settings_folder()).settings)

    @_explaining
    async def new_session(
        self, cwd: str, mcp_servers: list[Server] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        thread = await self._open(cwd, None, mcp_servers)
        return schema.NewSessionResponse(session_id=thread.link.session_id, **_introduction(thread))

    @_explaining
    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Server] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        thread = await self._open(cwd, session_id, mcp_servers)
        await thread.replay()
        return schema.LoadSessionResponse(**_introduction(thread))

    @_explaining
    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: list[Server] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        return schema.ResumeSessionResponse(**_introduction(await self._open(cwd, session_id, mcp_servers)))

    @_explaining
    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        return list_page(cwd, cursor)

    @_explaining
    async def close_session(self, session_id: str, **_: Any) -> None:
        async with self._opening_or_closing:
            await self._close(self._thread(session_id))

    @_explaining
    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        return schema.PromptResponse(stop_reason=await self._thread(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if thread := self._threads.get(session_id):
            await thread.cancel()

    @_explaining
    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self._thread(session_id).choose("mode", mode_id)

    @_explaining
    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        thread = self._thread(session_id)
        if config_id not in (option.id for option in options(thread.services)):
            raise RequestError(INVALID_PARAMS, f"There is no option {config_id!r}.")
        await thread.choose(config_id, str(value))
        return schema.SetSessionConfigOptionResponse(config_options=options(thread.services))

    async def shut_down(self) -> None:
        await asyncio.gather(*(thread.close() for thread in self._threads.values()))
        await asyncio.gather(*(folder.project.close() for folder in self._folders.values()))

    def _thread(self, session_id: str) -> Thread:
        if session_id not in self._threads:
            raise NoSuchSessionError(f"Session {session_id} is not open.")
        return self._threads[session_id]

    async def _open(self, cwd: str, session_id: str | None, servers: list[Server] | None) -> Thread:
        if not (os.path.isabs(cwd) and os.path.isdir(cwd)):
            raise RequestError(INVALID_PARAMS, f"{cwd!r} is not the absolute path of a folder.")
        root = canonical(cwd)
        async with self._opening_or_closing:
            if (known := self._threads.get(session_id or "")) and known.link.root == root:
                if known.agent.session.id == session_id:
                    known.services.mcp.take_from_editor(as_entries(servers))
                    return known
                await self._close(known)
            folder = self._folders[root] = self._folders.get(root) or Folder(root)
            thread = Thread(Link(self._client, self._capabilities, Path(cwd)), folder)
            try:
                thread.services.mcp.take_from_editor(as_entries(servers))
                await thread.open(session_id)
            except BaseException:
                await self._close(thread)
                raise
            self._threads[thread.link.session_id] = thread
        return thread

    async def _close(self, thread: Thread) -> None:
        self._threads.pop(thread.link.session_id, None)
        await thread.close()
        if not thread.folder.users:
            await thread.folder.project.close()
            del self._folders[thread.link.root]


def _introduction(thread: Thread) -> dict[str, Any]:
    """The commands have no place in a response, so they follow it."""
    asyncio.get_running_loop().call_later(_SETTLING_SECONDS, thread.show_controls)
    return {"modes": modes(thread.services), "config_options": options(thread.services)}
