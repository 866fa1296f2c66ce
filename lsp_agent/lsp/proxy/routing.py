"""Pass the editor's requests to the real language servers.

A running server gets a request before its handler returns, so no later change of text can overtake it.
"""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import msgspec

from lsp_agent.language.pool import ServerPool
from lsp_agent.language.server import LanguageServer
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.proxy.features import FEATURES, FILE_NOTIFICATIONS, FOLLOW_UPS, Feature
from lsp_agent.lsp.proxy.merging import completion_list, joined, marked, unmarked
from lsp_agent.lsp.proxy.translation import Translation, owner_of
from lsp_agent.protocol.commands import RUN
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import INVALID_PARAMS, METHOD_NOT_FOUND, Json, RpcError, dig, parse
from lsp_agent.text.document import Position

# Once the language's main server has answered, the others get this long to add to it.
_STRAGGLER_SECONDS = 2
_NOTHING = (msgspec.Raw(b"null"), msgspec.Raw(b"[]"))

Answer = Awaitable[Json]


class Proxy:
    def __init__(self, editor: EditorLink, pool: ServerPool) -> None:
        self._editor, self._pool = editor, pool
        self._completer: Json = None
        """The owner of the last completions. Marking thousands of items with it would cost more than all the rest."""

    def request(self, method: str, params: Json) -> Answer | None:
        if method in FOLLOW_UPS:
            return self._follow_up(method, params)
        subject = self._subject(params, required=method.startswith("textDocument/") and method in FEATURES)
        servers = self._pool.serving(subject) if subject else self._pool.servers
        # A server that cannot start has been reported once. Each request need not fail for it again.
        servers = [server for server in servers if not server.launch.obstacle]
        if method not in FEATURES:
            return _once_started(servers, lambda: self._unknown(servers, method, params, subject))
        return _once_started(servers, lambda: self._feature(servers, method, params, subject))

    def notification(self, method: str, params: Json) -> None:
        subject = self._subject(params, required=False)
        for server in self._pool.servers:
            if (not subject or server.owns(subject)) and (
                method not in FILE_NOTIFICATIONS or server.can(FILE_NOTIFICATIONS[method])
            ):
                server.notify(method, self._outgoing(server, params, subject))

    def execute(self, params: Json) -> Answer:
        """A server's command, as we handed it out or by its own name."""
        if params["command"] == RUN:
            owner, command = params["arguments"]
            server = self._owner(owner)
        else:
            command = params
            found = [server for server in self._pool.servers if params["command"] in server.commands]
            if not found:
                raise RpcError(f"There is no command {params['command']}.", INVALID_PARAMS)
            server = max(found, key=lambda server: server.used_at)
        return _once_started([server], lambda: self._send(server, "workspace/executeCommand", command))

    def _feature(self, servers: Sequence[LanguageServer], method: str, params: Json, subject: Path | None) -> Answer:
        feature = FEATURES[method]
        able = [server for server in servers if server.running and _wants(server, feature, params)]
        if not able:
            return _ready(self._without_server(servers, method, params, subject))
        able = able[:1] if feature.merge == "one" else able
        alone = len(able) == 1
        # Results in parts, and progress from several, would each need merging of their own.
        params = {k: v for k, v in params.items() if k != "partialResultToken" and (alone or k != "workDoneToken")}
        sent = [self._send(server, method, self._outgoing(server, params, subject)) for server in able]

        def incoming(number: int) -> Json:
            return self._incoming(able[number], method, sent[number].result(), subject, alone)

        return _owning(sent, _gather(sent, incoming, everything=feature.merge == "all"))

    def _without_server(
        self, servers: Sequence[LanguageServer], method: str, params: Json, subject: Path | None
    ) -> Json:
        """To an editor, no answer to `prepareRename` means that the name cannot be changed."""
        if method != "textDocument/prepareRename" or not subject or not any(s.can("renameProvider") for s in servers):
            return FEATURES[method].nothing
        document, encoding = self._editor.workspace.read_or_empty(subject), self._editor.encoding
        line, column = document.from_lsp(params["position"], encoding)
        word = next((w for w in re.finditer(r"[\w$]+", document.line(line)) if w.start() <= column <= w.end()), None)
        return word and document.lsp_range(Position(line, word.start()), Position(line, word.end()), encoding)

    def _incoming(
        self, server: LanguageServer, method: str, raw: msgspec.Raw, subject: Path | None, alone: bool
    ) -> Json:
        translation = Translation(self._editor, server, subject, to_editor=True)
        if "semanticTokens" in method:
            return translation.tokens(parse(raw))
        if method == "textDocument/completion":
            self._completer = owner_of(server, subject)
            return translation.completions(raw) if alone else completion_list(translation(parse(raw)), self._completer)
        feature = FEATURES[method]
        if feature.returns:
            owner = owner_of(server, subject)
            return [marked(item, owner) for item in translation(parse(raw))]
        return translation.raw(raw) if alone or feature.merge != "all" else translation(parse(raw))

    def _outgoing(self, server: LanguageServer, params: Json, subject: Path | None) -> Json:
        if subject and (diagnostics := dig(params, "context.diagnostics")):
            # A server reads `data` as its own, so it is not shown what another of ours reported.
            others = {source for other in self._pool.servers if other is not server for source in other.reports.sources}
            own = [item for item in diagnostics if item.get("source") not in others - server.reports.sources]
            params = params | {"context": params["context"] | {"diagnostics": own}}
        return Translation(self._editor, server, subject, to_editor=False)(params)

    def _follow_up(self, method: str, params: Json) -> Answer | None:
        resolving = method.endswith("/resolve")
        item, owner = unmarked(params if resolving else params["item"])
        owner = owner or (self._completer if method == "completionItem/resolve" else None)
        if owner is None:
            return _ready(params if resolving else None)
        server = self._owner(owner)
        subject = path_of(item.get("uri") or owner["uri"] or "")

        async def answer(sent: "asyncio.Future[msgspec.Raw]") -> Json:
            result = Translation(self._editor, server, subject, to_editor=True)(parse(await sent))
            if resolving:
                return marked(result, owner) if result else params
            ends = ("from", "to")
            return result and [
                each | {end: marked(each[end], owner) for end in ends if end in each}
                if "fromRanges" in each
                else marked(each, owner)
                for each in result
            ]

        def ask() -> Answer:
            if not server.can(FOLLOW_UPS[method]):
                return _ready(params if resolving else None)
            sent = self._send(server, method, self._outgoing(server, item if resolving else {"item": item}, subject))
            return _owning([sent], answer(sent))

        return _once_started([server], ask)

    def _unknown(self, servers: Sequence[LanguageServer], method: str, params: Json, subject: Path | None) -> Answer:
        """A method that we do not know may have effects, so it goes to one server at a time, until one knows it."""
        running = [server for server in servers if server.running]
        if not running:
            raise RpcError(f"Method not found: {method}", METHOD_NOT_FOUND)
        sent = self._send(running[0], method, self._outgoing(running[0], params, subject))

        async def answer() -> Json:
            try:
                return Translation(self._editor, running[0], subject, to_editor=True).raw(await sent)
            except RpcError as error:
                if error.code != METHOD_NOT_FOUND:
                    raise
            return await self._unknown(running[1:], method, params, subject)

        return _owning([sent], answer())

    def _send(self, server: LanguageServer, method: str, params: Json) -> "asyncio.Future[msgspec.Raw]":
        if server.failure:
            raise RpcError(server.failure)
        return server.request(method, params)

    def _owner(self, owner: Json) -> LanguageServer:
        root, sample = path_of(owner["root"]), path_of(owner["uri"] or "")
        running = (server for server in self._pool.servers if server.launch.key == (owner["server"], root))
        server = (root and sample and self._pool.find((owner["server"], root), sample)) or next(running, None)
        if not server:
            raise RpcError(f"{owner['server']}, which offered this, is no longer running.")
        return server

    def _subject(self, params: Json, *, required: bool) -> Path | None:
        uri = params["textDocument"]["uri"] if required else dig(params, "textDocument.uri") or dig(params, "uri")
        if not isinstance(uri, str):
            return None
        buffer = self._editor.workspace.by_uri.get(uri)
        # What is not a file has no server, which is not the same as concerning them all.
        return buffer.path if buffer else path_of(uri) or Path(uri.partition(":")[0])


