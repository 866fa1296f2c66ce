"""Keep the machine awake while a long turn is at work, but not while it only waits for the user."""

import asyncio

from lsp_agent.agent.turn import Observer
from lsp_agent.guard.gate import Guard
from lsp_agent.system.processes import Processes


class Waking(Observer):
    def __init__(self, guard: Guard, processes: Processes, seconds: float) -> None:
        self._guard, self._processes, self._seconds = guard, processes, seconds
        self._task: asyncio.Task[None] | None = None

    async def turn_started(self) -> None:
        self._task = asyncio.create_task(self._keep_awake()) if self._seconds else None

    async def turn_ended(self) -> None:
        task, self._task = self._task, None  # Once cancelled it refers to us, which would make a cycle in each turn.
        if task:
            task.cancel()
            await asyncio.wait([task])

    async def _keep_awake(self) -> None:
        while True:
            await asyncio.sleep(self._seconds)
            if not self._guard.asking:
                from lsp_agent.system.power import awake

                async with awake(self._processes):
                    while not self._guard.asking:
                        await asyncio.sleep(self._seconds)
