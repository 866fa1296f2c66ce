"""Ask one server for its diagnostics, and accept only an answer for the text as it is now."""

import asyncio
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from lsp_agent.language.diagnostics import WARNING, Diagnostic, Snapshot, read_diagnostic, severity_of
from lsp_agent.language.server import LanguageServer
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import Json, RpcError

_FILES_AT_ONCE = 50


class Puller:
    def __init__(self, server: LanguageServer) -> None:
        self.server = server
        self._result_ids: dict[str, str] = {}
        self._project: dict[Path, list[Diagnostic]] = {}
        self._one_at_a_time = asyncio.Lock()

    async def covers_project(self) -> bool:
        """Whether the server reports on files that nobody named. Raises RpcError if it cannot be asked at all."""
        await self.server.ready()
        provider = self.server.capabilities.get("diagnosticProvider")
        if not isinstance(provider, dict):
            raise RpcError(f"{self.server.spec.name} does not answer requests for diagnostics")
        return bool(provider.get("workspaceDiagnostics"))

    async def items(self, path: Path) -> list[Json]:
        """The diagnostics of an open file, as the server sent them."""
        params = {"textDocument": {"uri": path.as_uri()}}
        report = await self._fresh("textDocument/diagnostic", params)
        return list(report["items"])

    async def files(self, paths: Collection[Path]) -> Snapshot:
        await self.covers_project()

        async def one(path: Path) -> list[Diagnostic]:
            return self._read(path, await self.items(path))

        workspace = self.server.workspace
        remaining = (p for p in paths if self.server.spec.serves(p) and (p in workspace.buffers or p.is_file()))
        snapshot: dict[Path, list[Diagnostic]] = {}
        while batch := list(islice(remaining, _FILES_AT_ONCE)):
            with self.server.holding(batch):
                snapshot |= zip(batch, await asyncio.gather(*map(one, batch)), strict=True)
        return snapshot

    async def project(self) -> Snapshot:
        async with self._one_at_a_time:
            # A server holds this request open until it has news. Claiming a result for a file that does not
            # exist gives it news, so that "nothing changed" is an answer too and not a timeout.
            absent = (self.server.workspace.root / f".lsp-agent-absent{self.server.spec.extensions[0]}").as_uri()
            known = [{"uri": uri, "value": value} for uri, value in (self._result_ids | {absent: "0"}).items()]
            answer = await self._fresh("workspace/diagnostic", {"previousResultIds": known})
            for report in answer["items"]:
                if report["kind"] != "full" or (path := path_of(report["uri"])) is None:
                    continue
                self._result_ids.pop(report["uri"], None)
                self._project.pop(path, None)
                if report.get("resultId"):
                    self._result_ids[report["uri"]] = report["resultId"]
                if diagnostics := self._read(path, report["items"]):
                    self._project[path] = diagnostics
            return dict(self._project)

    async def _fresh(self, method: str, params: Json) -> Json:
        while True:
            revision = self.server.revision
            answer = await self.server.call(method, params)
            if self.server.revision == revision:
                return answer

    def _read(self, path: Path, items: list[Json]) -> list[Diagnostic]:
        server = self.server
        items = [item for item in items if severity_of(item) <= WARNING]
        document = server.workspace.read_or_empty(path) if items else None
        return [read_diagnostic(item, path, document, server.spec.name, server.encoding) for item in items if document]
