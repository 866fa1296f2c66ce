"""One running language server: the handshake, what it can do, and the requests that it makes of us."""

import asyncio
import logging
import os
import re
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

from lsp_agent import __version__
from lsp_agent.language.client import Client
from lsp_agent.language.link import Link
from lsp_agent.language.mirror import Mirror
from lsp_agent.language.placement import Launch
from lsp_agent.language.reports import Reports
from lsp_agent.language.spec import Options, merged
from lsp_agent.system.processes import Processes
from lsp_agent.system.wire import OVERTAKEN, Json, RpcError, dig, parse
from lsp_agent.text.document import ENCODINGS, Encoding
from lsp_agent.workspace.files import Workspace

if TYPE_CHECKING:
    from lsp_agent.system.rpc import Handler

logger = logging.getLogger(__name__)

# A server that drops a request for no change of ours is busy, and sends no word when that ends.
_BUSY_SECONDS = 0.05
_FORMATTING = ("documentFormattingProvider", "documentRangeFormattingProvider")
# Servers are told that these alone can be registered late.
_DIAGNOSTIC, _WATCHED_FILES = "textDocument/diagnostic", "workspace/didChangeWatchedFiles"


class Surroundings(Struct):
    """What all the servers of a pool share."""

    workspace: Workspace
    processes: Processes
    client: Client
    hang_seconds: float
    owns: Callable[["LanguageServer", Path], bool]
    changed: Callable[["LanguageServer"], None]
    """Called when a server fails, or its diagnostics may be different."""


