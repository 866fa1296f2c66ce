"""`lsp-agent`: a chat with a session in this process."""

import sys
from functools import partial

from lsp_agent.agent.events import Emitted, Notice
from lsp_agent.commands.completion import Completer
from lsp_agent.commands.mentions import Mentions
from lsp_agent.commands.quoting import Quoter
from lsp_agent.commands.slash import is_slash_command
from lsp_agent.config.layers import load_configuration
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.protocol.messages import StatusResult
from lsp_agent.protocol.status import status_of
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.terminal.chat.link import Completions, Viewer
from lsp_agent.terminal.chat.viewers import choose_viewer, is_interactive
from lsp_agent.terminal.headless import UNATTENDED_DEFAULTS, Job
from lsp_agent.terminal.output import say
from lsp_agent.terminal.without_editor import without_editor


class LocalLink:
    def __init__(self, sessions: Sessions, job: Job, viewer: Viewer) -> None:
        self._sessions, self._viewer, self.root = sessions, viewer, job.root
        project = sessions.services.project
        quoter = Quoter(project.pool, project.search, project.scan)
        self._mentions, self._completer = Mentions(quoter, project.scan), Completer(sessions, quoter, project.scan)
        self.agent = job.agent(sessions)
        viewer.follow(self.agent.session.id, sessions.replay(self.agent))

    async def send(self, text: str) -> str:
        services = self._sessions.services
        services.reload()
        await services.project.configure(services.settings)
        context = [] if is_slash_command(text) else await self._mentions.quote(text, ())
        agent, turn_id = await self._sessions.send(self.agent, text, context)
        if agent is not self.agent:
            self.agent = agent
            self._viewer.follow(agent.session.id, self._sessions.replay(agent))
        return turn_id

    async def cancel(self) -> None:
        await self.agent.cancel()

    async def status(self) -> StatusResult:
        return status_of(self._sessions.services, self.agent)

    async def complete(self, text: str) -> Completions:
        return await self._completer.complete(text)


async def run_chat(job: Job) -> int:
    defaults = {} if sys.stdin.isatty() else UNATTENDED_DEFAULTS
    load = partial(load_configuration, job.root, defaults=defaults, flags=job.flags)
    if is_interactive(job) and (problem := choose_endpoint(load().settings).key_problem):
        from lsp_agent.terminal.setup import run_setup

        say(f"Welcome to lsp-agent. {problem}\nThat setup starts now, and the chat after it. Ctrl-C leaves.\n")
        if failure := await run_setup(job.flags.get("model")):
            return failure
    viewer = choose_viewer(job, load().settings)
    link: LocalLink | None = None

    def sink(emitted: Emitted) -> None:
        if link and (emitted.session_id == link.agent.session.id or isinstance(emitted.event, Notice)):
            viewer.hear(emitted)

    async with without_editor(job.root, load, sink, viewer if is_interactive(job) else None) as sessions:
        sessions.services.reasoning.shown = job.thinking or job.output_format == "events"
        code = await viewer.run(link := LocalLink(sessions, job, viewer))
        if is_interactive(job) and link.agent.session.turns:
            say(f"To go on: lsp-agent --resume {link.agent.session.id}")
        return code
