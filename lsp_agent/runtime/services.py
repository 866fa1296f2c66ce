"""What the sessions on a project share: the settings, the guard, the tools and the storage."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.agent.context.compaction import Compactor
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.effects import Effects
from lsp_agent.agent.events import Notice, Sink
from lsp_agent.agent.hooks.hooking import Hooking
from lsp_agent.agent.memory.store import Memories
from lsp_agent.agent.on_disk import OnDisk
from lsp_agent.agent.reasoning import ReasoningVeil
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.agent.undo import Undo
from lsp_agent.config.guarding import load_guarding
from lsp_agent.config.layers import Configuration
from lsp_agent.config.settings import Settings
from lsp_agent.extensions.reader import Fault, Reader
from lsp_agent.guard.file_policy import FilePolicy
from lsp_agent.guard.gate import Guard
from lsp_agent.guard.hook_runner import HookRunner
from lsp_agent.guard.policy import Policy
from lsp_agent.guard.questions import Approver, Origin
from lsp_agent.guard.rulebook import Rulebook, refuse_unknown_tools
from lsp_agent.guard.sandbox.sandbox import Sandbox
from lsp_agent.runtime.additions import Addition
from lsp_agent.runtime.additions.instructions import StandingInstructions
from lsp_agent.runtime.additions.mcp import Mcp
from lsp_agent.runtime.additions.plugins import Plugins
from lsp_agent.runtime.additions.skills import Skills
from lsp_agent.runtime.observers import observers_of
from lsp_agent.runtime.project import Project
from lsp_agent.runtime.roles import find_profiles, role_of
from lsp_agent.runtime.switches import Choices, Switches
from lsp_agent.runtime.tooling import Tooling
from lsp_agent.system.database import open_database
from lsp_agent.system.http import Http
from lsp_agent.system.paths import settings_folder, state_folder
from lsp_agent.system.programs import find_shell
from lsp_agent.system.spill import Spill
from lsp_agent.tools.running.carrying import Carrying
from lsp_agent.tools.running.launcher import Launcher
from lsp_agent.workspace.annotations import Annotations
from lsp_agent.workspace.baseline import Baseline
from lsp_agent.workspace.buffer import Editor
from lsp_agent.workspace.disk_sync import DiskSync
from lsp_agent.workspace.git_blobs import GitBlobs
from lsp_agent.workspace.journal import Journal
from lsp_agent.workspace.review import Review
from lsp_agent.workspace.writer import Writer

if TYPE_CHECKING:
    from lsp_agent.agent.memory.extraction import Extractor
    from lsp_agent.agent.subagents import Crew
    from lsp_agent.commands.host import SlashCommand
    from lsp_agent.extensions.profiles import Profiles
    from lsp_agent.repair.sweep import Workshop
    from lsp_agent.tools.running.jobs import Jobs


class Services:
    def __init__(
        self, project: Project, load: Callable[[], Configuration], sink: Sink, approver: Approver, editor: Editor | None
    ) -> None:
        self.project, self._load, self._editor = project, load, editor
        self.pool, self.search = project.pool, project.search
        self.workspace = workspace = project.workspace
        self.reasoning = ReasoningVeil(sink)
        self.sink: Sink = self.reasoning
        self.show_faults: Callable[[str, Sequence[Fault]], None] | None = None
        """An editor shows on their files what is wrong with all of one kind, such as skills."""

        # Settings come first, so that a fault in them is met before anything is opened.
        self._choices, self._plugins = Choices(), Plugins()
        unruled = Reader(workspace, FilePolicy(workspace.root, Rulebook(())))
        self.configuration, self.profile = self._choices.over(self._load_with_plugins(), unruled)
        self.guarding = load_guarding(self.configuration, self._plugins.hooks)
        self.switch = Switches(self, self._choices, load)

        self.http, self.spill, self.database = Http(), Spill(state_folder() / "output"), open_database()
        self.memories = Memories(self.database, workspace.root)
        self.annotations = Annotations(workspace)
        self.disk = _on_disk(project, self.database, editor)
        self.review, self.undo = self.disk.review, Undo(workspace, self.disk.journal, self.disk.writer)

        self.shell = find_shell(os.environ).name
        sandbox = Sandbox(workspace.root, project.processes, project.instances.saved_since)
        self.guard = Guard(self._policy(sandbox), approver, sandbox)
        self.guard.hooks = self.guarding.hooks
        workspace.withholds = lambda file, approved=None: self.guard.policy.files.withholds(file, approved)
        self._hook_runner = HookRunner(workspace.root, project.processes)
        self._asked_to_trust: set[bytes] = set()

        self.launcher = Launcher(workspace.root, project.processes, self.guard, self.spill)
        self.carrying = Carrying(workspace)
        self.skills, self.mcp = Skills(self), Mcp(self)
        self.additions: list[Addition] = [StandingInstructions(self), self.mcp, self.skills, self._plugins]
        self.tooling = Tooling(self, [addition.tools for addition in self.additions])
        self.role = role_of(self.profile, self.settings, self.tooling)

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def reader(self) -> Reader:
        return Reader(self.project.workspace, self.guard.policy.files)

    @property
    def warnings(self) -> list[str]:
        """What the project's files ask for and do not get, for want of trust."""
        added = (warning for addition in self.additions for warning in addition.warnings)
        return [*self.configuration.warnings, *self.guarding.warnings, *added]

    @property
    def commands(self) -> Mapping[str, "SlashCommand"]:
        from lsp_agent.commands.slash import SLASH_COMMANDS, is_reserved

        added = (pair for addition in reversed(self.additions) for pair in addition.commands.items())
        return SLASH_COMMANDS | {name: command for name, command in added if not is_reserved(name)}

    @cached_property
    def jobs(self) -> "Jobs":
        from lsp_agent.tools.running.jobs import Jobs

        return Jobs(self.launcher, self.disk)

    @property
    def extractor(self) -> "Extractor":
        from lsp_agent.agent.memory.extraction import Extractor
        from lsp_agent.commands.actions import ACTIONS

        canned = [action.prompt for action in ACTIONS.values()]
        return Extractor(self.database, self.project.workspace.root, self.http, self.memories, canned)

    def reload(self) -> None:
        """If a file is broken, this raises and nothing changes."""
        configuration, profile = self._choices.over(self._load_with_plugins(), self.reader)
        guarding = load_guarding(configuration, self._plugins.hooks)
        changed = (configuration.settings, guarding) != (self.settings, self.guarding)
        recast = (configuration.settings, profile) != (self.settings, self.profile)
        self.configuration, self.guarding, self.profile = configuration, guarding, profile
        self.project.keep_keys(self.settings)
        if changed or guarding.rules != self.guard.policy.files.rulebook.files:
            self.guard.policy, self.guard.hooks = self._policy(self.guard.sandbox), guarding.hooks
        if recast:
            self.role = role_of(profile, self.settings, self.tooling)
        for addition in self.additions:
            addition.reload()

    async def examine(self) -> str:
        from lsp_agent.runtime.doctor import Examination

        examination = Examination(self.project.workspace.root, lambda: self.configuration, self._plugins)
        return "\n\n".join([section async for section in examination.sections()])

    def profiles(self) -> tuple["Profiles", list[str]]:
        profiles, faults = find_profiles(self.configuration, self.reader)
        if self.show_faults:
            self.show_faults("profiles", faults)
        return profiles, [fault.describe(self.project.workspace) for fault in faults]

    def crew(self, turn: Turn) -> "Crew":
        from lsp_agent.runtime.subagents import crew_of

        return crew_of(self, turn)

    async def refresh(self) -> list[str]:
        self.reload()
        lines = [line for addition in self.additions for line in await addition.refresh()]
        self.reload()  # Plugins may have brought other hooks.
        return [*lines, *self.warnings]

    def open_workshop(self) -> "Workshop":
        from lsp_agent.runtime.repairs import Repairs

        return Repairs(self)

    async def ask_to_trust(self, origin: Origin) -> bool:
        files = self.configuration.project
        self._asked_to_trust.add(files.fingerprint)
        answer = await self.guard.ask(self.project.trust_question(files), origin)
        if answer is None or answer.choice != "allow":
            return False
        files.trust()
        self.reload()
        await self.project.configure(self.settings)
        return True

    async def before_turn(self, turn: Turn) -> None:
        self._plugins.note_clashes(self)
        # A rule may be about a tool of a plugin that did not load.
        for file in () if self._plugins.broken else self.configuration.rules:
            refuse_unknown_tools(file, list(self.tooling.toolbox()))
        wanting = self.warnings or any(server.launch.waits_for_trust for server in self.pool.servers)
        if wanting and self.configuration.project.fingerprint not in self._asked_to_trust:
            await self.ask_to_trust(turn.origin())
            for warning in self.warnings:
                turn.emit(Notice(warning))
        self._choices.keep_provider(self.settings)
        if "task" in self.role.tools:
            profiles = self.profiles()[0].descriptions.items()
            turn.tell({"Profiles for the task tool": "".join(f"\n- {name}: {text}" for name, text in profiles)})

    def effects(self, turn: Turn) -> Effects:
        """All of one turn share its hooking, which holds what hooks have to tell the model."""
        hooking = turn.observer(Hooking) or Hooking(turn, self.guard, self._hook_runner, self.disk, self.spill)
        return Effects(turn, self.guard, self.disk, hooking)

    def observers(self, turn: Turn, dialogue: Dialogue) -> list[Observer]:
        return list(observers_of(self, turn, dialogue))

    def compactor(self, turn: Turn, dialogue: Dialogue) -> Compactor:
        return Compactor(turn, dialogue, lambda: self.undo.changed(turn.session))

    async def show_file(self, path: Path) -> bool:
        return self._editor is not None and await self._editor.display(path)

    def advice(self, changed: Collection[Path]) -> Sequence[str]:
        left = self.disk.sync.left_over(changed)
        return [self._editor.advise(state, paths) for state, paths in left.items()] if self._editor else ()

    async def close(self) -> None:
        await asyncio.gather(*(addition.close() for addition in self.additions))
        await self.guard.sandbox.close()
        await self.http.close()
        self.spill.close()
        self.database.close()

    def _load_with_plugins(self) -> Configuration:
        """The rest of the settings may name their providers."""
        configuration = self._load()
        self._plugins.enable(configuration.settings.plugins)
        return configuration

    def _policy(self, sandbox: Sandbox) -> Policy:
        root, guarding = self.project.workspace.root, self.guarding
        ours = (state_folder(), settings_folder())
        scripts = (script for hook in (*guarding.hooks, *guarding.waiting_hooks) for script in hook.scripts(root))
        protected = (*ours, *scripts, *guarding.skill_folders)
        readable = (self.spill.folder, sandbox.temp, *guarding.skill_folders)
        files = FilePolicy(root, Rulebook(guarding.rules), readable, protected)
        return Policy(files, self.settings, ours, posix_shell="PowerShell" not in self.shell)


def _on_disk(project: Project, database: sqlite3.Connection, editor: Editor | None) -> OnDisk:
    workspace, instances = project.workspace, project.instances
    journal = Journal(database, workspace, instances)
    writer = Writer(workspace, journal, instances, editor)
    baseline = Baseline(workspace, project.scan, instances, GitBlobs(workspace.root, project.processes))
    review = Review(workspace, writer, enabled=editor is not None)
    return OnDisk(workspace, writer, journal, DiskSync(workspace, instances, editor), project.scan, baseline, review)
