"""`lsp-agent tasks`. Results go to stdout, and the evidence on the way to them to stderr."""

import asyncio
import contextlib
import json
import sys
import time
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from lsp_agent.agent.events import Emitted, Notice, ToolStarted
from lsp_agent.config.layers import load_configuration
from lsp_agent.models.keys import SECRET_VARIABLES
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.runtime.tasks import open_agent, refuse_mistaken_flags
from lsp_agent.system.database import open_database
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.processes import Processes
from lsp_agent.system.signals import on_termination
from lsp_agent.tasks import adding, controls, describing
from lsp_agent.tasks.runner import Runner
from lsp_agent.tasks.store import Tasks
from lsp_agent.tasks.task import Brief, Task, TaskError
from lsp_agent.tasks.timeline import Entry
from lsp_agent.tasks.worktrees import Worktrees
from lsp_agent.terminal.output import say, warn
from lsp_agent.terminal.without_editor import without_editor


async def run_tasks(root: Path, options: Namespace, flags: dict[str, Any]) -> int:
    processes = Processes(SECRET_VARIABLES)
    with contextlib.closing(open_database()) as database:
        working = asyncio.create_task(_TasksCommand(root, options, Tasks(database), Worktrees(processes)).act(flags))
        on_termination(working.cancel)
        await asyncio.wait([working])
        await processes.close()
    if working.cancelled():
        warn("lsp-agent: Interrupted. `tasks run` or `tasks run-due` carries on, and `tasks cancel` gives up.")
        return 1
    return working.result()


class _TasksCommand:
    def __init__(self, root: Path, options: Namespace, tasks: Tasks, worktrees: Worktrees) -> None:
        self._root, self._options, self._tasks = root, options, tasks
        self._runner = Runner(tasks, worktrees, partial(open_agent, without_editor, self._hear), self._report)
        # cron mails whatever is printed.
        self._narrate = options.verbose or options.action in ("run", "add") or sys.stderr.isatty()

    async def act(self, flags: dict[str, Any]) -> int:
        options, tasks = self._options, self._tasks
        match options.action:
            case None | "list":
                self._list()
                return 0
            case "run-due":
                return await self._run_due()
        task = await self._add(flags) if options.action == "add" else tasks.get(options.id)
        match options.action:
            case "add" if not options.run:
                self._print(describing.summary(tasks, task), task.id)
                if task.recurrence and not options.json:
                    warn(describing.line(tasks, task))
                if sys.stderr.isatty():
                    warn(f"It waits for an editor or for `tasks run-due`. To run it now: lsp-agent tasks run {task.id}")
            case "add" | "run":
                return await self._run(task)
            case "show":
                self._print(describing.details(tasks, task), describing.page(tasks, task))
            case "cancel":
                await controls.cancel(self._runner, task)
                self._conclude(tasks.get(task.id))
            case "retry":
                controls.retry(tasks, task)
                self._conclude(tasks.get(task.id))
            case "remove":
                kept = await controls.remove(self._runner, task, keep_worktrees=options.keep_worktree)
                self._print(
                    {"id": task.id, "kept": kept}, "\n".join([f"Removed {task.id}.", *map("Kept {}.".format, kept)])
                )
        return 0

    async def _add(self, flags: dict[str, Any]) -> Task:
        options = self._options
        flags = {name: value for name, value in flags.items() if name != "max_cost"}  # That is the task's own limit.
        configuration = load_configuration(self._root, flags=flags)
        key_problem = choose_endpoint(configuration.settings).key_problem
        carried = adding.carried_settings(configuration)
        given = {name: getattr(options, name, None) for name in Brief.__struct_fields__}
        brief = adding.read_brief(given | {"settings": msgspec.to_builtins(carried | flags)})
        recurrence, due = adding.read_schedule(options.schedule, options.zone, options.start)
        if flags.keys() & {"agent", "permissions"}:
            await refuse_mistaken_flags(without_editor, self._root, configuration)
        if brief.worktree:
            await self._runner.worktrees.head(self._root)
        if key_problem and not options.run:
            warn(f"lsp-agent: the task will fail as things are. {key_problem}")
        return self._tasks.add(self._root, brief, recurrence, due)

    def _list(self) -> None:
        tasks, everywhere = self._tasks, self._options.all
        listed = tasks.listed(None if everywhere else self._root)
        if listed or self._options.json:
            lines = (describing.line(tasks, task) + f"  [{task.root}]" * everywhere for task in listed)
            self._print([describing.summary(tasks, task) for task in listed], "\n".join(lines))
        else:
            warn("There are no tasks." if everywhere else f"{self._root} has no tasks.")

    async def _run(self, task: Task) -> int:
        if task.recurrence:
            task = self._tasks.run_now(task)
        elif task.state in ("failed", "cancelled"):
            raise TaskError(f"Task {task.id} is over, as {task.state}. `lsp-agent tasks retry {task.id}` reopens it.")
        self._conclude(task := await self._runner.drive(task) or self._tasks.get(task.id))
        return 0 if task.state == "done" else 1

    async def _run_due(self) -> int:
        tasks, failed = self._tasks, False
        for each in tasks.due(self._root if self._options.here else None, time.time()):
            try:
                task = tasks.claim(each, time.time()) if each.recurrence else each
                if task and (task := await self._runner.drive(task)):
                    self._conclude(task)
                    failed |= task.state == "failed"
            except TaskError:
                pass  # Another runner has it, or it has been removed meanwhile.
            except ExplainedError as error:
                warn(f"lsp-agent: task {each.id} has to wait. {error}")
                failed = True
        return int(failed)

    def _conclude(self, task: Task) -> None:
        summary, line = describing.summary(self._tasks, task), describing.line(self._tasks, task)
        self._print(summary, f"{line}  [{' '.join(summary['reason'].split())}]" if summary["reason"] else line)

    def _print(self, data: object, text: str) -> None:
        say(json.dumps(data) if self._options.json else text)

    def _report(self, task: Task, entry: Entry) -> None:
        if self._narrate:
            warn(f"{task.id}  {describing.entry_text(entry)}")

    def _hear(self, emitted: Emitted) -> None:
        if isinstance(emitted.event, Notice) and self._narrate:
            warn(f"lsp-agent: {emitted.event.text}")
        elif isinstance(emitted.event, ToolStarted) and self._options.verbose:
            warn(f"> {emitted.event.title}")
