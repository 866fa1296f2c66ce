"""The agent's sessions on a project, with the tools, guard and storage that they share."""

import asyncio
import os
from collections.abc import Callable, Sequence

from lsp_agent.agent.agent import Agent, Services
from lsp_agent.agent.briefing import Briefing
from lsp_agent.agent.changed_files import ChangedFiles
from lsp_agent.agent.checking import Checking
from lsp_agent.agent.effects import Effects
from lsp_agent.agent.events import Emitted, Sink, TurnEnded
from lsp_agent.agent.session import Session, new_id
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.commands.slash import CommandError, run_slash_command
from lsp_agent.config.settings import Mode, Settings
from lsp_agent.guard.gate import Approver, Guard
from lsp_agent.guard.policy import Policy
from lsp_agent.language.check import Checker
from lsp_agent.runtime.project import Project
from lsp_agent.system.database import open_database
from lsp_agent.system.http import Http
from lsp_agent.system.paths import settings_folder, state_folder
from lsp_agent.system.programs import find_shell
from lsp_agent.system.spill import Spill
from lsp_agent.tools.deferred import deferring_tools
from lsp_agent.tools.editing import editing_tools
from lsp_agent.tools.navigation import Navigator, navigation_tools
from lsp_agent.tools.project_map import project_map_tools
from lsp_agent.tools.reading import reading_tools
from lsp_agent.tools.searching import searching_tools
from lsp_agent.tools.shell import shell_tools
from lsp_agent.tools.todo import todo_tools
from lsp_agent.workspace.buffer import Editor
from lsp_agent.workspace.disk_sync import DiskSync
from lsp_agent.workspace.journal import Journal
from lsp_agent.workspace.writer import Writer

MAX_MESSAGE_CHARACTERS = 1_000_000


class Sessions:
    def __init__(
        self,
        project: Project,
        settings: Settings,
        sink: Sink,
        approver: Approver,
        editor: Editor | None = None,
        more_observers: Callable[[Turn], Sequence[Observer]] = lambda turn: (),
    ) -> None:
        self._project, self.pool, self._more_observers = project, project.pool, more_observers
        self._agents: dict[str, Agent] = {}
        self._closed = False
        http = Http()
        workspace, state = project.workspace, state_folder()
        self._database = open_database()
        self._shell = find_shell(os.environ).name
        spill = Spill(state / "output")
        navigator = Navigator(project.pool, project.search, project.scan)
        deferred = [*todo_tools(), *project_map_tools(project.pool, project.search, project.scan)]
        tools = [
            *reading_tools(workspace, spill, navigator.outline),
            *editing_tools(workspace),
            *searching_tools(workspace, project.search),
            *shell_tools(workspace.root, project.processes, spill),
            *navigation_tools(navigator),
            *deferring_tools(deferred),
            *deferred,
        ]
        guard = Guard(Policy(workspace.root, (spill.folder,), (state, settings_folder())), approver)
        writer = Writer(workspace, Journal(self._database, workspace), editor)
        self.disk = DiskSync(workspace, editor)
        effects = Effects(guard, workspace, writer, self.disk)
        by_name = {tool.name: tool for tool in tools}
        self._services = Services(settings, http, by_name, effects, spill, self._observers, sink)

    @property
    def settings(self) -> Settings:
        return self._services.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self._services.settings = settings

    @property
    def mode(self) -> Mode:
        return self._services.mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self._services.chosen_mode = mode

    @property
    def working(self) -> list[Agent]:
        return [agent for agent in self._agents.values() if agent.turn]

    def new_agent(self) -> Agent:
        return self._adopt(Session(self._database, self._project.workspace.root))

    def agent(self, session_id: str | None) -> Agent:
        """A session that is running or stored. Without an id, the latest in this folder."""
        known = self._agents.get(session_id or "")
        return known or self._adopt(Session.load(self._database, self._project.workspace.root, session_id))

    def send(self, agent: Agent, text: str, context: Sequence[str] = ()) -> tuple[Agent, str]:
        """Returns the session and the turn that answer. A slash command's turn is just its end."""
        try:
            reply = run_slash_command(self, agent, text)
        except CommandError as error:
            ended = TurnEnded("failed", error=str(error))
        else:
            if reply is None:
                return agent, self.ask(agent, text, context)
            agent, ended = reply.agent or agent, TurnEnded("completed", reply.text)
        turn_id = new_id()
        asyncio.get_running_loop().call_soon(self._services.sink, Emitted(agent.session.id, turn_id, ended))
        return agent, turn_id

    def ask(self, agent: Agent, text: str, context: Sequence[str] = ()) -> str:
        """Send text to the model, whatever it starts with. Returns the turn's id."""
        if self._closed:
            raise CommandError("lsp-agent is shutting down.")
        if not text.strip():
            raise CommandError("The message is empty.")
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise CommandError(f"A message can be at most {MAX_MESSAGE_CHARACTERS:,} characters. Put it in a file.")
        return agent.send(text, context)

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(agent.cancel() for agent in self._agents.values()))
        await self._services.http.close()
        self._services.spill.close()
        self._database.close()

    def _adopt(self, session: Session) -> Agent:
        return self._agents.setdefault(session.id, Agent(session, self._services))

    def _observers(self, turn: Turn) -> list[Observer]:
        project, settings = self._project, self.settings
        watching: Observer = ChangedFiles(turn, project.scan)
        if settings.check_edits:
            checker = Checker(project.pool, project.search, project.scan, settings.check_timeout)
            watching = Checking(turn, checker, project.scan, project.workspace)
        return [Briefing(turn, project.workspace, self._shell), watching, *self._more_observers(turn)]
