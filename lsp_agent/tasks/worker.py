"""All that tasks need of the runtime."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from lsp_agent.agent.events import TurnEnded
from lsp_agent.agent.session import Session
from lsp_agent.tasks.task import Task
from lsp_agent.workspace.journal import Journal


class Worker(Protocol):
    """A task's session, with a sandbox and processes of its own, and nobody to ask."""

    session: Session
    journal: Journal

    async def files(self) -> Sequence[str]:
        """The paths of those that are not ignored."""

    async def answer(self, text: str, context: Sequence[str], stop: asyncio.Event) -> TurnEnded:
        """One turn."""

    async def run(self, command: str, seconds: float) -> str:
        """As the `bash` tool would: it raises ToolError if the command fails, and NotPermittedError if it may not."""


class OpenAgent(Protocol):
    def __call__(self, task: Task, folder: Path, max_cost: float | None) -> AbstractAsyncContextManager[Worker]: ...
