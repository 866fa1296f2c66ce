"""One run of one agent on one task, and the row that records it."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
import psutil

from eval.speed import provision
from eval.speed.agents import Agent, LspAgent, Setting, Setup
from eval.speed.trial import log_tail
from eval.suite.arms import Arm
from eval.suite.jail import Jail
from eval.suite.provider import Provider
from eval.suite.relay import Purse, Relay
from eval.suite.replay import count_restarts, replaying
from eval.suite.task import Task, write_files
from eval.suite.verifier import collect, fault_in

SCRIPTED = "scripted"
_POLL_SECONDS = 0.1


class Row(msgspec.Struct):
    task: str
    kind: str
    agent: str
    arm: str
    model: str
    outcome: Literal["passed", "failed", "void"]
    """A run is void if the cost cap or the provider cut it short, which says nothing of the agent."""
    ending: str
    steps: int
    """Every request: those of sub-agents, summaries and retries too."""
    compactions: int
    input: int
    cached: int
    output: int
    cost_usd: float | None
    seconds: float
    fault: str | None
    log: str
    restarts: int | None = None
    """In a replay, the requests that broke with the cached prefix. The first is one."""

    @property
    def label(self) -> str:
        return f"{self.task} {self.agent} {self.arm}"


@dataclass(frozen=True)
class Runner:
    logs: Path
    purse: Purse = field(default_factory=lambda: Purse(float("inf")))
    provider_for: Callable[[Agent], Provider] | None = None
    """None to replay."""
    confined: bool = True
    max_steps: int = 200
    timeout: float = 900

    def run(self, task: Task, agent: Agent, arm: Arm) -> Row:
        if self.provider_for:
            return self._run(task, agent, arm, self.provider_for(agent))
        with replaying(task, agent, arm) as (provider, model):
            row = self._run(task, agent, arm, provider)
        row.model, row.restarts = SCRIPTED, count_restarts(model.requests)
        return row

    def _run(self, task: Task, agent: Agent, arm: Arm, provider: Provider) -> Row:
        relay = Relay(provider, self.purse, self.max_steps, agent.compaction_words)
        self.logs.mkdir(parents=True, exist_ok=True)
        name = f"{task.name.replace('/', '-')}.{agent.name}.{arm.name}."
        with tempfile.NamedTemporaryFile(dir=self.logs, prefix=name, suffix=".log", delete=False) as made:
            log = Path(made.name)
        with tempfile.TemporaryDirectory(prefix="suite-") as scratch:
            jail = Jail.build(Path(scratch).resolve(), task.language, "agents", self.confined, _installed(agent))
            home, project = jail.folder / "home", jail.folder / "project"
            write_files(project, task.fixture)
            provision.commit_all(project, "Start")
            servers = {task.language.extension: task.language.server} if task.language.server else {}
            setting = Setting(
                home,
                project,
                relay,
                arm.prompt(task),
                Setup(arm.checks),
                self.max_steps,
                provider.choice,
                task.room,
                servers,
            )
            arguments, variables = agent.configure(setting)
            started = time.perf_counter()
            with (
                ExitStack() as relaying,
                jail.running_with_port([*agent.command, *arguments, *arm.arguments], variables, log, relay.port) as (
                    process,
                    listener,
                ),
            ):
                relaying.enter_context(relay.serving(listener.dup()))
                ending = self._wait(process, relay, started + self.timeout)
                seconds = round(time.perf_counter() - started, 2)
            left = collect(project)
        if relay.limit == "cost cap" or relay.outage:
            outcome, fault = "void", relay.outage or "The cost cap was reached."
        else:
            fault = fault_in(task, left, self.confined) if relay.steps else f"It asked nothing: {log_tail(log)}"
            outcome = "failed" if fault else "passed"
        usage = relay.usage
        return Row(
            *(task.name, task.kind, agent.name, arm.name, provider.endpoint.name, outcome if relay.steps else "void"),
            *(ending, relay.steps, relay.compactions, usage.input, usage.cached, usage.output, usage.cost_usd),
            *(seconds, fault, log.name),
        )

    def _wait(self, process: psutil.Popen, relay: Relay, deadline: float) -> str:
        while not relay.limit and time.perf_counter() < deadline:
            try:
                status = process.wait(_POLL_SECONDS)
            except psutil.TimeoutExpired:
                continue
            return relay.limit or (f"exit {status}" if status else "finished")
        return relay.limit or "timeout"


def missing(task: Task, agent: Agent | None = None, arm: Arm | None = None) -> list[str]:
    """What this machine lacks for a run, or with no agent for the verifier."""
    checks = arm is not None and arm.checks
    programs = [*task.language.programs, *(task.language.server[:1] if checks else ())]
    absent = [f"{name} is not on PATH" for name in programs if not shutil.which(name)]
    return absent + (agent.absent(checks) if agent else [])


def _installed(agent: Agent) -> list[Path]:
    program = Path(agent.command[0])
    if isinstance(agent, LspAgent):
        return [program.parent, program.parent.with_name("lib"), program.parent.with_name("pyvenv.cfg")]
    return [folder for folder in program.parents if folder.name == "node_modules"]
