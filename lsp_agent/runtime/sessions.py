"""The agent's sessions on a project: find one, start one, and send it a message or a slash command."""

import asyncio
import contextlib
import logging
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from weakref import WeakValueDictionary

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.archive import Archive
from lsp_agent.agent.events import Emitted, Event, Notice, Rewound, TurnEnded
from lsp_agent.agent.replay import replay
from lsp_agent.agent.session import Session, new_id
from lsp_agent.commands.host import CommandError, Reply
from lsp_agent.runtime.idle_extraction import IdleExtraction
from lsp_agent.runtime.services import Services
from lsp_agent.system.errors import ExplainedError
from lsp_agent.workspace.journal import Author

logger = logging.getLogger(__name__)

MAX_MESSAGE_CHARACTERS = 1_000_000
_KEPT_IN_MEMORY = 4


class Sessions:
    def __init__(self, services: Services, *, attended: bool = False) -> None:
        """Only with a user at hand is there a quiet moment to take memories in, and someone to tell."""
        self.services, self._root = services, services.project.workspace.root
        self._agents: WeakValueDictionary[str, Agent] = WeakValueDictionary()
        self._recent: list[Agent] = []
        """Last used last. The others stay in memory only while a front end holds them."""
        self._ending: set[asyncio.Task[None]] = set()
        self.archive = Archive(services.database, self._root)
        self._extraction = IdleExtraction(services, self._session, self._announce) if attended else None
        self._closed = False

    @property
    def working(self) -> list[Agent]:
        return [agent for agent in self._agents.values() if agent.turn]

    def new_agent(self, source: str = "startup") -> Agent:
        return self._adopt(Session(self.services.database, self._root), source)

    def agent(self, session_id: str | None) -> Agent:
        """A session that is running or stored. Without an id, the latest in this folder."""
        known = self._agents.get(session_id or "")
        return known or self._adopt(Session.load(self.services.database, self._root, session_id), "resume")

    def agent_named(self, session_id: str) -> Agent:
        """The session of that id, which need not exist yet."""
        (session := Session(self.services.database, self._root, session_id)).catch_up()
        return self._adopt(session, "resume" if session.instructions else "startup")

    def replay(self, agent: Agent) -> list[Emitted]:
        journal, name = self.services.disk.journal, self.services.project.workspace.name

        def changed(turn_id: str) -> list[str]:
            return list(map(name, journal.paths(Author(agent.session.id, turn_id))))

        told = replay(agent.session, self.services.tooling.toolbox(), agent.turn.id if agent.turn else None, changed)
        return [emitted for emitted in told if not self.services.reasoning.hides(emitted)]

    async def send(self, agent: Agent, text: str, context: Sequence[str] = ()) -> tuple[Agent, str]:
        """Returns the session and the turn that answer."""
        if not text.startswith("/"):
            return agent, self.ask(agent, text, context)
        from lsp_agent.commands.slash import run_slash_command

        try:
            with self.rewinding(agent):
                reply = await run_slash_command(self, agent, text)
        except ExplainedError as error:
            return agent, self._announce(agent, TurnEnded("failed", error=str(error)))
        if reply and reply.agent and reply.agent is not agent and self._extraction:
            self._extraction.after(reply.agent, 0)
        if reply and reply.chore:
            return agent, agent.start(text, reply.chore).id
        if reply and not reply.message:
            return self.report(agent, reply)
        text, *context = (*(reply.message if reply else [text]), *context)
        turn_id = self.ask(agent, text, context)
        if reply and reply.prepare and agent.turn:
            agent.turn.preparations.append(reply.prepare)
        return agent, turn_id

    @contextlib.contextmanager
    def rewinding(self, agent: Agent) -> Iterator[None]:
        """Announces it, if the conversation is cut back or restored meanwhile."""
        messages = agent.session.messages
        yield
        if agent.session.messages is not messages:
            self._announce(agent, Rewound())

    def report(self, agent: Agent, reply: Reply, turn_id: str | None = None) -> tuple[Agent, str]:
        """A command's turn is little more than its end."""
        agent, names = reply.agent or agent, sorted(map(self.services.project.workspace.name, reply.changed))
        advice = map(Notice, self.services.advice(reply.changed))
        return agent, self._announce(
            agent, *advice, TurnEnded("completed", reply.text, changed_files=names), turn_id=turn_id
        )

    def ask(self, agent: Agent, text: str, context: Sequence[str] = (), approved: Collection[Path] = ()) -> str:
        """Send text to the model, whatever it starts with. Returns the turn's id."""
        if self._closed:
            raise CommandError("lsp-agent is shutting down.")
        if not text.strip():
            raise CommandError("The message is empty.")
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise CommandError(f"A message can be at most {MAX_MESSAGE_CHARACTERS:,} characters. Put it in a file.")
        turn_id = agent.send(text, context, approved)
        self._keep(agent)
        if self._extraction:
            self._extraction.after(agent, self.services.settings.memory_idle_timeout)
        return turn_id

    async def close(self) -> None:
        self._closed = True
        if self._extraction:
            await self._extraction.close()
        await asyncio.gather(*self._ending, *map(_end, self._agents.values()))
        await self.services.close()

    def _session(self, session_id: str) -> Session:
        known = self._agents.get(session_id)
        return known.session if known else Session.load(self.services.database, self._root, session_id)

    def _adopt(self, session: Session, source: str) -> Agent:
        self._keep(agent := self._agents.setdefault(session.id, Agent(session, self.services, source)))
        return agent

    def _keep(self, agent: Agent) -> None:
        """A session that has long been left is ended. It is read from storage if it is wanted again."""
        self._recent = [*(each for each in self._recent if each is not agent), agent]
        for left in self._recent[:-_KEPT_IN_MEMORY]:
            if left.session.messages and not left.busy:
                self._recent.remove(left)
                self._ending.add(task := asyncio.create_task(_end_if_idle(left)))
                task.add_done_callback(self._ending.discard)

    def _announce(self, agent: Agent, *events: Event, turn_id: str | None = None) -> str:
        """After the caller has heard the turn's id."""
        turn_id = turn_id or new_id()
        for event in events:
            asyncio.get_running_loop().call_soon(self.services.sink, Emitted(agent.session.id, turn_id, event))
        return turn_id


async def _end(agent: Agent) -> None:
    for text in await agent.end("other"):
        logger.error("%s", text)


async def _end_if_idle(agent: Agent) -> None:
    if not agent.busy:
        await _end(agent)
