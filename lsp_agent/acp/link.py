"""One session's line to the client. Events come from code that cannot wait, so updates are queued, and go in order."""

import asyncio
import contextlib
import logging
from pathlib import Path

from acp import Client, schema

from lsp_agent.system.paths import canonical

logger = logging.getLogger(__name__)

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
)


class Link:
    def __init__(self, client: Client, capabilities: schema.ClientCapabilities, cwd: Path) -> None:
        self.client, self.capabilities, self._cwd, self.root = client, capabilities, cwd, canonical(cwd)
        self.session_id = ""
        self.running: dict[str, str] = {}
        """By id, the title of each call that the client knows to be unfinished."""
        self._outbox = asyncio.Queue[Update]()
        self._sending: asyncio.Task[None] | None = None

    def open(self, session_id: str) -> None:
        self.session_id, self._sending = session_id, asyncio.create_task(self._send_all())

    @property
    def is_open(self) -> bool:
        return self._sending is not None

    def spell(self, path: Path) -> str:
        """Under the folder as the client named it, which may be through a link."""
        return str(self._cwd / path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def send(self, *updates: Update) -> None:
        for update in updates if self.is_open else ():
            self._outbox.put_nowait(update)
            if isinstance(update, schema.ToolCallStart) and update.status == "in_progress":
                self.running[update.tool_call_id] = update.title
            elif isinstance(update, schema.ToolCallProgress):
                self.running.pop(update.tool_call_id, None)

    async def flush(self) -> None:
        """Before a request or a response that must not overtake what was sent."""
        await self._outbox.join()

    async def close(self) -> None:
        sending, self._sending = self._sending, None
        await self.flush()
        if sending:
            sending.cancel()

    async def _send_all(self) -> None:
        while True:
            update = await self._outbox.get()
            try:
                with contextlib.suppress(ConnectionError):
                    await self.client.session_update(self.session_id, update)
            except Exception:
                logger.exception("An update could not be sent")
            finally:
                self._outbox.task_done()
