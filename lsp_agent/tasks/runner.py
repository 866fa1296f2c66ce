"""Drive a task: the gate, an attempt, the gate again, until it passes or a limit is met.

Each step reads the timeline, opens an agent, and ends by adding to the timeline. So a start after a crash takes the
same path as any other, and nothing that an attempt left in a shell or running can sway the gate.
"""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct, field

from lsp_agent.agent.session import Session
from lsp_agent.agent.tool import ToolError
from lsp_agent.guard.gate import NotPermittedError
from lsp_agent.models.keys import without_keys
from lsp_agent.system.database import StorageError
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.locks import try_lock
from lsp_agent.system.paths import project_record
from lsp_agent.tasks.attempt import Attempt, usage_of
from lsp_agent.tasks.store import Tasks
from lsp_agent.tasks.task import Task, TaskError
from lsp_agent.tasks.timeline import AttemptEnded, AttemptStarted, Ended, Entry, GateRan, Resumed, Timeline
from lsp_agent.tasks.worker import OpenAgent
from lsp_agent.tasks.worktrees import Worktrees
from lsp_agent.text.document import displayable
from lsp_agent.text.phrases import count, list_names

_WATCH_SECONDS = 0.25
_ADVICE_FOR_THE_MODEL = re.compile(r" (Carry on without it|Do not try it)[^.]*\.")


class BusyError(TaskError):
    """Another runner is in the way, and the task is as it was."""


class Runner(Struct):
    tasks: Tasks
    worktrees: Worktrees
    open_agent: OpenAgent
    report: Callable[[Task, Entry], None]

    async def drive(self, task: Task) -> Task | None:
        """To its end; None if it is over already. If this is cancelled, or storage fails, the task stays open."""
        with self.holding(task):
            if not (task := self.tasks.get(task.id)).is_open:
                return None
            with self._alone_in_folder(task):
                await _Run(self, task).to_the_end()
            await self._tidy(task := self.tasks.get(task.id))
            return task

    @contextlib.contextmanager
    def holding(self, task: Task) -> Iterator[None]:
        if (lock := self.tasks.lock(task)) is None:
            raise BusyError(f"Another lsp-agent is running task {task.id}.")
        with contextlib.closing(lock):
            yield

    @contextlib.contextmanager
    def _alone_in_folder(self, task: Task) -> Iterator[None]:
        """One task's gate would otherwise judge another's half-done work."""
        if task.brief.worktree or task.state == "cancelling":
            yield
        elif lock := try_lock(project_record("locks", task.root), _WATCH_SECONDS):
            with contextlib.closing(lock):
                yield
        else:
            raise BusyError(f"Task {task.id} has to wait, as another is running in {task.root}.")

    async def _tidy(self, task: Task) -> None:
        """An automation would leave a worktree for each time that it found nothing to do."""
        if task.automation and task.state == "done" and (worktree := self.tasks.timeline(task).worktree):
            with contextlib.suppress(TaskError):
                if await self.worktrees.is_untouched(task, worktree):
                    await self.worktrees.remove(task, worktree)


