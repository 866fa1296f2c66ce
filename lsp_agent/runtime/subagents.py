"""Open a sub-agent: the same loop and services as its parent, in another role and a session of its own."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.effects import Effects
from lsp_agent.agent.events import Sink
from lsp_agent.agent.session import Session
from lsp_agent.agent.subagents import Crew, Job
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.extensions.profiles import Profile, Profiles
from lsp_agent.runtime.roles import sub_agents_role

if TYPE_CHECKING:
    from lsp_agent.runtime.services import Services


def crew_of(services: "Services", turn: Turn) -> Crew:
    if (crew := turn.observer(Crew)) is None:
        open_agent = partial(_open_agent, services, services.profiles()[0], turn)
        crew = Crew(turn, open_agent, services.spill, services.settings.max_subagents)
        turn.observers.insert(0, crew)
    return crew


def _open_agent(services: "Services", profiles: Profiles, parent: Turn, job: Job) -> Agent:
    session = Session(services.database, services.project.workspace.root, parent=parent.session.id)
    return Agent(session, _Delegated(services, profiles.get(job.assignment.profile), parent, job), "startup", parent)


class _Delegated:
    """The services as a sub-agent has them."""

    def __init__(self, services: "Services", profile: Profile, parent: Turn, job: Job) -> None:
        self._services, self._job = services, job
        self.http, self.spill, self.guard = services.http, services.spill, services.guard
        self.sink: Sink = job.hear
        self._ceiling = profile.values.mode
        role = sub_agents_role(profile, services.settings, services.tooling, parent.has_tool)
        steps, checks = min(role.settings.max_steps, job.assignment.steps), self._ceiling != "plan"
        settings = replace(role.settings, max_steps=steps, check_edits=role.settings.check_edits and checks)
        self.role = replace(role, settings=settings)

    async def before_turn(self, turn: Turn) -> None:
        turn.remit.ceiling = self._ceiling

    def effects(self, turn: Turn) -> Effects:
        return self._services.effects(turn)

    def observers(self, turn: Turn, dialogue: Dialogue) -> Sequence[Observer]:
        return [self._job, *self._services.observers(turn, dialogue)]

    def advice(self, changed: Collection[Path]) -> Sequence[str]:
        return ()
