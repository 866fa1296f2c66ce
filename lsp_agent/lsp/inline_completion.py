"""Ghost text at the cursor, by fill-in-the-middle. Only the last of a run of requests reaches the model."""

import asyncio

from lsp_agent.config.settings import SettingsError
from lsp_agent.lsp.chat import Chat
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.preferences import Preferences
from lsp_agent.models.filling import fill
from lsp_agent.models.messages import Failure
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.runtime.services import Services
from lsp_agent.system.wire import Json, dig
from lsp_agent.text.document import Document, Position
from lsp_agent.workspace.buffer import Buffer

_PAUSE_SECONDS = 0.25
_INVOKED = 1
_PREFIX_CHARACTERS = 12_000
_SUFFIX_CHARACTERS = 4_000
# The prefix starts at a multiple of this many lines, so that the provider's cache holds as the cursor moves.
_STRIDE = 50


class InlineCompletion:
    def __init__(self, editor: EditorLink, services: Services, chat: Chat, preferences: Preferences) -> None:
        self._editor, self._services, self._chat, self._preferences = editor, services, chat, preferences
        self._asking: asyncio.Task[str] | None = None

    async def complete(self, params: Json) -> Json:
        self.close()
        workspace, encoding = self._editor.workspace, self._editor.encoding
        buffer = workspace.by_uri.get(params["textDocument"]["uri"])
        if buffer is None:
            return None
        document, pause = buffer.document, 0 if dig(params, "context.triggerKind") == _INVOKED else _PAUSE_SECONDS
        cursor = document.from_lsp(params["position"], encoding)
        asking = self._asking = asyncio.create_task(self._ask(buffer, cursor, pause))
        try:
            await asyncio.wait([asking])
        finally:
            asking.cancel()
        try:
            text = "" if asking.cancelled() else asking.result()
        except SettingsError as error:
            self._preferences.warn_once(error)
            return None
        if not text.strip() or buffer.document is not document:
            return None
        return {"items": [{"insertText": text, "range": document.lsp_range(cursor, cursor, encoding)}]}

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()

    async def _ask(self, buffer: Buffer, cursor: Position, pause: float) -> str:
        document, services, workspace = buffer.document, self._services, self._editor.workspace
        await asyncio.sleep(pause)
        await self._chat.reload()
        is_private = not buffer.path.is_relative_to(workspace.root) or workspace.withholds(buffer.path)
        if is_private or buffer.document is not document or not services.settings.inline_completion:
            return ""
        outcome = await fill(services.http, choose_endpoint(services.settings), *_around(document, cursor))
        if not isinstance(outcome, Failure):
            return outcome
        if outcome.kind != "transient":
            self._preferences.warn_once(f"No inline completion. {outcome.message}")
        return ""


def _around(document: Document, cursor: Position) -> tuple[str, str]:
    lines, first = [*document.plain_lines, ""], max(cursor.line // _STRIDE - 3, 0) * _STRIDE
    line = lines[min(cursor.line, len(lines) - 1)]
    prefix = "\n".join([*lines[first : cursor.line], line[: cursor.column]])
    suffix = "\n".join([line[cursor.column :], *lines[cursor.line + 1 : cursor.line + 2 * _STRIDE]])
    return prefix[-_PREFIX_CHARACTERS:], suffix[:_SUFFIX_CHARACTERS]
