"""One run of one agent through the workload, timed from the model's side of the wire."""

import json
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from eval.speed import workload
from eval.speed.agents import Agent, LspAgent, Setting
from tests.rig.chat_messages import text_of, tools_of
from tests.rig.scripted_model import Call, Request, ScriptedModel

_TIMEOUT_SECONDS = 180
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


@dataclass(frozen=True)
class Trial:
    start_ms: float
    prompt_bytes: int
    tool_count: int
    memory_bytes: int
    steps: list[Step]


@dataclass(frozen=True)
class Bench:
    scratch: Path
    sources: Path
    search_path: str

    def run(self, agent: Agent, checks: bool) -> Trial:
        """The workspace is new for each run. The home is kept, as a user's is, with whatever it caches."""
        folder = self.scratch / f"{agent.name}-{'checks' if checks else 'plain'}"
        home, workspace, log = folder / "home", folder / "project", folder / "output.log"
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        shutil.rmtree(workspace, ignore_errors=True)
        shutil.copytree(self.sources, workspace)
        actions = workload.plan(agent, workspace)
        # The peers are set up for a generic endpoint, so DeepSeek's own rules bind only us.
        ours = isinstance(agent, LspAgent)
        with ScriptedModel(require_reasoning=ours, allow_openai_fields=not ours) as model:
            setting = Setting(home, workspace, model, checks, steps=len(actions) + _SPARE_STEPS)
            arguments, variables = agent.configure(setting)
            turn = _Turn(actions)
            model.script(*[turn.answer] * setting.steps)
            status = turn.run([*agent.command, *arguments], self._environment(setting) | variables, workspace, log)
        if problem := turn.problem(status, workspace):
            output = log.read_text(errors="replace")[-_LOG_TAIL_CHARACTERS:]
            raise TrialFailed(f"{problem}\nRefused by the model: {sorted(set(model.refusals))}\n{output}")
        return turn.measure(agent.reach)

    def _environment(self, setting: Setting) -> dict[str, str]:
        return {
            "PATH": self.search_path,
            "HOME": str(setting.home),
            "TMPDIR": str(setting.home / "tmp"),
            "LANG": "C.UTF-8",
            # A stray request stops at the model, which refuses it.
            "HTTPS_PROXY": setting.model.origin,
            "NO_PROXY": "127.0.0.1",
        }


class _Turn:
    """Plays the model's part against one process."""

    def __init__(self, actions: list[workload.Action]) -> None:
        self._actions = actions
        self._requests: list[Request] = []
        self._processes: list[psutil.Process] = []
        self._memory_bytes = 0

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
            # A language server that outlived its agent would take a core from the next run.
            for process in [*self._processes, *self._process_tree()]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._process.wait()

    def answer(self, request: Request) -> Call | str:
        if not tools_of(request.body):
            # opencode asks for a title beside the turn.
            return "Benchmark"
        done = len(self._requests)
        self._requests.append(request)
        if done < len(self._actions):
            return self._actions[done].call
        # The agent is waiting for this answer, so its servers are still up, and no step is being timed.
        self._processes = self._process_tree()
        self._memory_bytes = sum(map(_resident_bytes, self._processes))
        return "Done."

    def problem(self, status: int | None, workspace: Path) -> str | None:
        if status is None:
            return f"it was still running after {_TIMEOUT_SECONDS} s"
        if status != 0:
            return f"it exited with status {status}"
        # An agent may ask once more at the end, about the errors that the workload leaves behind.
        if len(self._requests) - len(self._actions) not in (1, 2):
            return f"it made {len(self._requests)} requests, not {len(self._actions) + 1}"
        for action, request in zip(self._actions, self._requests[1:], strict=False):
            if action.evidence not in request.news:
                return f"its {action.tool} did not find {action.evidence!r}\n{request.news}"
        return None if workload.edits_landed(workspace) else "its edits did not reach the disk"

    def measure(self, reach: workload.Reach | None) -> Trial:
        steps = []
        for action, asked, told in zip(self._actions, self._requests, self._requests[1:], strict=False):
            assert asked.answered is not None
            held = reach is not None and workload.holds_seeded_error(told.news, action.cycle, reach)
            steps.append(Step(action.tool, action.cycle, (told.received - asked.answered) * 1000, held))
        first = self._requests[0]
        return Trial(
            start_ms=(first.received - self._started) * 1000,
            prompt_bytes=_prompt_bytes(first),
            tool_count=len(tools_of(first.body)),
            memory_bytes=self._memory_bytes,
            steps=steps,
        )

    def _process_tree(self) -> list[psutil.Process]:
        try:
            return [self._process, *self._process.children(recursive=True)]
        except psutil.NoSuchProcess:
            return []


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.NoSuchProcess:
        return 0


def _prompt_bytes(request: Request) -> int:
    system = [text_of(message) for message in request.messages if message["role"] in ("system", "developer")]
    schemas = json.dumps(tools_of(request.body), ensure_ascii=False, separators=(",", ":"))
    return len("".join([*system, schemas]).encode())
