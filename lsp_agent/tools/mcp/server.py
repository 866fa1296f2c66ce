"""One configured server: started when it is first needed, and again whenever it has gone."""

import asyncio
import contextlib
import importlib
from collections.abc import Awaitable, Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.extensions.mcp import Declared
from lsp_agent.system.processes import Processes
from lsp_agent.tools.mcp.catalogue import Catalogue, Catalogues
from lsp_agent.tools.mcp.failures import ForgottenError, LoginNeededError, ServerError
from lsp_agent.tools.mcp.launch import Launch, prepare

if TYPE_CHECKING:
    from lsp_agent.tools.mcp.connection import Connection

# Changes to a server's lists come in bursts.
_SETTLING_SECONDS = 0.5


class Server:
    def __init__(self, declared: Declared, root: Path, processes: Processes, catalogues: Catalogues) -> None:
        self.declared, self.name, self.entry = declared, declared.name, declared.entry
        self._root, self._processes, self._catalogues = root, processes, catalogues
        self.failure: ServerError | None = None
        """Why it last could not be started, or wants a login."""
        self.retired = False
        """Its entry has changed or gone, perhaps while a call to it waited for approval."""
        self._connection: Connection | None = None
        self._one_start = asyncio.Lock()
        self._changes = self._listed_at = 0
        self._refreshing: asyncio.Task[None] | None = None

    @cached_property
    def catalogue(self) -> Catalogue | None:
        """From the cache, until the server has run."""
        return self._catalogues.get(self.declared)

    @property
    def running(self) -> bool:
        return self._connection is not None and self._connection.alive

    @property
    def state(self) -> str:
        if self.entry.disabled:
            return "disabled"
        if self.failure:
            return str(self.failure)
        if self._connection and not self.running:
            return f"gone, and started again when it is next used. {self._connection.clue}".strip()
        return "running" if self.running else "starting" if self._one_start.locked() else "not started"

    async def ready(self) -> "Connection":
        """Running, with its catalogue up to date."""
        async with self._one_start:
            try:
                return await self._connect(await self._launch())
            except ServerError as error:
                self.failure = error
                raise self._named(error) from None

    async def ask(self, request: Callable[["Connection"], Awaitable[str]]) -> str:
        """A request is sent a second time only if the server is known not to have read it."""
        connection = await self.ready()
        with self._blamed(), contextlib.suppress(ForgottenError):
            return await request(connection)
        connection = await self.ready()
        with self._blamed():
            return await request(connection)

    async def log_in(self, show: Callable[[str], None]) -> None:
        """The server's refusal says where to log in, and for which scopes."""
        if not isinstance(self.failure, LoginNeededError):
            with contextlib.suppress(ServerError):
                await self.ready()
        challenge = self.failure.challenge if isinstance(self.failure, LoginNeededError) else None
        with self._blamed():
            launch = await self._launch()
            from lsp_agent.tools.mcp.login import log_in

            await log_in(launch, challenge, show)
        await self.stop()

    async def log_out(self) -> None:
        await self.stop()
        with self._blamed():
            launch = await self._launch()
            from lsp_agent.tools.mcp.login import log_out

            await log_out(launch)

    async def stop(self) -> None:
        """A start that is under way is seen through, or it would leave a server that nobody knows of."""
        if self._refreshing:
            self._refreshing.cancel()
        async with self._one_start:
            self.failure = None
            await self._disconnect()

    async def forget(self) -> None:
        """Stop it, and ask it for its tools at the next search."""
        await self.stop()
        self.catalogue = None

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except ServerError as error:
            if isinstance(error, LoginNeededError):
                self.failure = error
            raise self._named(error) from None

    def _named(self, error: ServerError) -> ServerError:
        return ServerError(f"MCP server {self.name}: {error}".strip())

    async def _launch(self) -> Launch:
        if self.retired:
            raise ServerError("Its entry has changed meanwhile. Nothing was sent.")
        launch = await prepare(self.declared, self._root, self._processes)
        # In a thread, so that the editor does not wait for it.
        await asyncio.to_thread(importlib.import_module, "lsp_agent.tools.mcp.connection")
        return launch

    async def _connect(self, launch: Launch) -> "Connection":
        from lsp_agent.tools.mcp.connection import connect

        seconds = self.entry.startup_timeout / 1000
        try:
            async with asyncio.timeout(seconds):
                if not (self._connection and self._connection.alive):
                    await self._disconnect()
                    self._connection = await connect(launch, self._lists_changed)
                    self._changes += 1
                connection = self._connection
                if self._listed_at != (changes := self._changes):
                    self.catalogue, self._listed_at = await connection.catalogue(), changes
                    self._catalogues.set(self.declared, self.catalogue)
        except TimeoutError:
            raise ServerError(f"It did not start within {seconds:g} s, its `startupTimeout`.") from None
        self.failure = None
        return connection

    async def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    def _lists_changed(self) -> None:
        self._changes += 1
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = asyncio.create_task(self._refresh())

    async def _refresh(self) -> None:
        await asyncio.sleep(_SETTLING_SECONDS)
        with contextlib.suppress(ServerError):
            if self.running:
                await self.ready()
