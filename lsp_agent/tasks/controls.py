"""Cancel, retry or remove a task."""

import asyncio
import contextlib
import os
import time

from lsp_agent.tasks.runner import BusyError, Runner
from lsp_agent.tasks.store import Tasks
from lsp_agent.tasks.task import Task, TaskError

_PATIENCE_SECONDS = 30


async def cancel(runner: Runner, task: Task) -> None:
    """Its runner sees the request and winds up. If it has none, we do."""
    tasks = runner.tasks
    if task.state == "scheduled":
        tasks.reschedule(task, "cancelled", None)
    running = [each for each in (task, *tasks.runs(task)) if each.is_open]
    if not running and task.state != "scheduled":
        raise TaskError(f"Task {task.id} is {task.state} already.")
    for each in running:
        tasks.ask_to_cancel(each)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while tasks.get(each.id).is_open:
            if time.monotonic() > deadline:
                raise TaskError(f"Task {each.id} has been told to stop, but its runner does not answer.")
            with contextlib.suppress(BusyError):
                await runner.drive(each)
            await asyncio.sleep(0)


def retry(tasks: Tasks, task: Task) -> None:
    if task.state not in ("failed", "cancelled"):
        raise TaskError(f"Task {task.id} has neither failed nor been cancelled.")
    if task.recurrence:
        # The clock may have been set back since its last run.
        after = max([time.time(), *(run.occurrence or 0 for run in tasks.runs(task))])
        tasks.reschedule(task, "scheduled", task.recurrence.first_after(after))
    else:
        tasks.reopen(task)


async def remove(runner: Runner, task: Task, *, keep_worktrees: bool) -> list[str]:
    """An automation goes with all of its runs. Sessions stay. Returns what else is kept."""
    tasks, kept = runner.tasks, []
    family = [*tasks.runs(task), task]
    if busy := next((each for each in family if tasks.is_running(each)), None):
        raise TaskError(f"Task {busy.id} is running. Cancel it first.")
    for each in () if keep_worktrees else family:
        if worktree := tasks.timeline(each).worktree:
            await runner.worktrees.refuse_if_unsaved(worktree)
    if task.state == "scheduled":
        tasks.reschedule(task, "cancelled", None)
    # A run may have been added meanwhile.
    for each in [*tasks.runs(task), task]:
        with runner.holding(each):
            kept += await _remove_worktree(runner, each, keep=keep_worktrees)
            tasks.delete(each)
    return kept


async def _remove_worktree(runner: Runner, task: Task, *, keep: bool) -> list[str]:
    if not (worktree := runner.tasks.timeline(task).worktree):
        if task.brief.worktree and task.seconds:
            with contextlib.suppress(TaskError):  # The repository is gone.
                await runner.worktrees.clear_remains(task)
        return []
    if keep:
        return [f"the worktree {worktree.path}"] if os.path.exists(worktree.path) else []
    return [f"the branch {worktree.branch}"] if await runner.worktrees.remove(task, worktree) else []
