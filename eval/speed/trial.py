"""One run of one agent through the workload, timed from the model's side of the wire."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from eval.speed import processes, provision
from eval.speed.agents import Agent, Setting, Setup
from eval.speed.workload import LONG_CYCLES, Action, Reach, Workload, sandbox_actions
from tests.rig.chat_messages import text_of, tools_of
from tests.rig.scripted_model import Call, Request, ScriptedModel

_TIMEOUT_SECONDS = 600
EARLY_STEPS = 20
_SPARE_STEPS = 5
_LOG_TAIL_CHARACTERS = 600


class TrialFailed(Exception):
    """The agent did not do the work, so its times mean nothing."""


@dataclass(frozen=True)
class Step:
    tool: str
    cycle: int
    ms: float
    held_seeded_error: bool
    is_command: bool


@dataclass(frozen=True)
class Trial:
    start_ms: float
    prompt_bytes: int
    tool_count: int
    memory_bytes: int
    steps: list[Step]
    early_memory_bytes: int
    tokens: list[tuple[int, int]]
    """Of each request: all of them, and those that the model had cached."""
    extending: int
    """How many requests extended the one before, with the first."""


@dataclass(frozen=True)
class Bench:
    scratch: Path
    sources: Path
    search_path: str
    workload: Workload
    extra_files: Mapping[str, str] = field(default_factory=dict)
    """Texts to add to each workspace, by relative path."""

    @classmethod
    def provide(cls, scratch: Path, workload: Workload, programs: Mapping[str, Path] | None = None) -> "Bench":
        sources = provision.fetch_sources(scratch / "sources", workload.requirement, workload.padding)
        return cls(scratch, sources, provision.link_programs(scratch / "bin", programs or {}), workload)

    def describe(self) -> str:
        padding = f" and {self.workload.padding:,} small files" if self.workload.padding else ""
        return f"{self.workload.requirement} ({provision.count_lines(self.sources):,} lines of Python){padding}"

    def lay_out(self, name: str) -> tuple[Path, Path]:
        """A home and a workspace. The workspace is new. The home is kept, as a user's is, with what it caches."""
        home, workspace = self.scratch / name / "home", self.scratch / name / "project"
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        shutil.rmtree(workspace, ignore_errors=True)
        shutil.copytree(self.sources, workspace, ignore=shutil.ignore_patterns(provision.PADDING))
        if self.workload.padding:  # Nothing edits it, and links are made far sooner than copies.
            shutil.copytree(self.sources / provision.PADDING, workspace / provision.PADDING, copy_function=os.link)
        for path, text in self.extra_files.items():
            (workspace / path).parent.mkdir(exist_ok=True)
            (workspace / path).write_text(text, encoding="utf-8")
        return home, workspace

    def run(self, agent: Agent, checks: bool, sandbox: bool = False, long: bool = False) -> Trial:
        setup = Setup(checks, sandbox, long)
        workload = replace(self.workload, cycles=LONG_CYCLES) if long else self.workload
        home, workspace = self.lay_out(f"{agent.name}-{setup.label}")
        log = home.with_name("output.log")
        # Codex leaves /tmp open.
        with agent.model() as model, tempfile.TemporaryDirectory(dir="/var/tmp") as outside:
            actions = workload.plan(agent, workspace) + (sandbox_actions(agent, outside) if sandbox else [])
            setting = Setting(home, workspace, model, self.workload.prompt, setup, steps=len(actions) + _SPARE_STEPS)
            arguments, variables = agent.configure(setting)
            turn = _Turn(workload, actions)
            model.script(*[turn.answer] * setting.steps)
            status = turn.run([*agent.command, *arguments], self.environment(home, model) | variables, workspace, log)
        if problem := turn.problem(status, workspace):
            raise TrialFailed(f"{problem}\nRefused by the model: {sorted(set(model.refusals))}\n{log_tail(log)}")
        return turn.measure(agent.reach, agent.bash("true").name)

    def environment(self, home: Path, model: ScriptedModel) -> dict[str, str]:
        return {
            "PATH": self.search_path,
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "LANG": "C.UTF-8",
            # A stray request stops at the model, which refuses it.
            "HTTPS_PROXY": model.origin,
            "NO_PROXY": "127.0.0.1",
        }