class LanguageServer:
    def __init__(self, launch: Launch, surroundings: Surroundings) -> None:
        """Starts in the background."""
        self.launch, self.spec, self.workspace = launch, launch.spec, surroundings.workspace
        self._surroundings, self._client = surroundings, surroundings.client
        self.capabilities: dict[str, Json] = {}
        self.program: Path | None = None
        self.version = ""
        self.encoding: Encoding = "utf-16"
        self.running = False
        self.failure: str | None = None
        self.started_at = self.used_at = time.monotonic()
        self.mirror = Mirror(self, partial(surroundings.changed, self))
        self.reports = Reports(self)
        self.edit_taker: Callable[[Json], None] | None = None
        """While set, the edits that the server asks for go here and not to the editor."""
        self.link = Link(self.spec.name, surroundings.hang_seconds)
        self._settled = asyncio.Event()
        self._life = asyncio.create_task(self._live())

    @property
    def state(self) -> Literal["starting", "running", "failed"]:
        return "failed" if self.failure else "running" if self.running else "starting"

    @property
    def age(self) -> float:
        return time.monotonic() - self.started_at

    @property
    def commands(self) -> Sequence[str]:
        return dig(self.capabilities, "executeCommandProvider.commands") or ()

    def owns(self, path: Path) -> bool:
        return self._surroundings.owns(self, path)

    def can(self, capability: str) -> bool:
        """An empty table means yes."""
        return dig(self.capabilities, capability) not in (None, False)

    async def settled(self) -> None:
        """Until it is running or has failed."""
        await self._settled.wait()

    async def ready(self) -> None:
        await self.settled()
        if self.failure:
            raise RpcError(self.failure)

    def request(self, method: str, params: Json) -> "asyncio.Future[msgspec.Raw]":
        """Sends at once, in order with the text changes. Wait for `ready` first."""
        self.used_at = time.monotonic()
        return self.link.request(method, params)

    def notify(self, method: str, params: Json) -> None:
        if self.running:
            self.link.notify(method, params)

    async def call(self, method: str, params: Json, read: Callable[[msgspec.Raw], Json] = parse) -> Json:
        """For the agent: waits until the server has loaded the project, and asks again if it drops the request."""
        await self.reports.loaded()
        while True:
            revision = self.mirror.revision
            try:
                return read(await self.request(method, params))
            except RpcError as error:
                if error.code not in OVERTAKEN:
                    raise
                if self.mirror.revision == revision:
                    await asyncio.sleep(_BUSY_SECONDS)

    def push_settings(self) -> None:
        self.notify("workspace/didChangeConfiguration", {"settings": self._setting("", self._client.settings)})

    async def close(self) -> None:
        self._life.cancel()
        self._fail(f"{self.spec.name} was stopped", quietly=True)
        await asyncio.wait([self._life])
        await self.link.close()

    async def _live(self) -> None:
        failure = f"{self.spec.name} {self.launch.obstacle}"
        for program in () if self.launch.obstacle else self.launch.programs:
            try:
                await self._start(program)
            except Exception as error:  # Whatever a server answers, those who wait for it must hear.
                self.link.end(f"could not start: {error}")
            failure = await asyncio.shield(self.link.ended)
            if self.running:
                break
            self.link = Link(self.spec.name, self._surroundings.hang_seconds)
        self._fail(failure)

    async def _start(self, program: Path) -> None:
        root, command = self.launch.root, [str(program), *self.spec.command[1:]]
        variables = merged({"PATH": self.launch.search_path}, *(options.environment for options in self._layers()))
        await self.link.open(self._surroundings.processes, command, root, variables, self._route)
        section = (await self._configuration([{"section": self.spec.section}]))[0] if self.spec.section else None
        greeting = {
            "processId": os.getpid(),
            "clientInfo": {"name": "lsp-agent", "version": __version__},
            "rootUri": root.as_uri(),
            "workspaceFolders": self._folders(),
            "initializationOptions": merged(section, *(options.initialization for options in self._layers())),
            "capabilities": self._client.child_capabilities(self.spec),
        }
        introduction = parse(await self.link.request("initialize", greeting))
        withheld = () if self.launch.formats else _FORMATTING
        self.capabilities = {
            name: value for name, value in introduction["capabilities"].items() if name not in withheld
        }
        self.version = "".join(re.findall(r"\d+(?:\.\d+)+", _claimed_version(introduction))[:1])
        chosen = self.capabilities.get("positionEncoding")
        self.encoding = chosen if chosen in ENCODINGS else "utf-16"
        self.program, self.running = program, True
        self.notify("initialized", {})
        if self._client.settings or (self.spec.chosen and self.spec.options.settings):
            self.push_settings()
        for path in self.workspace.buffers:
            self.mirror.buffer_changed(path)
        self._settled.set()

    def _fail(self, failure: str, *, quietly: bool = False) -> None:
        if self.failure:
            return
        if not quietly:
            logger.warning("%s", failure)
        self.failure, self.running = failure, False
        self.mirror.documents.clear()
        self.link.end("was stopped")
        self._settled.set()
        self.reports.wake()
        self._surroundings.changed(self)

    def _layers(self) -> tuple[Options, Options, Options]:
        """Weakest first. Without trust, what the toolchain chose is a restriction too, as it names no project code."""
        found, given, restrictions = self.launch.toolchain.options, self.spec.options, self.launch.restrictions
        return (found, given, Options()) if restrictions is None else (given, found, restrictions)

    def _setting(self, section: str, editors: Json) -> Json:
        """The editor's settings outrank our defaults, but not the restrictions: a project may have supplied them."""
        first, second, last = (dig(options.settings, section) for options in self._layers())
        if self.launch.restrictions is None:
            return merged(first, second, editors)
        return merged(first, editors, second, last)

    async def _configuration(self, items: list[Json]) -> list[Json]:
        editors = await self._client.configuration(items)
        return [self._setting(item.get("section") or "", given) for item, given in zip(items, editors, strict=True)]

    def _folders(self) -> list[Json]:
        return [{"uri": self.launch.root.as_uri(), "name": self.launch.root.name}]

    def _route(self, method: str, is_request: bool) -> "Handler":
        own: dict[str, Handler] = {
            "workspace/configuration": lambda params: self._configuration(params["items"]),
            "workspace/workspaceFolders": lambda _: self._folders(),
            "workspace/diagnostic/refresh": lambda _: self.reports.refresh(),
            "textDocument/publishDiagnostics": self.reports.pushed,
            "client/registerCapability": partial(self._register, method, "registrations"),
            # The protocol's own spelling.
            "client/unregisterCapability": partial(self._register, method, "unregisterations"),
        }
        return own.get(method) or partial(self._relay, method, is_request)

    def _relay(self, method: str, is_request: bool, params: Json) -> Json:
        if method == "workspace/applyEdit" and self.edit_taker:
            self.edit_taker(params["edit"])
            return {"applied": True}
        self.reports.overhear(method, params)
        return self._client.relay(self, method, params, is_request)

    def _register(self, method: str, field: str, params: Json) -> Json:
        others = []
        for entry in params[field]:
            options = entry.get("registerOptions")
            if entry["method"] == _WATCHED_FILES:
                self.mirror.watch(entry["id"], dig(options, "watchers"))
            elif entry["method"] == _DIAGNOSTIC and field == "registrations":
                self.capabilities["diagnosticProvider"] = options or {}
                self.reports.refresh()
            elif entry["method"] not in (_DIAGNOSTIC, "workspace/didChangeConfiguration"):
                others.append(entry)
        return self._client.relay(self, method, {field: others}, True) if others else None


def _claimed_version(introduction: Json) -> str:
    """gopls gives its whole build record, in which the compiler's version comes first."""
    version = str(dig(introduction, "serverInfo.version") or "")
    return version.rpartition('"Version"')[2]
