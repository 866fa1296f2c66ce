"""What we offer an editor, and which handler takes each method."""

import asyncio
import contextlib
import importlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from lsp_agent import __version__, protocol
from lsp_agent.config.settings import SettingsError
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.offers import AUTOMATIC, asks_to_fix_all, between, offer, spot_of, standing_offers, wanted
from lsp_agent.lsp.preferences import SECTION, Preferences
from lsp_agent.lsp.proxy.features import FEATURES, FOLLOW_UPS, offered_capabilities
from lsp_agent.lsp.proxy.relay import Relay
from lsp_agent.lsp.proxy.routing import Proxy
from lsp_agent.lsp.publishing import Publisher
from lsp_agent.lsp.saving import Save, Saves
from lsp_agent.protocol import commands
from lsp_agent.runtime.project import Project
from lsp_agent.runtime.task_timer import run_tasks_when_due
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.rpc import Connection, Handler
from lsp_agent.system.wire import INVALID_PARAMS, Json, RpcError

if TYPE_CHECKING:
    from lsp_agent.lsp.agent_side import AgentSide
    from lsp_agent.lsp.guests import Guest
    from lsp_agent.lsp.listening import Listener

# The servers do not wait longer than this for the editor's settings. A turn does.
_SETTINGS_SECONDS = 2
# Our own code actions are not kept waiting for a server that is still starting, nor long for one that is busy.
_STARTING_SECONDS = 0.3
_BUSY_SECONDS = 2
# How long `source.fixAll` may hold up a save.
_SAVE_SECONDS = 2
# We watch the disk and keep the documents ourselves.
_NOT_PASSED_ON = ("workspace/didChangeWatchedFiles", "workspace/didChangeWorkspaceFolders")


