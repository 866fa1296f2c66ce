"""`list_tasks` and `add_task`: work that outlives the session."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import asdict

from lsp_agent.agent.tool import Arguments, Inquiry, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.config.layers import Configuration
from lsp_agent.guard.questions import Answer, Option, Question
from lsp_agent.tasks import adding, describing
from lsp_agent.tasks.store import Tasks

_OPTIONS = Option("allow", "Add it"), Option("reject", "Do not")


class ListArguments(Arguments, frozen=True):
    id: Annotated[str, Meta(description="For that task's evidence")] = ""


class AddArguments(Arguments, frozen=True):
    goal: Annotated[str, Meta(description="Complete in itself, as the task has a session of its own")]
    gate: Annotated[str, Meta(description="A shell command that passes only once the goal is met")]
    worktree: Annotated[bool, Meta(description="Work on a git branch and checkout of its own, from HEAD")] = False
    schedule: Annotated[str, Meta(description="An RRULE, to repeat it")] | None = None
    zone: Annotated[str, Meta(description="The schedule's time zone, such as Europe/Berlin")] | None = None

    @property
    def subject(self) -> str:
        return self.goal


def scheduling_tools(tasks: Tasks, root: Path, configuration: Callable[[], Configuration]) -> list[Tool[Any]]:
    async def list_tasks(arguments: ListArguments, turn: Turn) -> str:
        if not arguments.id:
            return "\n".join(describing.line(tasks, task) for task in tasks.listed(root)) or "There are no tasks."
        if (task := tasks.get(arguments.id)).root != root:
            raise ToolError("That task belongs to another project.")
        return describing.page(tasks, task)

    async def add_task(arguments: AddArguments, turn: Turn) -> Inquiry:
        """It is a question and no permission, so that no mode, rule or hook can answer for the user."""
        if turn.mode == "plan":
            raise ToolError("Plan mode only reads, and a task would edit.")
        values, current = asdict(arguments), configuration()
        recurrence, due = adding.read_schedule(values.pop("schedule"), values.pop("zone"), None)
        settings = adding.carried_settings(current) | {"model": current.settings.model, "mode": "auto"}
        brief = adding.read_brief(values | {"settings": settings})

        def result(answer: Answer | None) -> str:
            if answer is None:
                raise ToolError("Not added, as nobody can be asked. The user can run `lsp-agent tasks add`.")
            if answer.choice != "allow":
                return f"The user does not want that task. {answer.feedback}".strip()
            return f"Added: {describing.line(tasks, tasks.add(root, brief, recurrence, due))}"

        when = f"on the schedule {recurrence}" if recurrence else "once"
        where = "in a worktree of its own" if brief.worktree else f"in {root}"
        reason = f"It runs {when}, {where}, unattended and in auto mode, and outlives this session"
        detail = f"Gate: {brief.gate}\n\n{brief.goal}"
        return Inquiry(Question("question", "Add this task?", _OPTIONS, reason, detail), result)

    adds = "Ask the user to add a durable task: an unattended agent works until a gate passes, once or on a schedule."
    return [
        Tool("list_tasks", "List this project's durable tasks and automations.", ListArguments, list_tasks, "read"),
        Tool("add_task", adds, AddArguments, add_task, "inquiry"),
    ]
