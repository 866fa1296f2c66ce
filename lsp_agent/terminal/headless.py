"""`lsp-agent -p`: one turn, with nobody to ask."""

import asyncio
import json
import sys
from functools import partial
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from lsp_agent.agent import events
from lsp_agent.agent.events import Emitted, TurnEnded
from lsp_agent.config.layers import load_configuration
from lsp_agent.models.messages import describe_usage
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.protocol.events import EventEncoder
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.signals import on_termination
from lsp_agent.terminal.output import say, warn
from lsp_agent.terminal.unattended import unattended


class Job(Struct):
    prompt: str
    root: Path
    flags: dict[str, Any]
    resume: str | None
    latest: bool
    output_format: Literal["text", "json", "events"]
    thinking: bool
    verbose: bool
    timeout: float | None


class _Screen:
    """The answer goes to stdout, and everything on the way to it to stderr."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._encoder = EventEncoder()
        self._mid_thought = False
        self._narrate = job.verbose or (job.output_format == "text" and sys.stderr.isatty())
        self.ended: asyncio.Future[TurnEnded] = asyncio.get_running_loop().create_future()

    def __call__(self, emitted: Emitted) -> None:
        event = emitted.event
        if self._job.output_format == "events":
            say(json.dumps(self._encoder.encode(emitted)))
        if isinstance(event, events.Reasoning):
            if self._job.thinking:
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
                return _indented(event.output if self._job.verbose else event.output.partition("\n")[0])
            case events.Checked():
                return f"check: {event.status}" + ("" if event.status == "clean" else f"\n{_indented(event.text)}")
            case events.HookStarted():
                return f"hook: {event.text}"
            case events.Compacting():
                return "Compacting the conversation..."
            case events.Retrying():
                return f"Retrying in {event.delay:.1f} s: {event.reason}"
        return None

    def conclude(self, session_id: str, ended: TurnEnded, error: str | None) -> None:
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


async def run_headless(job: Job) -> int:
    screen, load = _Screen(job), partial(load_configuration, job.root, defaults={"mode": "auto"}, flags=job.flags)
    async with unattended(job.root, load, screen) as sessions:
        if (problem := choose_endpoint(sessions.services.settings).key_problem) and not job.prompt.startswith("/"):
            raise ExplainedError("\n".join([problem, *sessions.services.warnings]))
        agent = sessions.agent(job.resume) if job.resume is not None or job.latest else sessions.new_agent()
        stop = asyncio.Event()
        on_termination(stop.set)
        screen.ended.add_done_callback(lambda _: stop.set())
        agent, _ = await sessions.send(agent, job.prompt)
        stopped = "Interrupted."
        try:
            await asyncio.wait_for(stop.wait(), job.timeout)
        except TimeoutError:
            stopped = f"Stopped by --timeout after {job.timeout:g} s."
        await agent.cancel()
        ended = await screen.ended
        screen.conclude(agent.session.id, ended, stopped if ended.status == "cancelled" else ended.error)
    return 1 if ended.status != "completed" else 3 if ended.denied else 0


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines())
