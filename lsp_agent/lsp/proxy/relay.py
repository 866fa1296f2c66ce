"""Pass what the child servers say and ask on to the editor."""

import asyncio
import contextlib
import itertools

import msgspec

from lsp_agent.language.client import Client
from lsp_agent.language.server import LanguageServer
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.proxy.translation import Translation
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import Json, RpcError, dig, parse

_CONFIGURATION_SECONDS = 5
# What the editor must have said that it can do. We tell servers that it can, since the agent needs some of these.
_NEEDS = {"workspace/applyEdit": "workspace.applyEdit", "window/workDoneProgress/create": "window.workDoneProgress"}


class Relay(Client):
    def __init__(self, editor: EditorLink) -> None:
        self._editor = editor
        self.encoding, self.capabilities, self.folders = editor.encoding, editor.capabilities, editor.other_folders
        self.enabled = False
        """False if the editor has servers of its own, and would hear everything twice."""
        self._numbers = itertools.count(1)
        self._tokens: dict[tuple[LanguageServer, Json], str | None] = {}
        """Two servers may choose the same progress token. None is for one that the editor does not know."""

    async def configuration(self, items: list[Json]) -> list[Json]:
        answer = None
        if self._editor.can("workspace.configuration"):
            asked = [
                item | {"scopeUri": self._editor.uri_of(path)}
                if (path := path_of(item.get("scopeUri") or ""))
                else item
                for item in items
            ]
            with contextlib.suppress(RpcError, TimeoutError):
                async with asyncio.timeout(_CONFIGURATION_SECONDS):
                    answer = await self._editor.connection.call("workspace/configuration", {"items": asked})
        if isinstance(answer, list) and len(answer) == len(items):
            return answer
        return [dig(self.settings, item.get("section") or "") for item in items]

    def relay(self, server: LanguageServer, method: str, params: Json, is_request: bool) -> Json:
        heard = self.enabled and (method not in _NEEDS or self._editor.can(_NEEDS[method]))
        if method == "window/workDoneProgress/create":
            # The progress of the agent's own check would cover the turn's, where an editor shows only one.
            heard = heard and not server.reports.is_checking_project
            self._tokens[server, params["token"]] = f"{server.spec.name}-{next(self._numbers)}" if heard else None
        if method in ("window/workDoneProgress/create", "$/progress"):
            ended = dig(params, "value.kind") == "end"
            token = (self._tokens.pop if ended else self._tokens.get)((server, params["token"]), params["token"])
            heard, params = heard and token is not None, params | {"token": token}
        if not heard or (
            method == "experimental/serverStatus" and not self._editor.can("experimental.serverStatusNotification")
        ):
            return super().relay(server, method, params, is_request)
        params = Translation(self._editor, server, None, to_editor=True)(params)
        if not is_request:
            return self._editor.connection.notify(method, params)
        return self._answer(server, self._editor.connection.request(method, params))

    def cancel_progress(self, token: Json) -> None:
        for (server, theirs), ours in self._tokens.items():
            if ours == token:
                server.notify("window/workDoneProgress/cancel", {"token": theirs})

    def server_changed(self, server: LanguageServer) -> None:
        """A dead server's progress would spin for ever."""
        for key in [key for key in self._tokens if key[0] is server and server.failure]:
            if token := self._tokens.pop(key):
                self._editor.connection.notify("$/progress", {"token": token, "value": {"kind": "end"}})

    async def _answer(self, server: LanguageServer, sent: "asyncio.Future[msgspec.Raw]") -> Json:
        return Translation(self._editor, server, None, to_editor=False)(parse(await sent))
