"""What we offer an editor, and which handler takes each method."""

import asyncio
import contextlib
import importlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from lsp_agent import __version__, protocol
from lsp_agent.config.settings import SettingsError
from lsp_agent.language.server import Client
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.preferences import Preferences
from lsp_agent.lsp.proxy import PROXIED, Proxy
from lsp_agent.lsp.publishing import Publisher
from lsp_agent.protocol import methods
from lsp_agent.protocol.messages import Message, explain
from lsp_agent.runtime.project import Project
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.rpc import Connection, Handler
from lsp_agent.system.wire import (
    INVALID_PARAMS,
    REQUEST_FAILED,
    Json,
    RpcError,
)

if TYPE_CHECKING:
    from lsp_agent.lsp.chat import Chat


class Server:
    """All that exists once the editor has said who it is."""

    def __init__(self, connection: Connection, initialize: Json) -> None:
        editor = self._editor = EditorLink(connection, initialize)
        self._preferences = Preferences(editor, initialize.get("initializationOptions"))
        with contextlib.suppress(SettingsError):  # It is shown once the editor's own section is in.
            self._preferences.reload()
        self._project = Project(editor.workspace, Client(editor.encoding, editor.can("textDocument") or {}))
        self._project.processes.adopt_login_path()
        self._proxy = Proxy(editor, self._project.pool)
        self._publisher = Publisher(editor, self._project.pool, self._proxy)
        self._configured = asyncio.Event()
        self._chat: Chat | None = None
        self._one_message = asyncio.Lock()
        self.handlers: dict[str, Handler] = {
            "initialized": lambda _: self._configure(None),
            "workspace/didChangeConfiguration": lambda params: self._configure(params.get("settings")),
            "textDocument/didOpen": editor.did_open,
            "textDocument/didChange": editor.did_change,
            "textDocument/didSave": editor.did_save,
            "textDocument/didClose": editor.did_close,
            **{method: partial(self._forward, method) for method in PROXIED},
            methods.CHAT.name: self._agent_request(methods.CHAT, lambda chat: chat.chat),
            methods.CODE_ACTION.name: self._agent_request(methods.CODE_ACTION, lambda chat: chat.code_action),
            methods.CANCEL.name: self._agent_request(methods.CANCEL, lambda chat: chat.cancel),
            methods.STATUS.name: self._agent_request(methods.STATUS, lambda chat: chat.status),
            "workspace/executeCommand": self._execute_command,
            "window/workDoneProgress/cancel": lambda params: self._chat and self._chat.cancel_turn(params["token"]),
        }

    def introduction(self) -> Json:
        return {
            "serverInfo": {"name": "lsp-agent", "version": __version__},
            "capabilities": {
                "positionEncoding": self._editor.encoding,
                "textDocumentSync": {"openClose": True, "change": 2, "save": {"includeText": False}},
                "executeCommandProvider": {"commands": methods.COMMANDS},
                "experimental": {"agent": protocol.VERSION},
                **dict.fromkeys(PROXIED.values() if self._preferences.settings.proxy else (), True),
            },
        }

    async def close(self) -> None:
        self._publisher.close()
        if self._chat:
            await self._chat.sessions.close()
            self._chat = None
        await self._project.close()

    async def _configure(self, pushed: Json) -> None:
        await self._preferences.fetch(pushed)
        try:
            await self._project.configure(self._preferences.reload())
        except SettingsError as error:
            self._preferences.warn_once(error)
        self._publisher.enable(self._preferences.settings.proxy)
        self._configured.set()

    def _forward(self, method: str, params: Json) -> Awaitable[Json] | None:
        async def once_configured() -> Json:
            await self._configured.wait()
            answer = self._forward(method, params)
            return answer and await answer

        if not self._configured.is_set():
            return once_configured()
        return self._proxy.forward(method, params) if self._preferences.settings.proxy else None

    def _agent_request(
        self, method: methods.Method, pick: Callable[["Chat"], Callable[[Any], Awaitable[Message | None]]]
    ) -> Handler:
        starts_turn = method.result is methods.CHAT.result
        return lambda params: self._with_chat(
            lambda chat: pick(chat)(method.params.model_validate(params or {})), starts_turn
        )

    def _execute_command(self, params: Json) -> Awaitable[Json]:
        name = params["command"]
        if name not in methods.COMMANDS:
            raise RpcError(f"There is no command {name}.", INVALID_PARAMS)
        return self._with_chat(lambda chat: chat.command(name, params.get("arguments") or ()), name == "lsp-agent.chat")

    async def _with_chat(self, use: Callable[["Chat"], Awaitable[Message | None]], starts_turn: bool) -> Json:
        try:
            async with self._one_message:
                chat = await self._open_chat()
            if starts_turn:
                chat.sessions.settings = self._preferences.reload()
            result = await use(chat)
        except ValidationError as error:
            raise RpcError(f"{explain(error)}.", INVALID_PARAMS) from None
        except ExplainedError as error:
            raise RpcError(str(error), REQUEST_FAILED) from None
        return result and result.wire()

    async def _open_chat(self) -> "Chat":
        """The agent is loaded on first use, off the event loop, so an editor that only browses never waits for it."""
        await self._configured.wait()
        if self._chat is None:
            module = await asyncio.to_thread(importlib.import_module, "lsp_agent.lsp.chat")
            self._chat = module.Chat(self._editor, self._project, self._preferences.settings)
        return self._chat