def _wants(server: LanguageServer, feature: Feature, params: Json) -> bool:
    if not server.can(feature.capability):
        return False
    if "files" in params:
        paths = [path_of(file.get("oldUri") or file["uri"]) for file in params["files"]]
        return any(
            path and (server.owns(path) or (not path.suffix and path.is_relative_to(server.launch.root)))
            for path in paths
        )
    character = params.get("ch") or (
        dig(params, "context.triggerKind") == 2 and dig(params, "context.triggerCharacter")
    )
    if not feature.triggers or not character or dig(params, "context.isRetrigger"):
        return True
    return any(
        character in (dig(server.capabilities, f"{feature.capability}.{field}") or ()) for field in feature.triggers
    )


def _once_started(servers: Sequence[LanguageServer], ask: Callable[[], Answer]) -> Answer:
    async def later() -> Json:
        starting = [asyncio.ensure_future(server.settled()) for server in servers]
        try:
            await starting[0]
            await asyncio.wait(starting, timeout=_STRAGGLER_SECONDS)
        finally:
            for task in starting:
                task.cancel()
        return await ask()

    waiting = [
        server
        for server in servers
        if server.state == "starting" and (server is servers[0] or server.age < _STRAGGLER_SECONDS)
    ]
    return later() if waiting else ask()


async def _gather(
    sent: list["asyncio.Future[msgspec.Raw]"], incoming: Callable[[int], Json], *, everything: bool
) -> Json:
    """In the order of the server table. A failure counts only if no server has anything to say."""
    answers: list[Json] = []
    for number, request in enumerate(sent):
        if number == 0:
            with contextlib.suppress(RpcError):
                await request
        elif not request.done():
            await asyncio.wait([request], timeout=_STRAGGLER_SECONDS)
        if request.done() and not request.exception() and request.result() not in _NOTHING:
            answers.append(incoming(number))
            if not everything:
                break
    return joined(answers) if answers else sent[0].result()


def _owning(sent: Sequence["asyncio.Future[msgspec.Raw]"], answer: Answer) -> Answer:
    """Withdraws what is still unanswered when the answer ends, even if that is cancelled before it begins."""

    def withdraw(_: object) -> None:
        for request in sent:
            if not request.cancel() and not request.cancelled():
                request.exception()

    task = asyncio.ensure_future(answer)
    task.add_done_callback(withdraw)
    return task


async def _ready(result: Json) -> Json:
    return result
