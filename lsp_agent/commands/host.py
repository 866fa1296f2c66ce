"""What a command may use, and what it answers."""

import sqlite3
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from lsp_agent.agent.agent import Agent, Chore
from lsp_agent.agent.archive import Archive
from lsp_agent.agent.context.compaction import Compactor
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.effects import Effects
from lsp_agent.agent.memory.store import Memories
from lsp_agent.agent.reasoning import ReasoningVeil
from lsp_agent.agent.turn import Turn
from lsp_agent.agent.undo import Undo
from lsp_agent.config.features import Feature
from lsp_agent.config.guarding import Guarding
from lsp_agent.config.layers import Configuration
from lsp_agent.config.settings import Effort, Settings
from lsp_agent.extensions.profiles import Profiles
from lsp_agent.guard.gate import Guard
from lsp_agent.guard.questions import Origin
from lsp_agent.language.pool import ServerPool
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.http import Http
from lsp_agent.system.spill import Spill
from lsp_agent.tools.running.launcher import Launcher
from lsp_agent.workspace.annotations import Annotations
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.review import Review
from lsp_agent.workspace.search import Search

if TYPE_CHECKING:
    from lsp_agent.agent.memory.extraction import Extractor
    from lsp_agent.agent.subagents import Crew
    from lsp_agent.commands.extending import SkillList
    from lsp_agent.commands.mcp import McpServers
    from lsp_agent.repair.sweep import Workshop


class Switches(Protocol):
    def model(self, name: str) -> None: ...

    def effort(self, effort: Effort | None) -> None: ...

    def feature(self, feature: Feature, on: bool) -> None: ...

    def profile(self, name: str) -> None: ...


class Facilities(Protocol):
    """All that the commands need of the workspace's services. Each takes two or three of these."""

    # The files, and what has been done to them.
    workspace: Workspace
    search: Search
    pool: ServerPool
    undo: Undo
    review: Review
    annotations: Annotations

    # What the user has set, and the ways to change it.
    configuration: Configuration
    guard: Guard
    guarding: Guarding
    reasoning: ReasoningVeil

    @property
    def settings(self) -> Settings: ...

    @property
    def switch(self) -> Switches: ...

    async def refresh(self) -> list[str]: ...

    async def examine(self) -> str:
        """The doctor's report, on the settings that are in force."""

    async def ask_to_trust(self, origin: Origin) -> bool: ...

    # What the user has brought.
    memories: Memories

    @property
    def commands(self) -> Mapping[str, "SlashCommand"]:
        """The built-in ones, and those that skills, MCP prompts and plugins add."""

    @property
    def skills(self) -> "SkillList": ...

    @property
    def mcp(self) -> "McpServers": ...

    def profiles(self) -> tuple[Profiles, list[str]]: ...

    # For the work of a chore.
    launcher: Launcher
    http: Http
    spill: Spill
    database: sqlite3.Connection

    @property
    def extractor(self) -> "Extractor": ...

    def effects(self, turn: Turn) -> Effects: ...

    def compactor(self, turn: Turn, dialogue: Dialogue) -> Compactor: ...

    def crew(self, turn: Turn) -> "Crew": ...

    def open_workshop(self) -> "Workshop": ...


class Host(Protocol):
    archive: Archive

    @property
    def services(self) -> Facilities: ...

    def new_agent(self, source: str = ...) -> Agent: ...

    def agent(self, session_id: str | None) -> Agent: ...


class CommandError(ExplainedError):
    pass


class Reply(NamedTuple):
    text: str
    agent: Agent | None = None
    """The session to go on in, if that is now another."""
    changed: Sequence[Path] = ()
    message: Sequence[str] = ()
    """Something to say to the model instead, followed by its context."""
    chore: Chore | None = None
    """Work to do as a turn of its own. It is refused while another is running."""
    prepare: Callable[[Turn], None] | None = None
    """Is given the turn that takes the message."""


class SlashCommand(NamedTuple):
    summary: str
    run: Callable[[Host, Agent, str], Awaitable[Reply]]
    choices: Callable[[Host], Mapping[str, str]] = lambda host: {}
    """What its argument can be, each with a description."""


def require_idle(agent: Agent) -> None:
    if agent.busy:
        raise CommandError("A turn is running. Cancel it first.")
