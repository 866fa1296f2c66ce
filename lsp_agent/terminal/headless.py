"""`lsp-agent -p`: one turn, with nobody to ask."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from lsp_agent.agent import events
from lsp_agent.agent.agent import Agent
from lsp_agent.agent.events import Emitted, TurnEnded
from lsp_agent.config.layers import load_configuration
from lsp_agent.models.messages import describe_usage
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.protocol.events import EventEncoder
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.signals import on_termination
from lsp_agent.terminal.output import say, warn
from lsp_agent.terminal.without_editor import without_editor

UNATTENDED_DEFAULTS = {"mode": "auto"}


class Job(Struct):
    root: Path
    flags: dict[str, Any] = {}
    resume: str | None = None
    latest: bool = False
    output_format: Literal["text", "json", "events"] = "text"
    thinking: bool = False
    verbose: bool = False
    timeout: float | None = None

    def agent(self, sessions: Sessions) -> Agent:
        return sessions.agent(self.resume) if self.resume is not None or self.latest else sessions.new_agent()


class Screen:
    """One turn. The answer goes to stdout, and everything on the way to it to stderr."""

    def __init__(self, job: Job, encoder: EventEncoder) -> None:
        self._job, self._encoder = job, encoder
        self._mid_thought = False
        self._narrate = job.verbose or (job.output_format == "text" and sys.stderr.isatty())
        self.ended: asyncio.Future[TurnEnded] = asyncio.get_running_loop().create_future()

    def __call__(self, emitted: Emitted) -> None:
        event = emitted.event
        if self._job.output_format == "events":
            say(json.dumps(self._encoder.encode(emitted)))
        if isinstance(event, events.Reasoning):
            if self._job.thinking and event.text:
                warn(event.text, end="")
                self._mid_thought = True
            return
        if self._mid_thought:
            warn("")
            self._mid_thought = False
        if isinstance(event, TurnEnded):
            self.ended.set_result(event)
        elif isinstance(event, events.Notice):
            warn(f"lsp-agent: {event.text}")
        elif self._narrate and (line := self._narration(event)):
            warn(line)

    def _narration(self, event: events.Event) -> str | None:
        match event:
            case events.ToolStarted():
                return f"> {event.title}"
            case events.ToolEnded() if self._job.verbose or event.failed:
                return _indented(event.output if self._job.verbose else event.gist)
            case events.Checked():
                return f"check: {event.status}" + ("" if event.status == "clean" else f"\n{_indented(event.text)}")
            case events.HookStarted():
                return f"hook: {event.text}"
            case events.Compacting():
                return "Compacting the conversation..."
            case events.Retrying():
                return event.text
        return None

    async def see_through(self, session_id: str, stop: asyncio.Event, cancel: Callable[[], Awaitable[None]]) -> int:
        """Wait for the turn's end, which `stop` or the timeout brings on. Returns the exit code."""
        stopping: asyncio.Future[Any] = asyncio.create_task(stop.wait())
        await asyncio.wait([self.ended, stopping], timeout=self._job.timeout, return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        stopped = "Interrupted."
        if not self.ended.done():
            stopped = stopped if stop.is_set() else f"Stopped by --timeout after {self._job.timeout:g} s."
            await cancel()
        ended = await self.ended
        self._conclude(session_id, ended, stopped if ended.status == "cancelled" else ended.error)
        return 1 if ended.status != "completed" else 3 if ended.denied else 0

    def _conclude(self, session_id: str, ended: TurnEnded, error: str | None) -> None:
        usage = ended.usage
        if self._job.output_format == "json":
            summary = {
                "session_id": session_id,
                "status": ended.status,
                "text": ended.text,
                "error": error,
                "steps": ended.steps,
                "usage": {"input": usage.input, "cached": usage.cached, "output": usage.output},
                "cost_usd": usage.cost_usd,
                "changed_files": ended.changed_files,
                "denied": ended.denied,
            }
            say(json.dumps(summary))
        elif self._job.output_format == "text" and ended.text:
            say(ended.text.strip("\n"))
        if ended.denied:
            warn(f"lsp-agent: not approved: {'; '.join(ended.denied)}. See --mode and --allow.")
        if error:
            warn(f"lsp-agent: {error}")
        if self._narrate and ended.steps:
            warn(f"Session {session_id}: {describe_usage(usage)}")


async def run_headless(job: Job, prompt: str) -> int:
    screen = Screen(job, EventEncoder())
    load = partial(load_configuration, job.root, defaults=UNATTENDED_DEFAULTS, flags=job.flags)
    async with without_editor(job.root, load, screen) as sessions:
        if (problem := choose_endpoint(sessions.services.settings).key_problem) and not prompt.startswith("/"):
            raise ExplainedError("\n".join([problem, *sessions.services.warnings]))
        stop = asyncio.Event()
        on_termination(stop.set)
        agent, _ = await sessions.send(job.agent(sessions), prompt)
        return await screen.see_through(agent.session.id, stop, agent.cancel)


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines())
