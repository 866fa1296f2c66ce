"""Keep the model told of the standing instructions, as they now are and for the folders where it works."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.agent.events import Notice
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.extensions.instructions import MAX_BYTES, Instructions, has_instructions
from lsp_agent.extensions.more_instructions import Source, more_instructions
from lsp_agent.extensions.reader import Fault
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.models.windows import context_window, known_window
from lsp_agent.runtime.additions import Addition

if TYPE_CHECKING:
    from lsp_agent.runtime.services import Services

_ROOMY_TOKENS = 64_000
# What a library tells its own developers is not from the user.
_OTHERS_CODE = {"node_modules", "site-packages"}
_USUAL = "Instructions to follow, from "
_OF_A_SUBFOLDER = "Instructions to follow in their own folder, from "
_OF_SOME_PATHS = "Instructions to follow for the paths that they name, from "
_LEADS = (_USUAL, _OF_A_SUBFOLDER, _OF_SOME_PATHS)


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
        self._more: list[Source] = []
        self._called_for: set[Path] = set()
        """Those of them that are about a file which has been touched."""
        self._room = MAX_BYTES

    async def turn_started(self) -> None:
        self._room = await standing_room(self._services, MAX_BYTES)
        self._more = more_instructions(self._services.reader, self._services.guarding.opencode)
        self._called_for = self._told_of(_OF_SOME_PATHS)
        self._touch(self._told_of(_OF_A_SUBFOLDER))
        self._touch(self._touched())
        self._tell()

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        if not ending and self._touch(self._touched()):
            self._tell()
        return ()

    def _told_of(self, lead: str) -> set[Path]:
        """That is all that a resumed session remembers of where it has been."""
        topics = (topic for topic in self._turn.session.told if topic.startswith(lead))
        return {self._workspace.root / topic.removeprefix(lead) for topic in topics}

    def _touched(self) -> set[Path]:
        turn = self._turn
        return {*(path for path, _ in turn.session.reading.pages), *turn.changed, *turn.approved}

    def _touch(self, files: Iterable[Path]) -> bool:
        """Whether they lead to more instructions."""
        root, known = self._workspace.root, len(self._subfolders | self._called_for)
        new = set(files) - self._looked_at
        one_per_folder = {os.path.dirname(file): file for file in new}.values()
        inside = (file.relative_to(root) for file in one_per_folder if file.is_relative_to(root))
        above = {folder for file in inside for folder in file.parents[:-1] if _OTHERS_CODE.isdisjoint(folder.parts)}
        folders = {root / folder for folder in above} - self._looked_at
        self._looked_at |= new | folders
        self._subfolders.update(filter(partial(has_instructions, self._services.reader), folders))
        self._called_for.update(source.path for source in self._more if any(map(source.covers, new)))
        return len(self._subfolders | self._called_for) > known

    def _tell(self) -> None:
        instructions, name = Instructions(self._services.reader, self._room), self._workspace.name
        usual = instructions.usual([source for source in self._more if not source.patterns])
        called_for = [source for source in self._more if source.patterns and source.path in self._called_for]
        facts = {_USUAL + name(path): f"\n{text}\n" for path, text in usual.items()}
        for path, text in instructions.of_some_files(self._subfolders, called_for).items():
            facts[(_OF_SOME_PATHS if path in self._called_for else _OF_A_SUBFOLDER) + name(path)] = f"\n{text}\n"
        gone = (topic for topic in self._turn.session.told if topic.startswith(_LEADS) and topic not in facts)
        self._turn.tell(dict.fromkeys(gone, "") | facts)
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
