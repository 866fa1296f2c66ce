"""Keep the model told of the standing instructions, as they now are and for the folders where it works."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.agent.briefing import tell
from lsp_agent.agent.events import Notice
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.extensions.instructions import MAX_BYTES, Instructions, has_instructions
from lsp_agent.extensions.reader import Fault
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.models.windows import context_window, known_window
from lsp_agent.runtime.addition import Addition

if TYPE_CHECKING:
    from lsp_agent.runtime.services import Services

_ROOMY_TOKENS = 64_000
# What a library tells its own developers is not from the user.
_OTHERS_CODE = {"node_modules", "site-packages"}
_USUAL = "Instructions to follow, from "
_OF_A_SUBFOLDER = "Instructions to follow in their own folder, from "


class StandingInstructions(Addition):
    def __init__(self, services: "Services") -> None:
        self._services = services
        self._reported: set[Fault] = set()

    def observers(self, turn: Turn) -> Sequence[Observer]:
        return [_Instructing(turn, self._services, self._reported)]


class _Instructing(Observer):
    def __init__(self, turn: Turn, services: "Services", reported: set[Fault]) -> None:
        self._turn, self._services, self._reported = turn, services, reported
        self._workspace = services.project.workspace
        self._looked_at: set[Path] = set()
        self._subfolders: set[Path] = set()
        self._room = MAX_BYTES

    async def turn_started(self) -> Sequence[str]:
        self._room = await standing_room(self._services, MAX_BYTES)
        # What the session was told is all that a resumed one remembers of where it has been.
        told = (topic for topic in self._turn.session.told if topic.startswith(_OF_A_SUBFOLDER))
        self._touch(self._workspace.root / topic.removeprefix(_OF_A_SUBFOLDER) for topic in told)
        self._touch(self._touched())
        self._tell()
        return ()

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        if not ending and self._touch(self._touched()):
            self._tell()
        return ()

    def _touched(self) -> set[Path]:
        turn = self._turn
        return {*(path for path, _ in turn.session.reading.pages), *turn.changed, *turn.approved}

    def _touch(self, files: Iterable[Path]) -> bool:
        """Whether they lead to more instructions."""
        root, known = self._workspace.root, len(self._subfolders)
        new = set(files) - self._looked_at
        inside = (file.relative_to(root) for file in new if file.is_relative_to(root))
        above = {folder for file in inside for folder in file.parents[:-1] if _OTHERS_CODE.isdisjoint(folder.parts)}
        folders = {root / folder for folder in above} - self._looked_at
        self._looked_at |= new | folders
        self._subfolders.update(filter(partial(has_instructions, self._services.reader), folders))
        return len(self._subfolders) > known

    def _tell(self) -> None:
        instructions, name = Instructions(self._services.reader, self._room), self._workspace.name
        groups = {_USUAL: instructions.usual(), _OF_A_SUBFOLDER: instructions.of_subfolders(self._subfolders)}
        facts = {lead + name(path): f"\n{text}\n" for lead, texts in groups.items() for path, text in texts.items()}
        gone = (topic for topic in self._turn.session.told if topic.startswith(tuple(groups)) and topic not in facts)
        tell(self._turn, dict.fromkeys(gone, "") | facts)
        for fault in instructions.faults:
            if fault not in self._reported:
                self._reported.add(fault)
                self._turn.emit(Notice(fault.describe(self._workspace)))


async def standing_room(services: "Services", usual: int) -> int:
    """The bytes for text that compaction never removes: less than usual, in proportion, if the context is small."""
    settings = services.settings
    endpoint = choose_endpoint(settings)
    window = await context_window(services.http, endpoint, settings) if endpoint.local else known_window(endpoint)
    tokens = min(filter(None, (window, settings.context_budget, _ROOMY_TOKENS)))
    return usual * tokens // _ROOMY_TOKENS
