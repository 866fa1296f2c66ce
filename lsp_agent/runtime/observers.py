"""What runs between the steps of a turn, in the order in which it is heard."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.memory.reminding import Reminding
from lsp_agent.agent.observers.briefing import Briefing
from lsp_agent.agent.observers.checking import Checking
from lsp_agent.agent.observers.meter import Meter
from lsp_agent.agent.observers.preparing import Preparing
from lsp_agent.agent.observers.rejections import Rejections
from lsp_agent.agent.observers.repetition import Repetition
from lsp_agent.agent.observers.waking import Waking
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.language.check import Checker
from lsp_agent.models.providers import with_model
from lsp_agent.tools.running.carrying import CarriedBriefing

if TYPE_CHECKING:
    from lsp_agent.runtime.services import Services


def observers_of(services: "Services", turn: Turn, dialogue: Dialogue) -> Iterator[Observer]:
    project, settings, guard = services.project, services.settings, services.guard
    yield Briefing(turn, guard, services.undo, services.shell)
    yield Rejections(turn, services.review)
    yield CarriedBriefing(turn, services.carrying)
    if turn.parent is None:
        yield Waking(guard, project.processes, settings.keep_awake_after)
    for addition in services.additions:
        yield from addition.observers(turn)
    if dialogue.settings.check_edits:
        checker = Checker(project.pool, project.search, project.scan, settings.check_timeout)
        yield Checking(turn, checker, project.scan, project.workspace)
        yield Preparing(services.disk, guard)
    if settings.reviewer_model:
        from lsp_agent.agent.observers.vetting import Vetting

        yield Vetting(turn, services.http, with_model(settings, settings.reviewer_model))
    yield Repetition(turn)
    yield Meter(turn, settings.max_cost)
    yield services.compactor(turn, dialogue)
    if settings.memory != "off":
        yield Reminding(turn, services.memories)
