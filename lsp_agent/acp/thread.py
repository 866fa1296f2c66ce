"""One of the client's sessions. After `/clear`, `/resume` or `/fork` it goes on in another of ours."""

import asyncio
import contextlib
from collections.abc import Sequence
from functools import partial

from acp import schema

from lsp_agent.acp.asking import Asker
from lsp_agent.acp.controls import controls
from lsp_agent.acp.editor import ClientEditor
from lsp_agent.acp.folder import Folder
from lsp_agent.acp.link import Link, Update
from lsp_agent.acp.narration import Narrator, aside
from lsp_agent.acp.prompts import Block, attached_files, read_prompt
from lsp_agent.agent.events import Emitted, ToolEnded, TurnEnded
from lsp_agent.agent.loop import CUT_OFF_FOR_GOOD
from lsp_agent.commands.quoting import Quoter
from lsp_agent.commands.slash import is_slash_command
from lsp_agent.config.layers import load_configuration
from lsp_agent.config.settings import Settings
from lsp_agent.models.keys import NoKeyError
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.runtime.services import Services
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.system.errors import ExplainedError

_STOP_REASONS: dict[str, schema.StopReason] = {
    "completed": "end_turn",
    "cancelled": "cancelled",
    "step_limit": "max_turn_requests",
}


def require_key(settings: Settings) -> None:
    if problem := choose_endpoint(settings).key_problem:
        raise NoKeyError(problem)


class Thread:
    def __init__(self, link: Link, folder: Folder) -> None:
        self.link, self.folder, project = link, folder, folder.project
        self._asker = Asker(link)
        self._editor = ClientEditor(link, project.workspace, self._asker, folder.clean)
        self.services = Services(project, partial(load_configuration, link.root), self._hear, self._asker, self._editor)
        self._sessions = Sessions(self.services, attended=True)
        folder.admit(self._sessions)
        self.agent = self._sessions.new_agent()
        self._narrator = Narrator(link, project.workspace, self.services.tooling.toolbox())
        self._quoter = Quoter(project.pool, project.search, project.scan)
        self._endings: dict[str, asyncio.Future[TurnEnded]] = {}
        self._shown: dict[type[Update], Update] = {}
        self._recovered: list[str] = []
        self._in_order = asyncio.Lock()
        self._cancellations = 0

    async def open(self, session_id: str | None) -> None:
        """A stored session, or else a new one."""
        require_key(self.services.settings)
        self.agent = self.agent if session_id is None else self._sessions.agent(session_id)
        self.link.open(self.agent.session.id)
        await self.folder.project.configure(self.services.settings)
        self._recovered = await self.services.disk.writer.recover()

    async def replay(self) -> None:
        self.agent.session.catch_up()
        self.link.send(*self._narrator.replayed(self._sessions.replay(self.agent), self.agent.session))
        self._shown.clear()
        await self.link.flush()

    async def prompt(self, blocks: Sequence[Block]) -> schema.StopReason:
        """One that is sent during a turn steers it, and ends with it."""
        try:
            ending = await self._send(blocks)
            ended = await asyncio.shield(ending) if ending else TurnEnded("cancelled")
        except asyncio.CancelledError:
            await self.cancel()
            raise
        finally:
            if not self._in_order.locked():
                self.folder.release_buffers()
            self.show_controls()
            await self.link.flush()
        if ended.error == CUT_OFF_FOR_GOOD:
            return "max_tokens"
        if ended.status == "failed":
            raise ExplainedError(ended.error)
        return _STOP_REASONS[ended.status]

    async def choose(self, setting: str, value: str) -> None:
        await self.services.commands[setting].run(self._sessions, self.agent, value)
        self.show_controls()
        await self.link.flush()

    async def cancel(self) -> None:
        self._cancellations += 1
        self._asker.withdraw()
        await self.agent.cancel()

    def show_controls(self) -> None:
        """Those that have changed. A fault in the settings is for the next prompt to report."""
        if not self.link.is_open:
            return
        with contextlib.suppress(ExplainedError):
            for update in controls(self.services, self.agent.session):
                if self._shown.get(type(update)) != update:
                    self._shown[type(update)] = update
                    self.link.send(update)

    async def close(self) -> None:
        await self.cancel()
        await self.link.close()
        await self._sessions.close()
        self.folder.users.remove(self._sessions)
        self.folder.project.workspace.listeners.remove(self.services.review)

    async def _send(self, blocks: Sequence[Block]) -> asyncio.Future[TurnEnded] | None:
        """None if it was cancelled before it could be sent."""
        cancellations = self._cancellations
        async with self._in_order:
            self.link.send(*map(aside, self._recovered))
            self._recovered.clear()
            self.services.reload()
            await self.folder.project.configure(self.services.settings)
            await self._editor.begin_turn(attached_files(blocks))
            text, context = read_prompt(blocks, self._quoter, self.services.spill)
            if not is_slash_command(text):
                require_key(self.services.settings)
            if cancellations != self._cancellations:
                return None
            self.agent, turn_id = await self._sessions.send(self.agent, text, context)
            ending = self._endings.setdefault(turn_id, asyncio.get_running_loop().create_future())
            if is_slash_command(text):  # `/plan TEXT` switches the mode and then takes a whole turn.
                self.show_controls()
        if cancellations == self._cancellations:
            return ending
        await self.agent.cancel()
        await ending
        return None

    def _hear(self, emitted: Emitted) -> None:
        event = emitted.event
        self.link.send(*self._narrator.live(emitted, self.agent.session))
        if isinstance(event, ToolEnded) and event.tool.endswith("_plan_mode"):
            self.show_controls()
        if isinstance(event, TurnEnded) and (ending := self._endings.pop(emitted.turn_id, None)):
            ending.set_result(event)
