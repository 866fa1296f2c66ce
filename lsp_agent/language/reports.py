"""One server's diagnostics for the text as it is now, however that server gives them.

Silence is never taken for "no errors", and no wait is a fixed sleep. A server is asked by a pull if it takes
one, through its tsserver if it has one, and otherwise sent a new version and awaited until it reports on that.
"""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from lsp_agent.language.diagnostics import WARNING, Diagnostic, Found, read_diagnostic, severity_of
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import Json, RpcError, dig, parse
from lsp_agent.text.document import Document
from lsp_agent.text.phrases import one_line

if TYPE_CHECKING:
    from lsp_agent.language.server import LanguageServer

_FILES_AT_ONCE = 25
_TSSERVER = "typescript.tsserverRequest"
_TSSERVER_SEVERITIES = {"error": 1, "warning": 2}


class _ProjectReport(msgspec.Struct):
    items: list[msgspec.Raw]


_REPORTS = msgspec.json.Decoder(_ProjectReport)


class Push(NamedTuple):
    version: int | None
    items: list[Json]


class Reports:
    def __init__(self, server: "LanguageServer") -> None:
        self._server, self._mirror = server, server.mirror
        self.pushes: dict[Path, Push] = {}
        self.push_listeners: list[Callable[[Path], None]] = []
        self.sources: set[str] = set()
        """What the server calls itself in its diagnostics."""
        self._versioned = False
        self._news = asyncio.Event()
        self._quiet = not server.spec.announces_quiet
        self._status: Json = {}
        self._builds: set[str] = set()
        self._builds_begun = 0
        self._cache: dict[Path, list[Json]] = {}
        self._cached_at = 0
        self._result_ids: dict[str, str] = {}
        self._project: Found = {}
        self._project_at = -1
        self._one_at_a_time = asyncio.Lock()

    @property
    def pulls(self) -> bool:
        return self._server.can("diagnosticProvider")

    @property
    def covers_project(self) -> bool:
        return self._server.can("diagnosticProvider.workspaceDiagnostics")

    @property
    def crosses_files(self) -> bool:
        """Whether a change in one file can give errors in another."""
        return not self.pulls or self._server.can("diagnosticProvider.interFileDependencies")

    async def loaded(self) -> None:
        await self._server.ready()
        await self._until(lambda: self._quiet)

    async def items(self, path: Path) -> list[Json]:
        """The diagnostics of an open file, as the server sent them."""
        await self.loaded()
        while path not in (cache := self._current_cache()):
            revision = self._mirror.revision
            items = await self._ask(path)
            self.sources.update(item.get("source") or "" for item in items)
            if self._mirror.revision == revision:
                self._current_cache()[path] = items
        return cache[path]

    async def files(self, paths: Collection[Path]) -> Found:
        """A file that is gone, or that is not this server's, has none."""
        await self.loaded()
        self._refuse_if_ill()
        server, found = self._server, dict[Path, list[Diagnostic]]((path, []) for path in paths)

        async def one(path: Path) -> None:
            found[path] = self._read(path, await self.items(path))

        remaining = (
            path for path in paths if server.owns(path) and (path in server.workspace.buffers or path.is_file())
        )
        while batch := list(islice(remaining, _FILES_AT_ONCE)):
            cached = self._current_cache()
            found |= {path: self._read(path, cached[path]) for path in batch if path in cached}
            unknown = [path for path in batch if path not in cached]
            with self._mirror.holding(unknown):
                await _all(list(map(one, unknown)))
        return found

    async def project(self) -> Found:
        """Every file of this server's that has any. Only for a server that covers the project."""
        # A server holds this request open until it has news. Claiming a result for a file that does not exist
        # gives it news, so that "nothing changed" is an answer too and not a timeout.
        absent = (self._server.launch.root / f".lsp-agent-absent{self._server.spec.extensions[0]}").as_uri()
        async with self._one_at_a_time:
            while self._project_at != (revision := self._mirror.revision):
                known = [{"uri": uri, "value": value} for uri, value in (self._result_ids | {absent: "0"}).items()]
                answer = await self._server.call("workspace/diagnostic", {"previousResultIds": known}, _REPORTS.decode)
                if self._mirror.revision == revision:
                    await self._take_project(answer.items)
                    self._project_at = revision
            return dict(self._project)

    @property
    def has_checked_project(self) -> bool:
        return self._project_at >= 0

    @property
    def is_checking_project(self) -> bool:
        return self.covers_project and self._one_at_a_time.locked()

    async def build(self) -> Found:
        """What the project's compiler says of the files on disk."""
        await self.loaded()
        async with self._one_at_a_time:
            if self._project_at != (revision := self._mirror.revision):
                await self._server.link.round_trip()
                await self._until(lambda: not self._builds)
                begun = self._builds_begun
                self._server.notify("rust-analyzer/runFlycheck", {"textDocument": None})
                await self._until(lambda: self._builds_begun > begun and not self._builds)
                await self._server.link.round_trip()  # The last results follow the end of the progress.
                self._refuse_if_ill("cargo check failed")
                self._project = {path: self._read(path, push.items, "cargo") for path, push in self.pushes.items()}
                self._project_at = revision
            return dict(self._project)

    def pushed(self, params: Json) -> None:
        if path := path_of(params["uri"]):
            version, known = params.get("version"), self._mirror.documents.get(path)
            self._versioned |= version is not None
            self.sources.update(item.get("source") or "" for item in params["diagnostics"])
            # Neither an answer for older text, nor the clearing that follows a close, says anything about this text.
            cleared = version is None and self._versioned and not params["diagnostics"] and self._server.spec.headers
            if known is None or not (cleared or (version is not None and version < known.version)):
                # From a server that never gives versions, the best guess is that it means the latest.
                version = known.version if known and not self._versioned else version
                self.pushes[path] = Push(version, params["diagnostics"])
                self.wake()
                for listener in self.push_listeners:
                    listener(path)

    def overhear(self, method: str, params: Json) -> None:
        if method == "experimental/serverStatus":
            self._status = params
            was_quiet, self._quiet = self._quiet, bool(params["quiescent"])
            if was_quiet != self._quiet:
                self._mirror.touch()
        elif method == "$/progress" and "flycheck" in str(params["token"]):
            if (kind := dig(params, "value.kind")) == "begin":
                self._builds.add(params["token"])
                self._builds_begun += 1
            elif kind == "end":
                self._builds.discard(params["token"])
        else:
            return
        self.wake()

    def refresh(self) -> None:
        """The server says that its answers have changed. An answer that is on its way was made after that."""
        self._cache = {}
        self.wake()
        self._mirror.announce()

    def wake(self) -> None:
        self._news.set()

    def _refuse_if_ill(self, symptom: str | None = None) -> None:
        """A server that could not load the project answers as if it had no errors."""
        message = one_line(self._status.get("message") or "")
        if self._status.get("health") == "error" or (symptom and symptom in message):
            raise RpcError(f"{self._server.spec.name}: {message[max(message.find(symptom or ''), 0) :][:400]}")

    async def _until(self, condition: Callable[[], object]) -> None:
        while not condition():
            if self._server.failure:
                raise RpcError(self._server.failure)
            self._news.clear()
            await self._news.wait()

    def _current_cache(self) -> dict[Path, list[Json]]:
        if self._cached_at != self._mirror.revision:
            self._cache, self._cached_at = {}, self._mirror.revision
        return self._cache

    async def _ask(self, path: Path) -> list[Json]:
        if _TSSERVER in self._server.commands:
            return await self._ask_tsserver(path)
        # A server may register for pulls only after the handshake, and then never push.
        if not self.pulls and (items := await self._await_push(path)) is not None:
            return items
        report = await self._server.call("textDocument/diagnostic", {"textDocument": {"uri": path.as_uri()}})
        return list(report["items"] or ())

    async def _await_push(self, path: Path) -> list[Json] | None:
        """None if the server has turned out to take pulls."""
        mirror, revision = self._mirror, self._mirror.revision
        if path not in mirror.documents:
            return []
        mirror.resend(path)
        version = mirror.documents[path].version

        def answered() -> bool:
            push = self.pushes.get(path)
            return push is not None and push.version is not None and push.version >= version

        await self._until(
            lambda: answered() or self.pulls or mirror.revision != revision or path not in mirror.documents
        )
        return None if self.pulls else self.pushes.get(path, Push(None, [])).items

    async def _ask_tsserver(self, path: Path) -> list[Json]:
        """Its pushes have no version, and there is none at all for a file that stays clean."""
        items = []
        for command in ("syntacticDiagnosticsSync", "semanticDiagnosticsSync"):
            params = {"command": _TSSERVER, "arguments": [command, {"file": path.as_uri()}]}
            for item in (await self._server.call("workspace/executeCommand", params))["body"]:
                span = {
                    side: {"line": item[side]["line"] - 1, "character": item[side]["offset"] - 1}
                    for side in ("start", "end")
                }
                severity = _TSSERVER_SEVERITIES.get(item["category"], 4)
                items.append(
                    {
                        "range": span,
                        "message": item["text"],
                        "code": item["code"],
                        "severity": severity,
                        "source": "typescript",
                    }
                )
        return items

    async def _take_project(self, reports: list[msgspec.Raw]) -> None:
        for report in map(parse, reports):
            if report.get("items"):
                await asyncio.sleep(0)  # A large project has megabytes of these, and the editor must not wait.
            if report["kind"] != "full" or (path := path_of(report["uri"])) is None:
                continue
            self._result_ids.pop(report["uri"], None)
            self._project.pop(path, None)
            if report.get("resultId"):
                self._result_ids[report["uri"]] = report["resultId"]
            # A folder inside this root may be another server's, with packages that this one cannot see.
            if (diagnostics := self._read(path, report["items"])) and self._server.owns(path):
                self._project[path] = diagnostics

    def _read(self, path: Path, items: list[Json], source: str | None = None) -> list[Diagnostic]:
        server = self._server
        items = [item for item in items if severity_of(item) <= WARNING]
        document = server.workspace.read_or_empty(path) if items else Document()
        return [read_diagnostic(item, path, document, source or server.spec.name, server.encoding) for item in items]


async def _all(work: list[Coroutine[Json, Json, None]]) -> None:
    """Unlike `gather`, this leaves nothing running when one part fails."""
    try:
        async with asyncio.TaskGroup() as tasks:
            for part in work:
                tasks.create_task(part)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
