"""One run of one agent on one task, and the row that records it."""

import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec
import psutil

from eval.speed import provision
from eval.speed.agents import Agent, Setting, Setup
from eval.speed.trial import log_tail
from eval.suite.arms import Arm
from eval.suite.jail import Jail
from eval.suite.provider import Provider
from eval.suite.relay import Purse, Relay
from eval.suite.replay import count_restarts, replaying
from eval.suite.task import Task, write_files
from eval.suite.verifier import collect, fault_in
from lsp_agent.config.settings import Settings, WireFormat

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
    providers: Mapping[WireFormat | None, Provider] | None = None
    """By the format that an agent insists on. Without them, runs are replays."""
    confined: bool = True
    max_steps: int = 200
    timeout: float = 900
    replayed_as: str = Settings().model

    def run(self, task: Task, agent: Agent, arm: Arm) -> Row:
        if self.providers:
            return self._run(task, agent, arm, self.providers[agent.format])
        with replaying(task, agent, arm, self.replayed_as) as (provider, model):
            row = self._run(task, agent, arm, provider)
        row.model, row.restarts = SCRIPTED, count_restarts(model.requests)
        return row

    def _run(self, task: Task, agent: Agent, arm: Arm, provider: Provider) -> Row:
        relay = Relay(provider, self.purse, self.max_steps, agent.compaction_words)
        log = self._new_log(f"{task.name.replace('/', '-')}.{agent.name}.{arm.name}.")
        with tempfile.TemporaryDirectory(prefix="suite-") as scratch:
            jail = Jail.build(Path(scratch).resolve(), task.language, "agents", self.confined, Path(agent.command[0]))
            write_files(jail.project, task.fixture)
            provision.commit_all(jail.project, "Start")
            servers = {task.language.extension: task.language.server} if task.language.server else {}
            setting = Setting(jail.home, jail.project, relay, arm.prompt(task), Setup(arm.checks), self.max_steps)
            arguments, variables = agent.configure(
                replace(setting, choice=provider.choice, room=task.room, servers=servers)
            )
            ending, seconds = self._attempt(jail, [*agent.command, *arguments, *arm.arguments], variables, relay, log)
            left = collect(jail.project)
        excuse = relay.excuse if relay.steps else f"It asked nothing of the model. {log_tail(log)}"
        fault = excuse or fault_in(task, left, self.confined)
        return Row(
            task=task.name,
            kind=task.kind,
            agent=agent.name,
            arm=arm.name,
            model=provider.endpoint.name,
            outcome="void" if excuse else "failed" if fault else "passed",
            ending=ending,
            steps=relay.steps,
            compactions=relay.compactions,
            **msgspec.structs.asdict(relay.usage),
            seconds=round(seconds, 2),
            fault=fault,
            log=log.name,
        )

    def _new_log(self, prefix: str) -> Path:
        self.logs.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.logs, prefix=prefix, suffix=".log", delete=False) as made:
            return Path(made.name)

    def _attempt(
        self, jail: Jail, command: list[str], variables: dict[str, str], relay: Relay, log: Path
    ) -> tuple[str, float]:
        """How it ended, and after how many seconds."""
        started, ending = time.perf_counter(), None
        # The relay outlasts the agent, to count a response that is still under way.
        with ExitStack() as relaying, jail.running_with_port(command, variables, log, relay.port) as (process, port):
            relaying.enter_context(relay.serving(port.dup()))
            while not (ending or relay.limit) and time.perf_counter() - started < self.timeout:
                with suppress(psutil.TimeoutExpired):
                    status = process.wait(_POLL_SECONDS)
                    # lsp-agent is told the limit, and stops by itself before the relay has to refuse it.
                    stopped = "step limit" if relay.steps >= self.max_steps else f"exit {status}"
                    ending = stopped if status else "finished"
            return relay.limit or ending or "timeout", time.perf_counter() - started


def missing(task: Task, agent: Agent | None = None, arm: Arm | None = None) -> list[str]:
    """What this machine lacks for a run, or with no agent for the verifier."""
    checks = arm is not None and arm.checks
    programs = ["git", *task.language.programs, *(task.language.server[:1] if checks else ())]
    absent = [f"{name} is not on PATH" for name in programs if not shutil.which(name)]
    return absent + (agent.absent(checks) if agent else [])
