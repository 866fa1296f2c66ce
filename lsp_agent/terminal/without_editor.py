"""The sessions of a run that has no editor and, unless it is a chat, nobody to ask."""

import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from lsp_agent.agent.events import Sink
from lsp_agent.config.layers import Configuration
from lsp_agent.guard.questions import Approver, Origin, Question
from lsp_agent.runtime.project import Project
from lsp_agent.runtime.services import Services
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.terminal.output import warn
from lsp_agent.workspace.files import Workspace


class _Nobody:
    async def ask(self, question: Question, origin: Origin) -> None:
        return None


@contextlib.asynccontextmanager
async def without_editor(
    root: Path, load: Callable[[], Configuration], sink: Sink = lambda emitted: None, user: Approver | None = None
) -> AsyncIterator[Sessions]:
    async with Project(Workspace(root)) as project, contextlib.AsyncExitStack() as closing:
        sessions = Sessions(Services(project, load, sink, user or _Nobody(), None), attended=user is not None)
        closing.push_async_callback(sessions.close)
        await project.configure(sessions.services.settings)
        for report in await sessions.services.disk.writer.recover():
            warn(f"lsp-agent: {report}")
        yield sessions
