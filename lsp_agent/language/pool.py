"""The running servers of one workspace: started when needed, restarted after a failure, stopped when idle."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.config.settings import Settings
from lsp_agent.language.client import Client
from lsp_agent.language.placement import Key, Launch, Placement
from lsp_agent.language.server import LanguageServer, Surroundings
from lsp_agent.language.spec import ServerSpec
from lsp_agent.language.table import configured_servers
from lsp_agent.system.processes import Processes
from lsp_agent.workspace.files import DiskEvent, Listener, Step, Workspace

if TYPE_CHECKING:
    from lsp_agent.language.private import PrivateServers

_LONGEST_BACKOFF_SECONDS = 60
_HEALTHY_SECONDS = 120
_UPKEEP_SECONDS = 2
_SAMPLED_FILES = 200
# A language with a smaller share of the project's files gets no server until one of them is touched.
_MAIN_LANGUAGE_SHARE = 0.1


class ServerPool(Listener):
    def __init__(self, workspace: Workspace, processes: Processes, client: Client) -> None:
        self.workspace, self.processes, self.client = workspace, processes, client
        self.settings = Settings()
        self._surroundings = Surroundings(workspace, processes, client, 0, self._owns, self._changed)
        self._environment: Mapping[str, str] = {}
        self.placement = Placement((), [workspace.root, *client.folders], {})
        self._servers: dict[Key, LanguageServer] = {}
        self._samples: dict[Key, Path] = {}
        """For each server, a file that it was started for."""
        self._failures: Counter[Key] = Counter()
        self._closing: set[asyncio.Task[None]] = set()
        self._upkeep: asyncio.Handle | None = None
        self.listeners: list[Callable[[LanguageServer], None]] = []
        """Called when a server fails, or its diagnostics may have changed."""
        workspace.listeners.append(self)

    @property
    def servers(self) -> list[LanguageServer]:
        return list(self._servers.values())

    @cached_property
    def private(self) -> "PrivateServers":
        """For checks. Fixes have their own, so that a save never waits behind a pass over the project."""
        from lsp_agent.language.private import PrivateServers

        return PrivateServers(self.workspace, self.processes, self.client)

    async def configure(self, settings: Settings) -> None:
        """Servers that the change does not concern keep running."""
        specs = configured_servers(settings.servers)
        self._environment = await self.processes.environment()
        self.settings, self._surroundings.hang_seconds = settings, settings.server_hang_timeout
        self._place_again(specs)

    def serving(self, path: Path) -> list[LanguageServer]:
        return [self.server(launch, path) for launch in self.placement.launches(path)]

    def configured_by(self, path: Path) -> dict[Key, Path]:
        """The servers whose errors a change to this file can alter, each with a file that it would serve."""
        suffixes = {spec.extensions[0] for spec in self.placement.specs if path.name in spec.project_files}
        beside = [path.with_name(f"beside{suffix}") for suffix in suffixes]
        found = {launch.key: path for launch in self.placement.launches(path)}
        for sample in beside:
            launches = self.placement.launches(sample)
            found |= {
                each.key: sample
                for each in launches
                if path.name in each.spec.project_files and each.key in self._servers
            }
        return found

    def main_servers(self, files: Collection[str]) -> dict[Key, Path]:
        """The installed servers of the project's main languages and of the open files, each with one of its files."""
        suffixes = tuple({suffix for spec in self.placement.specs for suffix in spec.extensions})
        served = [file for file in files if file.endswith(suffixes)]
        sample = [Path(file) for file in served[:: len(served) // _SAMPLED_FILES + 1]]
        places = [(each.key, path) for path in sample for each in self.placement.launches(path) if not each.obstacle]
        shares = Counter(key for key, _ in places).most_common(self.settings.max_servers // 2)
        main = {key for key, number in shares if number >= _MAIN_LANGUAGE_SHARE * len(sample)}
        running = {key: self._samples[key] for key, server in self._servers.items() if not server.failure}
        return {key: path for key, path in places if key in main} | running

    def find(self, key: Key, sample: Path) -> LanguageServer | None:
        """None if the file now belongs to another server."""
        return next((self.server(each, sample) for each in self.placement.launches(sample) if each.key == key), None)

    def server(self, launch: Launch, sample: Path) -> LanguageServer:
        key, now = launch.key, time.monotonic()
        server = self._servers.get(key)
        if server and server.failure and not launch.obstacle:
            backoff = min(2 ** self._failures[key] - 1, _LONGEST_BACKOFF_SECONDS)
            if now >= server.started_at + backoff:
                self._failures[key] = 0 if now > server.started_at + _HEALTHY_SECONDS else self._failures[key] + 1
                self._retire(server)
        if key not in self._servers:
            alive = [other for other in self.servers if not other.failure]
            if not launch.obstacle and len(alive) >= self.settings.max_servers:
                self._retire(min(alive, key=lambda other: other.used_at))
            self._samples[key], self._servers[key] = sample, LanguageServer(launch, self._surroundings)
            self._upkeep = self._upkeep or asyncio.get_running_loop().call_soon(self._keep_up)
        return self._servers[key]

    def reconsider(self) -> None:
        """Replace the servers whose environment, root or trust has changed."""
        if self.placement.outdated:
            self._place_again(self.placement.specs)

    def buffer_changed(self, path: Path, steps: Sequence[Step]) -> None:
        for server in self.servers:
            server.mirror.buffer_changed(path, steps)

    def buffer_saved(self, path: Path) -> None:
        for server in self.servers:
            server.mirror.saved(path)

    def disk_changed(self, events: Mapping[Path, DiskEvent]) -> None:
        for server in self.servers:
            server.mirror.disk_changed(events)
        if any(path.name in spec.project_files for path in events for spec in self.placement.specs):
            self._place_again(self.placement.specs)

    async def close(self) -> None:
        self.listeners.clear()
        if self._upkeep:
            self._upkeep.cancel()
        for server in self.servers:
            self._retire(server)
        if "private" in vars(self):
            await self.private.close()
        await asyncio.gather(*self._closing)

    def _place_again(self, specs: Sequence[ServerSpec]) -> None:
        self.placement = Placement(specs, self.placement.folders, self._environment)
        outdated = [
            s for key, s in self._servers.items() if s.launch not in self.placement.launches(self._samples[key])
        ]
        for server in outdated:
            self._retire(server)
        for path in [path for server in outdated for path in self.workspace.buffers if server.spec.serves(path)]:
            self.serving(path)

    def _keep_up(self) -> None:
        idle = self.settings.server_idle_timeout
        self._upkeep = asyncio.get_running_loop().call_later(min(_UPKEEP_SECONDS, idle), self._keep_up)
        self.reconsider()
        for server in self.servers:
            in_use = next(filter(server.owns, self.workspace.buffers), None)
            if in_use and server.failure:
                self.server(server.launch, in_use)
            elif not in_use and not server.mirror.documents and time.monotonic() > server.used_at + idle:
                self._retire(server)

    def _retire(self, server: LanguageServer) -> None:
        del self._servers[server.launch.key]
        task = asyncio.create_task(server.close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    def _owns(self, server: LanguageServer, path: Path) -> bool:
        return any(launch.key == server.launch.key for launch in self.placement.launches(path))

    def _changed(self, server: LanguageServer) -> None:
        for listener in self.listeners:
            listener(server)