class Server:
    """Made at `initialize`. It proxies at once, and loads the agent when that is first needed."""

    def __init__(self, connection: Connection, initialize: Json) -> None:
        editor = self._editor = EditorLink(connection, initialize)
        self._preferences = Preferences(editor, initialize.get("initializationOptions"))
        with contextlib.suppress(SettingsError):  # It is shown once the editor's own section is in.
            self._preferences.reload()
        self._relay = Relay(editor)
        self._project = Project(editor.workspace, self._relay)
        self._project.processes.adopt_login_path()
        self._project.pool.listeners += [self._relay.server_changed, lambda _: self._project.scan.follow()]
        self._proxy = Proxy(editor, self._project.pool)
        self._publisher = Publisher(editor, self._project.pool)
        self._configured = asyncio.Event()
        self._agent: AgentSide | None = None
        self._listener: Listener | None = None
        self._loading = asyncio.Lock()
        self._closed = False
        self._timer: asyncio.Task[None] | None = None
        self._after_saves: set[asyncio.Task[None]] = set()
        self._handlers: dict[str, Handler] = {
            "initialized": lambda _: self._configure(None),
            "workspace/didChangeConfiguration": lambda params: self._configure(params.get("settings") or {}),
            "textDocument/didOpen": editor.did_open,
            "textDocument/didChange": editor.did_change,
            "textDocument/willSave": Saves(editor, self._saved).will_save,
            "textDocument/didSave": editor.did_save,
            "textDocument/didClose": editor.did_close,
            "textDocument/codeAction": self._code_actions,
            "textDocument/completion": self._complete,
            "textDocument/inlineCompletion": self._complete_inline,
            "workspace/executeCommand": self._execute_command,
            "window/workDoneProgress/cancel": self._cancel_progress,
        }

    def introduction(self) -> Json:
        settings, editor = self._preferences.settings, self._editor
        capabilities: dict[str, Json] = {
            "positionEncoding": editor.encoding,
            "textDocumentSync": {"openClose": True, "change": 2, "willSave": True, "save": {"includeText": False}},
            "codeActionProvider": True,
            "executeCommandProvider": {"commands": commands.COMMANDS},
            "experimental": {"agent": protocol.VERSION},
        }
        if not editor.extended:
            capabilities["completionProvider"] = {"triggerCharacters": ["/", "@"]}
        if settings.inline_completion:
            capabilities["inlineCompletionProvider"] = True
        if settings.proxy:
            capabilities |= offered_capabilities()
        if editor.quirks.starts_one_per_root:
            capabilities.setdefault("workspace", {})["workspaceFolders"] = {"supported": True}
        return {"serverInfo": {"name": "lsp-agent", "version": __version__}, "capabilities": capabilities}

    def route(self, method: str, is_request: bool) -> Handler | None:
        if method in self._handlers:
            return self._handlers[method]
        if method.startswith("agent/"):
            return lambda params: self._with_agent(lambda agent: agent.request(method, params))
        if method.startswith("$/") or method in _NOT_PASSED_ON:
            return None
        if not is_request:
            return partial(self._proxy.notification, method) if self._relay.enabled else None
        if method in FEATURES or method in FOLLOW_UPS or self._preferences.settings.proxy:
            return lambda params: self._forward(partial(self._proxy.request, method, params))
        return None

    @property
    def is_set_to_listen(self) -> bool:
        return self._preferences.settings.listen

    async def listen(self, port: int | None) -> None:
        """Let terminals attach. If that fails, the editor is served all the same."""
        from lsp_agent.lsp.listening import Listener

        try:
            self._listener = Listener(self._editor.workspace.root, self._admit)
            await self._listener.open(port)
        except OSError as error:
            problem = error.strerror or error
            self._editor.show(
                "warning", f"lsp-agent: no terminal can attach: {problem}. `--listen 0` takes a free port."
            )

    async def close(self) -> None:
        self._closed = True
        if self._listener:
            self._listener.close()
        self._publisher.close()
        if self._timer:
            self._timer.cancel()
        async with self._loading:
            if self._agent:
                await self._agent.close()
        await self._project.close()

    def _admit(self, connection: Connection) -> Awaitable["Guest"]:
        return self._with_agent(lambda agent: agent.guests.admit(connection))

    def _configure(self, pushed: Json) -> Awaitable[None]:
        if isinstance(pushed, dict):
            self._relay.settings = {name: section for name, section in pushed.items() if name != SECTION}
            for server in self._project.pool.servers:
                server.push_settings()
        return self._apply_once_fetched(self._preferences.fetch(pushed))

    async def _apply_once_fetched(self, fetching: "asyncio.Task[None]") -> None:
        await asyncio.wait([fetching], timeout=_SETTINGS_SECONDS)
        if not fetching.done():
            await self._apply_settings()
        await fetching
        await self._apply_settings()
        if self._timer is None and not self._closed:
            self._timer = asyncio.create_task(run_tasks_when_due(self._project, partial(self._editor.show, "info")))
        if self._agent is None and self._project.has_interrupted_change():
            with contextlib.suppress(ExplainedError):
                await self._load_agent()

    async def _apply_settings(self) -> None:
        try:
            configuration = self._preferences.reload()
            for warning in configuration.warnings:
                self._preferences.warn_once(warning)
            await self._project.configure(configuration.settings)
        except SettingsError as error:
            self._preferences.warn_once(error)
        self._relay.enabled = self._preferences.settings.proxy and not self._closed
        self._publisher.enable(self._relay.enabled)
        self._configured.set()

    def _forward(self, send: Callable[[], Awaitable[Json] | None]) -> Awaitable[Json] | None:
        """Until the editor's settings are in, it is not known whether the proxy is on."""

        async def once_configured() -> Json:
            await self._configured.wait()
            answer = self._forward(send)
            return answer and await answer

        if not self._configured.is_set():
            return once_configured()
        return send() if self._relay.enabled else None

    def _code_actions(self, params: Json) -> Awaitable[Json] | None:
        editor, spot = self._editor, spot_of(self._editor, params)
        if spot and spot.path == editor.chat_file:
            return self._with_agent(lambda agent: agent.chat_offers(spot, params))
        theirs = self._forward(partial(self._proxy.request, "textDocument/codeAction", params))
        if asks_to_fix_all(params, self._preferences.settings):
            return self._fix_all(params, theirs)
        if spot is None:
            return theirs
        editor.attend(params["textDocument"]["uri"], spot.selection.lines.start)
        servers = [server for server in self._project.pool.servers if server.owns(spot.path)]
        first, last = self._agent.offers(spot) if self._agent else ([], [])
        if spot.invoked and any(server.launch.waits_for_trust for server in servers):
            last.append(offer("Trust this project...", commands.CHAT, "/trust"))
        on_line = self._publisher.problems(spot.path, spot.selection.lines)
        last = [*standing_offers(editor, self._preferences.settings, spot, params, on_line), *last]
        first, last = wanted(first, params), wanted(last, params)
        starting = not self._configured.is_set() or any(server.state == "starting" for server in servers)
        patience = _STARTING_SECONDS if starting else _BUSY_SECONDS
        return between(first, theirs, last, patience) if first or last else theirs

    async def _fix_all(self, params: Json, theirs: Awaitable[Json] | None) -> Json:
        buffer = self._editor.workspace.by_uri.get(params["textDocument"]["uri"])
        seconds = (
            _SAVE_SECONDS
            if params["context"].get("triggerKind") == AUTOMATIC
            else self._preferences.settings.check_timeout
        )
        ours = await self._with_agent(lambda agent: agent.fixing.fix_all(buffer, seconds)) if buffer else []
        return await between(ours, theirs, [], None)

    def _saved(self, save: Save) -> None:
        async def fix() -> None:
            with contextlib.suppress(ExplainedError):
                await self._preferences.fetched()
                if self._preferences.current().fix_on_save != "off":
                    (await self._load_agent()).fixing.saved(save)

        self._after_saves.add(task := asyncio.create_task(fix()))
        task.add_done_callback(self._after_saves.discard)

    def _complete(self, params: Json) -> Awaitable[Json] | None:
        if params["textDocument"]["uri"] in self._editor.chats.by_uri:
            return self._with_agent(lambda agent: agent.plain_chat.complete(params))
        return self._forward(partial(self._proxy.request, "textDocument/completion", params))

    def _complete_inline(self, params: Json) -> Awaitable[Json] | None:
        enabled = self._preferences.settings.inline_completion
        return self._with_agent(lambda agent: agent.inline.complete(params)) if enabled else None

    def _execute_command(self, params: Json) -> Awaitable[Json] | None:
        name, arguments = params["command"], params.get("arguments") or []
        if name not in commands.COMMANDS or name == commands.RUN:
            return self._forward(partial(self._proxy.execute, params))
        if not isinstance(arguments, list):
            raise RpcError("`arguments` must be a list.", INVALID_PARAMS)
        shown = self._editor.quirks.hides_command_errors
        return self._with_agent(lambda agent: agent.command(name, arguments), show_failure=shown)

    def _cancel_progress(self, params: Json) -> Awaitable[None] | None:
        self._relay.cancel_progress(params["token"])
        return self._agent.cancel_turn(params["token"]) if self._agent else None

    async def _load_agent(self) -> "AgentSide":
        """The import runs off the event loop, so that proxied requests go on meanwhile."""
        async with self._loading:
            await self._configured.wait()
            if self._agent is None and not self._closed:
                module = await asyncio.to_thread(importlib.import_module, "lsp_agent.lsp.agent_side")
                self._agent = agent = module.AgentSide(
                    self._editor, self._project, self._preferences, self._publisher, listening=bool(self._listener)
                )
                await agent.recover()
        if self._agent is None or self._closed:
            raise ExplainedError("The server is shutting down.")
        return self._agent

    async def _with_agent(self, work: Callable[["AgentSide"], Awaitable[Json]], *, show_failure: bool = False) -> Json:
        try:
            return await work(await self._load_agent())
        except ExplainedError as error:
            if show_failure:
                self._editor.show("error", str(error))
            raise
