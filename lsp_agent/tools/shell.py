"""`bash`: run a command to its end, or leave it running as a job."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Command, Tool
from lsp_agent.agent.turn import Turn
from lsp_agent.guard.actions import Need
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.tools.running.carrying import Carrying
from lsp_agent.tools.running.launcher import Launcher

if TYPE_CHECKING:
    from lsp_agent.tools.running.jobs import Jobs

Line = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
Needs = Annotated[Need, Meta(description="Ask the user for this, if the sandbox is in the way")]
Reason = Annotated[str, Meta(description="Why it needs that")]


class BashArguments(Arguments, frozen=True):
    command: Line
    timeout: Annotated[float, Meta(gt=0, description="Seconds; 120 by default")] = 120
    background: Annotated[bool, Meta(description="Return at once, with a log file to read")] = False
    needs: Needs | None = None
    reason: Reason = ""

    @property
    def subject(self) -> str:
        return self.command


def shell_tools(launcher: Launcher, carrying: Carrying, jobs: Callable[[], "Jobs"]) -> list[Tool[Any]]:
    async def bash(arguments: BashArguments, turn: Turn) -> Command:
        carried, script = carrying.of(turn), arguments.command
        course = carried.course()

        async def run(grant: Grant | None) -> str:
            shell = await launcher.shell()
            launch = carried.launch(shell, script, course, grant)
            if arguments.background:
                job = await jobs().start(script, launch, turn)
                stopping = json.dumps({"name": "stop_job", "arguments": {"job": job.name}})
                return (
                    f"Started. Its output goes to {job.log}. read_job waits for more. "
                    f"To stop it, call use_tool with {stopping}"
                )
            notes: list[str] = []
            with carried.recording(shell, script, launch, notes) as recorded:
                ending = await launcher.finish(recorded, arguments.timeout, turn.room)
            return ending._replace(notes=[*ending.notes, *notes]).result()

        return Command(script, run, arguments.needs, arguments.reason, course)

    description = "Run a shell command, with no stdin. The working folder and exported variables carry over."
    return [Tool("bash", description, BashArguments, bash, "command")]
