"""Pass the editor's requests to the real language servers."""

import asyncio
from collections.abc import Awaitable
from pathlib import Path

from lsp_agent.language.pool import ServerPool
from lsp_agent.language.server import LanguageServer
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.translation import Translation
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import Json, RpcError, parse

PROXIED = {"textDocument/hover": "hoverProvider", "textDocument/definition": "definitionProvider"}


class Proxy:
    def __init__(self, editor: EditorLink, pool: ServerPool) -> None:
        self._editor, self._pool = editor, pool

    def forward(self, method: str, params: Json) -> Awaitable[Json] | None:
        """A running server gets the request before this returns, so no later change can overtake it."""
        uri = params["textDocument"]["uri"]
        buffer = self._editor.workspace.by_uri.get(uri)
        if (path := buffer.path if buffer else path_of(uri)) is None:
            return None
        servers = map(self._pool.server, self._pool.serving(path))
        return _first_answer([asyncio.ensure_future(self._ask(server, method, params, path)) for server in servers])

    def to_editor(self, server: LanguageServer, message: Json, path: Path) -> Json:
        editor = self._editor
        return Translation(editor.workspace, server.encoding, editor.encoding, editor.uri_of)(message, path)

    def _ask(self, server: LanguageServer, method: str, params: Json, path: Path) -> Awaitable[Json]:
        async def once_ready() -> Json:
            await server.ready()
            return await self._ask(server, method, params, path)

        if not server.running:
            return once_ready()
        sent = None
        if server.capabilities.get(PROXIED[method]):
            editor = self._editor
            outgoing = Translation(editor.workspace, editor.encoding, server.encoding, Path.as_uri)(params, path)
            sent = server.request(method, outgoing)

        async def answer() -> Json:
            return sent and self.to_editor(server, parse(await sent), path)

        return answer()


async def _first_answer(answers: list["asyncio.Future[Json]"]) -> Json:
    """The first that says anything, in the order of the server table. A failure counts only if none does."""
    failure: RpcError | None = None
    try:
        for answer in answers:
            try:
                if result := await answer:
                    return result
            except RpcError as error:
                failure = failure or error
    finally:
        for answer in answers:
            if not answer.cancel() and not answer.cancelled():
                answer.exception()
    if failure:
        raise failure
    return None
