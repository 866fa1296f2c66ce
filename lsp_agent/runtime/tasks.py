"""Open an agent for one step of a task."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from lsp_agent.agent.calls import read_call
from lsp_agent.agent.effects import Call
from lsp_agent.agent.events import Emitted, Sink, TurnEnded
from lsp_agent.agent.session import Aside, Session
from lsp_agent.agent.turn import Turn
from lsp_agent.config.layers import FLAGS, Configuration, load_configuration
from lsp_agent.config.settings import SettingsError
from lsp_agent.guard.rulebook import refuse_unknown_tools
from lsp_agent.models.messages import ToolCall, Usage
from lsp_agent.models.prices import cost_of
from lsp_agent.models.providers import choose_endpoint, with_model
from lsp_agent.runtime.services import Services
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.tasks.grafting import grafted
from lsp_agent.tasks.task import Task

OpenSessions = Callable[[Path, Callable[[], Configuration], Sink], contextlib.AbstractAsyncContextManager[Sessions]]

_GATE_OUTPUT_BYTES = 12_000


class _Worker:
    def __init__(self, sessions: Sessions, task: Task, endings: asyncio.Queue[TurnEnded]) -> None:
        self._sessions, self._services, self._endings = sessions, sessions.services, endings
        self._agent = sessions.agent_named(task.id)
        self.session, self.journal = self._agent.session, sessions.services.disk.journal

    async def files(self) -> Sequence[str]:
        await self._services.project.scan.refresh()
        return list(self._services.project.scan.files)

    async def answer(self, text: str, context: Sequence[str], stop: asyncio.Event) -> TurnEnded:
        async def cancel_on_stop() -> None:
            await stop.wait()
            await self._agent.cancel()

        self._sessions.ask(self._agent, text, context)
        cancelling = asyncio.create_task(cancel_on_stop())
        try:
            return await self._endings.get()
        finally:
            cancelling.cancel()

    async def run(self, command: str, seconds: float) -> str:
        """The call is made in a blank session, as the task's own remembers where its shell stood."""
        services, blank = self._services, Session(self._services.database, self._services.project.workspace.root)
        outer = Turn(self.session, lambda: services.guard.mode, services.sink)
        effects = services.effects(Turn(blank, outer.current_mode, outer.sink, outer, room=_GATE_OUTPUT_BYTES))
        call = ToolCall("gate", "bash", json.dumps({"command": command, "timeout": seconds}))
        with self.session.driving():
            outer.add(Aside("The task's gate"))  # What it changes can then be undone, as a turn of its own.
            return await effects.perform(Call(call.id, read_call(call, services.tooling.toolbox()), lambda *_: None))


@contextlib.asynccontextmanager
async def open_agent(
    open_sessions: OpenSessions, sink: Sink, task: Task, folder: Path, max_cost: float | None
) -> AsyncIterator[_Worker]:
    configuration = load_configuration(task.root, defaults={"mode": "auto"}, flags=task.brief.settings)
    if folder != task.root:
        configuration = await grafted(configuration, folder)
    endings: asyncio.Queue[TurnEnded] = asyncio.Queue()

    def hear(emitted: Emitted) -> None:
        sink(emitted)
        if isinstance(emitted.event, TurnEnded) and emitted.session_id == task.id:
            endings.put_nowait(emitted.event)

    async with open_sessions(folder, lambda: configuration, hear) as sessions:
        services, settings = sessions.services, configuration.settings
        if max_cost is not None and (task.brief.max_cost or _knows_every_price(services)):
            cap = max_cost if settings.max_cost is None else min(max_cost, settings.max_cost)
            configuration = replace(configuration, settings=replace(settings, max_cost=cap))
            services.reload()
        yield _Worker(sessions, task, endings)


async def refuse_mistaken_flags(open_sessions: OpenSessions, root: Path, configuration: Configuration) -> None:
    """Which profiles and tools there are is known only to the services, which refuse an unknown profile."""
    async with open_sessions(root, lambda: configuration, lambda emitted: None) as sessions:
        for file in (file for file in configuration.rules if file.source == FLAGS):
            refuse_unknown_tools(file, list(sessions.services.tooling.toolbox()))


def _knows_every_price(services: Services) -> bool:
    """Under a cap, a turn stops at the first cost that is unknown."""
    settings, (profiles, _) = services.settings, services.profiles()
    try:
        own = (profiles.get(name).values.model for name in profiles.descriptions)
        models = filter(None, {settings.model, settings.small_model, settings.reviewer_model, *own})
        endpoints = [choose_endpoint(with_model(settings, model)) for model in models]
    except SettingsError:
        return False
    now = datetime.now(UTC)
    return not settings.image_model and all(cost_of(each, Usage(input=1), now) is not None for each in endpoints)
