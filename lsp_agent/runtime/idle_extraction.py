"""Take memories from sessions in the background, when the user leaves one or goes quiet. Nothing waits for it."""

import asyncio
import logging
from collections.abc import Callable
from itertools import islice

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.events import TurnEnded
from lsp_agent.agent.session import Session
from lsp_agent.models.messages import Usage
from lsp_agent.runtime.services import Services
from lsp_agent.system.errors import ExplainedError

logger = logging.getLogger(__name__)

_SESSIONS_AT_A_TIME = 3


class IdleExtraction:
    def __init__(
        self, services: Services, find: Callable[[str], Session], announce: Callable[[Agent, TurnEnded], object]
    ) -> None:
        self._services, self._find, self._announce = services, find, announce
        self._waiting: asyncio.Task[None] | None = None
        self._extracting: asyncio.Task[None] | None = None
        self._current: Agent | None = None

    def after(self, agent: Agent, seconds: float) -> None:
        """Counted from the end of that session's turn. It replaces any earlier wait."""
        if self._waiting:
            self._waiting.cancel()
        self._current, self._waiting = agent, asyncio.create_task(self._wait(agent, seconds))

    async def close(self) -> None:
        """What is left undone is due at the next quiet moment in this project."""
        tasks = [task for task in (self._waiting, self._extracting) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _wait(self, agent: Agent, seconds: float) -> None:
        await agent.wait()
        await asyncio.sleep(seconds)
        if self._services.settings.memory == "auto" and (self._extracting is None or self._extracting.done()):
            self._extracting = asyncio.create_task(self._extract())

    async def _extract(self) -> None:
        extractor = self._services.extractor
        try:
            for session in islice(extractor.due(self._services.settings), _SESSIONS_AT_A_TIME):
                report, usage = await extractor.extract(self._find(session), self._services.settings)
                if usage != Usage():
                    self._tell(TurnEnded("completed", report))
        except ExplainedError as error:
            self._tell(TurnEnded("failed", error=str(error)))
        except Exception:
            logger.exception("Memories could not be extracted")

    def _tell(self, ended: TurnEnded) -> None:
        if self._current:
            self._announce(self._current, ended)
