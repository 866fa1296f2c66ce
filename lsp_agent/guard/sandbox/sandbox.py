"""Choose a backend, and confine commands with it. This is built before a run's first request, so it imports little."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from lsp_agent.guard.sandbox.grant import Bounds, Grant
from lsp_agent.system.processes import Processes


class Confined:
    def __init__(self, command: Sequence[str | Path], variables: dict[str, str]) -> None:
        self.command, self.variables = command, variables

    def redact(self, data: bytes) -> bytes:
        return data

    async def finish(self, code: int | None, output: str) -> str:
        return ""


class Sandbox:
    def __init__(self, root: Path, processes: Processes) -> None:
        self._root, self._processes = root, processes
        self._probe: asyncio.Task[str | None] | None = None
        self.name = "none"

    @cached_property
    def temp(self) -> Path:
        return Path(os.path.realpath(tempfile.gettempdir()), f"lsp-agent-{os.urandom(4).hex()}", "tmp")

    async def problem(self) -> str | None:
        self._probe = self._probe or asyncio.create_task(self._start())
        return await asyncio.shield(self._probe)

    async def _start(self) -> str | None:
        from lsp_agent.guard.sandbox.site import Site

        self.temp.parent.mkdir(mode=0o700)
        self.temp.mkdir()
        self._site = Site(str(self._root), str(self.temp), self._processes, await self._processes.environment())
        try:
            self._backend = _backend(self._site)
            await self._backend.proxy_socket()
        except OSError as error:
            return f"{error}. Install bubblewrap."
        self.name = self._backend.name
        return None

    async def confine(self, command: Sequence[str], grant: Grant, bounds: Bounds) -> Confined:
        from lsp_agent.guard.sandbox.layout import Layout
        from lsp_agent.guard.sandbox.secrets import home_secrets, secret_variables
        from lsp_agent.guard.sandbox.survey import Survey

        if problem := await self.problem():
            raise OSError(problem)
        found = Survey(str(self._root), bounds).take()
        layout = Layout(network=grant.network)
        layout.set("write", [self.temp, *bounds.writable, *([self._root] if grant.workspace else [])])
        held = [path for path in found.read_only if not (grant.git and path.endswith("/.git"))]
        layout.change("write", "read", [*held, *bounds.read_only, *grant.frozen])
        layout.set("none", [*found.hidden, *bounds.hidden, *home_secrets(self._site.environment)])
        layout.change("none", "read", [*bounds.readable, *grant.reads])
        layout.set("write", grant.writes)
        unset = [f"-u{name}" for name in secret_variables(self._site.environment)]
        wrapped = ["/usr/bin/env", *unset, *await self._backend.wrap(command, layout)]
        return Confined(wrapped, {"TMPDIR": str(self.temp), "LSP_AGENT_SANDBOX": self.name})

    async def close(self) -> None:
        if self._probe:
            if not await self._probe:
                await self._backend.close()
            shutil.rmtree(self.temp.parent, ignore_errors=True)


def _backend(site: Any) -> Any:
    if sys.platform == "linux":
        from lsp_agent.guard.sandbox.bubblewrap import Bubblewrap

        return Bubblewrap(site)
    raise OSError("This system has no sandbox")
