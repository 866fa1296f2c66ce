"""Tasks and their evidence, for people and as JSON."""

import os
import textwrap
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from lsp_agent.agent.session import title_of
from lsp_agent.models.messages import describe_usage
from lsp_agent.tasks.store import Tasks
from lsp_agent.tasks.task import Task
from lsp_agent.tasks.timeline import (
    AttemptEnded,
    AttemptStarted,
    Ended,
    Entry,
    GateRan,
    PullRequest,
    Reopened,
    Resumed,
    Worktree,
)
from lsp_agent.text.phrases import count

_OUTPUT_LINES = 15


def _status(tasks: Tasks, task: Task) -> str:
    if task.state != "open":
        return task.state
    return "running" if tasks.is_running(task) else "interrupted" if task.seconds else "queued"


def line(tasks: Tasks, task: Task) -> str:
    """For `tasks list`."""
    next_run = f" (next {_time(task.due, task.recurrence.zone)})" if task.recurrence and task.due else ""
    run_of = f" (a run of {task.automation})" if task.automation else ""
    return f"{task.id}  {_status(tasks, task):<11}  {title_of(task.brief.goal)}{next_run}{run_of}"


def summary(tasks: Tasks, task: Task) -> dict[str, Any]:
    timeline, recurrence = tasks.timeline(task), task.recurrence
    zone, worktree = recurrence.zone if recurrence else None, timeline.worktree
    return {
        "id": task.id,
        "root": str(task.root),
        "status": _status(tasks, task),
        "reason": timeline.entries[-1].reason if timeline.entries and isinstance(timeline.entries[-1], Ended) else None,
        **msgspec.to_builtins(task.brief),
        "folder": worktree.folder if worktree else None if task.brief.worktree else str(task.root),
        "branch": worktree and worktree.branch,
        "added": _time(task.added),
        "schedule": recurrence and recurrence.rule,
        "zone": zone,
        "next_run": _time(task.due, zone) if recurrence and task.due else None,
        "automation": task.automation,
        "occurrence": task.occurrence and _time(task.occurrence),
        "attempts": len(timeline.all(AttemptStarted)),
        "seconds": round(task.seconds, 1),
        "cost_usd": timeline.usage.cost_usd,
        "gate_files": timeline.gate_files,
        "pull_requests": [each.url for each in timeline.all(PullRequest)],
    }


def details(tasks: Tasks, task: Task) -> dict[str, Any]:
    timeline = tasks.timeline(task)
    entries = zip(timeline.times, timeline.entries, strict=True)
    return summary(tasks, task) | {
        "timeline": [{"time": _time(when), **msgspec.to_builtins(entry)} for when, entry in entries],
        "runs": [summary(tasks, run) for run in tasks.runs(task)],
    }


def page(tasks: Tasks, task: Task) -> str:
    """For `tasks show`."""
    brief, timeline = task.brief, tasks.timeline(task)
    worktree, cost = timeline.worktree, f"${brief.cost_limit:g}{'' if brief.max_cost else ' if prices are known'}"
    facts = {
        "Goal": brief.goal,
        "Gate": brief.gate,
        "Project": task.root,
        "Worktree": worktree and worktree.path + ("" if os.path.exists(worktree.path) else " (removed)"),
        "Schedule": task.recurrence,
        "Limits": f"{count(brief.max_attempts, 'attempt')}, {brief.timeout:g} s, {cost}",
        "Used": timeline.entries and f"{task.seconds:.0f} s, {describe_usage(timeline.usage)}",
    }
    heading = [line(tasks, task), *(f"{name}: {_hanging(str(value))}" for name, value in facts.items() if value)]
    evidence = [
        f"{_time(when)}  {entry_text(entry)}" for when, entry in zip(timeline.times, timeline.entries, strict=True)
    ]
    runs = [f"{_time(run.added)}  {line(tasks, run)}" for run in tasks.runs(task)]
    return "\n".join([*heading, "", *evidence, *runs]).rstrip()


def entry_text(entry: Entry) -> str:
    return _hanging("\n".join(filter(None, _lines(entry))))


def _lines(entry: Entry) -> list[str]:
    match entry:
        case Worktree():
            return [f"Made the worktree {entry.path}, on {entry.branch} from {entry.commit[:12]}."]
        case GateRan():
            tail = entry.output.splitlines()[-_OUTPUT_LINES:]
            return [f"The gate {'passed' if entry.passed else 'failed'} in {entry.seconds:g} s.", *_quoted(tail)]
        case AttemptStarted():
            return [f"Attempt {entry.number} started."]
        case PullRequest():
            return [f"Opened {entry.url}"]
        case AttemptEnded():
            lists = {
                "Changed": entry.changed_files,
                "Not recorded": entry.unrecorded,
                "The gate may run": [f"{name} ({how})" for name, how in entry.gate_files.items()],
                "Not approved": entry.denied,
            }
            return [
                f"Attempt {entry.number} ended after {count(entry.steps, 'step')}: {entry.error or entry.status}",
                *(f"{name}: {', '.join(items)}" for name, items in lists.items() if items),
                *_quoted(entry.text.splitlines()),
            ]
        case Resumed():
            return ["Resumed after an interruption."]
        case Reopened():
            return ["Reopened, with its limits afresh."]
        case Ended():
            return [f"{entry.status.capitalize()}. {entry.reason}"]


def _quoted(lines: list[str]) -> list[str]:
    """So that neither a model nor a test can write what passes for evidence."""
    return [f"| {each}" for each in lines]


def _hanging(text: str) -> str:
    return textwrap.indent(text, "    ").lstrip()


def _time(instant: float, zone: str | None = None) -> str:
    return datetime.fromtimestamp(instant).astimezone(ZoneInfo(zone) if zone else None).isoformat(timespec="seconds")
