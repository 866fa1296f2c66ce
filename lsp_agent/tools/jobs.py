"""The tools for programs that keep running: start one on a terminal, type into it, wait for its output, stop it."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Command, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.guard.courses import Typed
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.tools.running.capture import with_notes
from lsp_agent.tools.running.carrying import Carrying
from lsp_agent.tools.running.jobs import Job, Jobs
from lsp_agent.tools.running.launcher import Launcher
from lsp_agent.tools.shell import Line, Needs, Reason

Key = Literal["ctrl-c", "ctrl-d", "enter", "escape", "tab", "space", "up", "down", "right", "left"]
_KEYS = {"ctrl-d": "\x04", "enter": "\r", "escape": "\x1b", "tab": "\t", "space": " "}
_KEYS |= {"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D"}
# These edit or complete a line, so that the program would get another than the guard has judged.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
# A terminal silently cuts off a longer line.
_LONGEST_LINE_BYTES = 1000

Wait = Annotated[float, Meta(ge=0, description="The most seconds to wait for output")]
Until = Annotated[str, Meta(description="Wait for this text, such as a prompt, and not for any output")]


class StartArguments(Arguments, frozen=True):
    command: Line
    until: Until = ""
    timeout: Wait = 10
    needs: Needs | None = None
    reason: Reason = ""

    @property
    def subject(self) -> str:
        return self.command


class JobArguments(Arguments, frozen=True):
    job: str

    @property
    def subject(self) -> str:
        return self.job


class ReadArguments(JobArguments, frozen=True):
    until: Until = ""
    timeout: Wait = 60


class WriteArguments(JobArguments, frozen=True):
    text: Annotated[str, Meta(description="Lines to type. Enter is pressed after each")] | None = None
    key: Annotated[Key, Meta(description="Or one key to press")] | None = None
    until: Until = ""
    timeout: Wait = 10

    @property
    def subject(self) -> str:
        return self.key or self.text or ""


def job_tools(launcher: Launcher, carrying: Carrying, jobs: Jobs) -> list[Tool[Any]]:
    async def start_job(arguments: StartArguments, turn: Turn) -> Command:
        carried, script = carrying.of(turn), arguments.command
        course = carried.course()

        async def run(grant: Grant | None) -> str:
            launch = carried.launch(await launcher.shell(), script, course, grant)
            job = await jobs.start(script, launch, turn, on_terminal=True)
            return f"Started job {job.name}.\n{await _news(job, arguments, turn)}"

        return Command(script, run, arguments.needs, arguments.reason, course)

    async def write_job(arguments: WriteArguments, turn: Turn) -> Command:
        job, typed = jobs.find(arguments.job, turn), _typed(arguments)
        if (terminal := job.terminal) is None:
            raise ToolError("That job has no terminal. Only what start_job starts takes input.")

        async def run(grant: Grant | None) -> str:
            earlier = await job.read(0, "", turn.room)
            if not job.running:
                raise ToolError(f"Nothing was typed, as the job has ended.\n{earlier}".rstrip())
            if arguments.key == "ctrl-c":
                terminal.interrupt()
            else:
                terminal.write(typed.replace("\n", "\r").encode())
            return earlier + await _news(job, arguments, turn, typed)

        course = Typed(job.command, job.grant, arguments.key or "")
        return Command(arguments.subject, run, course=course)

    async def read_job(arguments: ReadArguments, turn: Turn) -> str:
        return await _news(jobs.find(arguments.job, turn), arguments, turn)

    async def stop_job(arguments: JobArguments, turn: Turn) -> str:
        """A `kill` would not do: the sandbox has process ids of its own, and cannot signal what runs outside it."""
        job = jobs.find(arguments.job, turn)
        job.capture.stop("stop_job was called")
        await job.child.close()
        return "Stopped."

    starts = "Start an interactive program, such as a REPL or a debugger, on a terminal. Returns its first output."
    writes = "Type input into a job's terminal, or press a key such as Ctrl-C. Returns the output that follows."
    reads = "Wait until a background or interactive job prints more or exits, and return its new output."
    return [
        Tool("start_job", starts, StartArguments, start_job, "command"),
        Tool("write_job", writes, WriteArguments, write_job, "command"),
        Tool("read_job", reads, ReadArguments, read_job, "read"),
        Tool("stop_job", "End a background or interactive job.", JobArguments, stop_job, "read"),
    ]


def _typed(arguments: WriteArguments) -> str:
    """Text is always whole lines, so that a command cannot be passed by the guard in pieces."""
    if (arguments.text is None) == (arguments.key is None):
        raise ToolError("Give either text or a key.")
    if arguments.text is None:
        return _KEYS.get(arguments.key or "", "")
    if _CONTROL.search(arguments.text):
        raise ToolError("The text holds a tab or a control character. Indent with spaces, and press keys with `key`.")
    if any(len(line.encode()) > _LONGEST_LINE_BYTES for line in arguments.text.split("\n")):
        raise ToolError(f"A terminal takes lines of up to {_LONGEST_LINE_BYTES:,} bytes. Put the text in a file.")
    return arguments.text.removesuffix("\n") + "\n"


async def _news(job: Job, asked: StartArguments | ReadArguments | WriteArguments, turn: Turn, echo: str = "") -> str:
    output = await job.read(asked.timeout, asked.until, turn.room, echo)
    if not job.running:
        return output or "The job has ended, and all of its output has been read."
    missing = f", and has not printed {asked.until!r}" if asked.until not in output else ""
    return with_notes(output, [f"It is still running{missing}."])