class _Run(Struct):
    """One runner's part of a task."""

    runner: Runner
    task: Task
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    """The task has been cancelled, or is out of time."""
    charged: float = field(default_factory=time.monotonic)
    """Up to when its time has been counted."""

    async def to_the_end(self) -> None:
        watching = asyncio.create_task(self._watch())
        try:
            if self.task.state == "open" and self.runner.tasks.timeline(self.task).since_reopened.entries:
                self._record(Resumed())
            while self._charge_time().is_open:
                self._record(*await self._step(self.runner.tasks.timeline(self.task)))
        except StorageError:
            raise
        except (ExplainedError, OSError) as error:
            failed = Ended("failed", without_keys(displayable(str(error))))
            self._record(_halt(self.task) or failed)
        finally:
            watching.cancel()

    async def _step(self, timeline: Timeline) -> list[Entry]:
        task, stage, worktree = self.task, timeline.stage, timeline.worktree
        if not isinstance(stage, AttemptStarted) and (ended := _ending(task, timeline)):
            return [ended]
        if task.brief.worktree and not worktree:
            return [await self.runner.worktrees.make(task)]
        folder = Path(worktree.folder) if worktree else task.root
        if not folder.is_dir():
            raise TaskError(f"{folder} is gone.")
        if worktree and isinstance(timeline.entries[-1], Resumed):
            await self.runner.worktrees.unlock(task)
        if isinstance(stage, AttemptStarted | GateRan):
            return await self._attempt(folder, timeline)
        return await self._gate(folder)

    async def _attempt(self, folder: Path, timeline: Timeline) -> list[Entry]:
        tasks, started = self.runner.tasks, timeline.stage
        async with self.runner.open_agent(self.task, folder, self._cost_left(folder, timeline)) as worker:
            attempt = Attempt(tasks, self.task, folder, worker)
            if not isinstance(started, AttemptStarted):
                self.runner.report(self.task, started := await attempt.start(timeline))
            return await attempt.finish(started, timeline, self.stop)

    async def _gate(self, folder: Path) -> list[Entry]:
        brief, began = self.task.brief, time.monotonic()
        async with self.runner.open_agent(self.task, folder, None) as worker:
            running = asyncio.ensure_future(worker.run(brief.gate, brief.gate_timeout))
            stopping = asyncio.ensure_future(self.stop.wait())
            try:
                await asyncio.wait([running, stopping], return_when=asyncio.FIRST_COMPLETED)
            finally:
                stopping.cancel()
                running.cancel()
                await asyncio.wait([running])
        if running.cancelled():
            return []
        try:
            passed, output = True, running.result()
        except ToolError as error:
            passed, output = False, str(error)
        except NotPermittedError as error:
            raise TaskError(f"The gate may not run. {_ADVICE_FOR_THE_MODEL.sub('', str(error))}") from None
        return [GateRan(passed, without_keys(displayable(output)), round(time.monotonic() - began, 1))]

    def _cost_left(self, folder: Path, timeline: Timeline) -> float | None:
        brief, usage = self.task.brief, timeline.since_reopened.usage
        if isinstance(started := timeline.stage, AttemptStarted):
            (session := Session(self.runner.tasks.database, folder, self.task.id)).catch_up()
            usage += usage_of(session.history[started.place :])
        if usage.cost_usd is None:
            return None if brief.max_cost is None else 0
        return max(brief.cost_limit - usage.cost_usd, 0)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with contextlib.suppress(StorageError):
                self._charge_time()

    def _charge_time(self) -> Task:
        """Returns the task as it now stands. Time is stored as it passes, so that crashes do not lift the limit."""
        now, tasks = time.monotonic(), self.runner.tasks
        tasks.charge(self.task, now - self.charged)
        self.task, self.charged = tasks.get(self.task.id), now
        if _halt(self.task):
            self.stop.set()
        return self.task

    def _record(self, *entries: Entry) -> None:
        self.runner.tasks.record(self.task, *entries)
        for entry in entries:
            self.runner.report(self.task, entry)


def _halt(task: Task) -> Ended | None:
    """What ends a task in the middle of a step."""
    if task.state == "cancelling":
        return Ended("cancelled", "It was cancelled.")
    if task.seconds >= task.brief.timeout:
        return Ended("failed", f"It used up its {task.brief.timeout:g} s.")
    return None


def _ending(task: Task, timeline: Timeline) -> Ended | None:
    """What ends a task between steps."""
    if timeline.proves_done:
        touched = timeline.gate_files and f" The agent changed what it may run: {list_names(timeline.gate_files)}."
        return Ended("done", f"The gate passed.{touched or ''}")
    brief, attempts = task.brief, timeline.since_reopened.all(AttemptEnded)
    if (halt := _halt(task)) or not (attempts and isinstance(timeline.stage, GateRan)):
        return halt
    cost, last = timeline.since_reopened.usage.cost_usd, attempts[-1]
    if brief.max_cost is not None and cost is None:
        return Ended("failed", "It has a limit on its cost, and the model has no `price` in the settings.")
    if cost is not None and cost >= brief.cost_limit:
        return Ended("failed", f"It spent ${cost:.4f}, and its limit is ${brief.cost_limit:g}.")
    if last.error and not last.steps:
        return Ended("failed", last.error)
    if len(attempts) >= brief.max_attempts:
        return Ended("failed", f"It was not done after {count(len(attempts), 'attempt')}.")
    return None
