"""The running servers of one workspace: started when first needed, and again after a failure."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from lsp_agent.language.pull import Puller
from lsp_agent.language.server import Client, LanguageServer
from lsp_agent.language.table import ServerSpec
from lsp_agent.system.processes import Processes
from lsp_agent.workspace.files import DiskEvent, Step, Workspace

_LONGEST_BACKOFF_SECONDS = 60


class ServerPool:
    def __init__(self, workspace: Workspace, processes: Processes, client: Client) -> None:
        self.workspace = workspace
        self.specs: Sequence[ServerSpec] = ()
        self._processes, self._client = processes, client
        self._pullers: dict[str, Puller] = {}
        self._starts: Counter[str] = Counter()
        self._started_at: dict[str, float] = {}
        self.listeners: list[Callable[[LanguageServer], None]] = []
        """Called when a server's diagnostics may have changed."""
        workspace.listeners.append(self)

    @property
    def servers(self) -> list[LanguageServer]:
        return [puller.server for puller in self._pullers.values()]

    def serving(self, path: Path) -> list[ServerSpec]:
        return [spec for spec in self.specs if spec.serves(path)]

    def serving_any(self, files: Iterable[str]) -> list[ServerSpec]:
        suffixes = {os.path.splitext(file)[1] for file in files}
        return [spec for spec in self.specs if not suffixes.isdisjoint(spec.extensions)]

    def server(self, spec: ServerSpec) -> LanguageServer:
        return self.puller(spec).server

    def puller(self, spec: ServerSpec) -> Puller:
        name, now = spec.name, time.monotonic()
        puller = self._pullers.get(name)
        backoff = min(2 ** self._starts[name] - 2, _LONGEST_BACKOFF_SECONDS)
        if puller is None or (puller.server.failure and now >= self._started_at[name] + backoff):
            self._starts[name] += 1
            self._started_at[name] = now
            server = LanguageServer(spec, self.workspace, self._processes, self._client, self._changed)
            puller = self._pullers[name] = Puller(server)
        return puller

    async def configure(self, specs: Sequence[ServerSpec]) -> None:
        """Servers whose entry is unchanged keep running."""
        old = self.specs
        self.specs = [next((same for same in old if vars(same) == vars(spec)), spec) for spec in specs]
        retired = [server for server in self.servers if server.spec not in self.specs]
        for server in retired:
            del self._pullers[server.spec.name]
        await asyncio.gather(*(server.close() for server in retired))

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        for server in self.servers:
            server.sync(path, steps)

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        for server in self.servers:
            server.disk_changed(events)

    def _changed(self, server: LanguageServer) -> None:
        for listener in self.listeners:
            listener(server)

    async def close(self) -> None:
        self.listeners.clear()
        await asyncio.gather(*(server.close() for server in self.servers))