class _Turn:
    """Plays the model's part against one process."""

    def __init__(self, workload: Workload, actions: list[Action]) -> None:
        self._workload = workload
        self._actions = actions
        self._requests: list[Request] = []
        self._processes: list[psutil.Process] = []
        self._memory_bytes = self._early_memory_bytes = 0

    def run(self, command: list[str], environment: dict[str, str], cwd: Path, log: Path) -> int | None:
        """The exit status, or None after a timeout."""
        with log.open("wb") as output:
            self._started = time.perf_counter()
            self._process = psutil.Popen(
                command, env=environment, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            return int(self._process.wait(_TIMEOUT_SECONDS))
        except psutil.TimeoutExpired:
            return None
        finally:
            processes.kill([*self._processes, *processes.tree(self._process)])
            self._process.wait()

    def answer(self, request: Request) -> Call | str:
        if not tools_of(request.body):
            # opencode asks for a title beside the turn.
            return "Benchmark"
        done = len(self._requests)
        self._requests.append(request)
        if done == EARLY_STEPS:
            self._early_memory_bytes = sum(map(processes.resident_bytes, processes.tree(self._process)))
        if done < len(self._actions):
            return self._actions[done].call
        # The agent is waiting for this answer, so its servers are still up, and no step is being timed.
        self._processes = processes.tree(self._process)
        self._memory_bytes = sum(map(processes.resident_bytes, self._processes))
        return "Done."

    def problem(self, status: int | None, workspace: Path) -> str | None:
        if status is None:
            return f"it was still running after {_TIMEOUT_SECONDS} s"
        if status != 0:
            return f"it exited with status {status}"
        # An agent may ask again at the end, about what a pending check found and the errors that are left.
        if len(self._requests) <= len(self._actions):
            return f"it made {len(self._requests)} requests, not {len(self._actions) + 1}"
        for action, request in zip(self._actions, self._requests[1:], strict=False):
            if action.evidence not in request.news:
                return f"its {action.tool} did not find {action.evidence!r}\n{request.news}"
        return None if self._workload.edits_landed(workspace) else "its edits did not reach the disk"

    def measure(self, reach: Reach | None, shell: str) -> Trial:
        """`shell` names the tool that runs commands."""
        steps = []
        for action, asked, told in zip(self._actions, self._requests, self._requests[1:], strict=False):
            assert asked.answered is not None
            held = reach is not None and self._workload.holds_seeded_error(told.news, action.cycle, reach)
            ms = (told.received - asked.answered) * 1000
            steps.append(Step(action.tool, action.cycle, ms, held, action.call.name == shell))
        first = self._requests[0]
        return Trial(
            start_ms=(first.received - self._started) * 1000,
            prompt_bytes=_prompt_bytes(first),
            tool_count=len(tools_of(first.body)),
            memory_bytes=self._memory_bytes,
            steps=steps,
            early_memory_bytes=self._early_memory_bytes,
            tokens=[(request.prompt_tokens, request.cached_tokens) for request in self._requests],
            extending=sum(request.extends_previous for request in self._requests),
        )


def log_tail(log: Path) -> str:
    return log.read_text(errors="replace")[-_LOG_TAIL_CHARACTERS:]


def _prompt_bytes(request: Request) -> int:
    system = [text_of(message) for message in request.messages if message["role"] in ("system", "developer")]
    schemas = json.dumps(tools_of(request.body), ensure_ascii=False, separators=(",", ":"))
    return len("".join([*system, schemas]).encode())
