"""`task`, through which the model hands work to sub-agents."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta

from lsp_agent.agent.subagents import Assignment, Crew, Job
from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn

MAX_TASKS = 64
_USUAL = Assignment("")
_DESCRIPTION = (
    "Delegate to a sub-agent, which starts with no knowledge of this conversation and returns one report. It pays "
    "before you have read the material, for parts that are independent. Several spawns in one step run side by side. "
    "Give each its own files to change."
)


class TaskArguments(Arguments, frozen=True):
    action: Literal["spawn", "wait", "result", "cancel"] = "spawn"
    prompt: Annotated[str, Meta(description="spawn: all that it needs to know, and what to report")] = ""
    profile: str = _USUAL.profile
    description: Annotated[str, Meta(description="spawn: a few words for the user")] = ""
    background: Annotated[bool, Meta(description="spawn: return its id at once, and not its report")] = False
    max_steps: Annotated[int, Meta(ge=1)] = _USUAL.steps
    max_tokens: Annotated[int, Meta(ge=1)] = _USUAL.tokens
    timeout: Annotated[float, Meta(gt=0, le=86_400, description="Seconds, for the task or the wait")] | None = None
    ids: Annotated[tuple[int, ...], Meta(description="wait, result, cancel: by default, all that are owed")] = ()

    @property
    def subject(self) -> str:
        """So a rule can name a profile."""
        return self.profile if self.action == "spawn" else self.action


def delegating_tools(crew_of: Callable[[Turn], Crew]) -> list[Tool[Any]]:
    async def task(arguments: TaskArguments, turn: Turn) -> str:
        crew = crew_of(turn)
        jobs = [_spawn(crew, arguments)] if arguments.action == "spawn" else _chosen(crew, arguments.ids)
        match arguments.action:
            case "spawn" if arguments.background:
                return f"Started, with the id {jobs[0].number}. Its report comes before your turn ends, or on wait."
            case "spawn":
                await crew.wait_until_spoken_to(jobs)
            case "wait":
                await crew.wait_until_spoken_to(jobs, arguments.timeout)
            case "cancel":
                await crew.cancel(jobs)
        return crew.reports(jobs)

    return [Tool("task", _DESCRIPTION, TaskArguments, task, "read")]


def _spawn(crew: Crew, given: TaskArguments) -> Job:
    if not given.prompt.strip():
        raise ToolError("spawn needs a `prompt`.")
    if len(crew.jobs) >= MAX_TASKS:
        raise ToolError(f"A turn can have at most {MAX_TASKS} tasks. Do the rest yourself.")
    seconds = given.timeout or _USUAL.seconds
    return crew.spawn(
        Assignment(given.prompt, given.profile, given.description, given.max_steps, given.max_tokens, seconds)
    )


def _chosen(crew: Crew, ids: tuple[int, ...]) -> list[Job]:
    if unknown := [number for number in ids if not 1 <= number <= len(crew.jobs)]:
        raise ToolError(f"This turn has no task {unknown[0]}. A task ends with the turn that started it.")
    if not (jobs := [crew.jobs[number - 1] for number in ids] or [job for job in crew.jobs if not job.collected]):
        raise ToolError("No task owes a report.")
    return jobs
