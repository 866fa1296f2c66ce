"""`bash`, and `stop_job` for what it starts in the background."""

import asyncio
import contextlib
import json
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import IO, Annotated, Any

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Command, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.guard.actions import Need
from lsp_agent.guard.gate import Guard
from lsp_agent.guard.sandbox.confined import Confined
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.models.keys import without_keys
from lsp_agent.system.processes import Child, Processes
from lsp_agent.system.programs import find_shell
from lsp_agent.system.spill import INLINE_BYTES, Spill

MAX_OUTPUT_BYTES = 256 << 20
_MAX_SECONDS = 3600
# Nobody is there to page, edit or type a password.
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
}
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class BashArguments(Arguments, frozen=True):
    command: Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
    timeout: Annotated[float, Meta(gt=0, description="Seconds; 120 by default")] = 120
    background: Annotated[bool, Meta(description="Return at once, with a log file to read")] = False
    needs: Annotated[Need, Meta(description="Ask the user for this, if the sandbox is in the way")] | None = None
    reason: Annotated[str, Meta(description="Why it needs that")] = ""

    @property
    def subject(self) -> str:
        return self.command


class StopArguments(Arguments, frozen=True):
    job: str

    @property
    def subject(self) -> str:
        return self.job


class _Capture:
    """Collects a command's output, and ends one that would fill the disk."""

    def __init__(self, file: IO[bytes], confined: Confined | None) -> None:
        self.file, self.confined = file, confined
        self._unended = b""
        self.child: Child | None = None
        self.stopped: str | None = None

    def __call__(self, data: bytes) -> None:
        if self.confined and self.confined.secrets and len(self._unended) < INLINE_BYTES:
            # A secret that is cut in two is not recognised, so a line waits for its end.
            lines, newline, self._unended = (self._unended + data).rpartition(b"\n")
            self._write(lines + newline)
        else:
            self._unended += data
            self.flush()

    def flush(self) -> None:
        data, self._unended = self._unended, b""
        self._write(data)

    def end_log(self, code: int) -> None:
        """Nobody waits for a background command, so its log says how it ended."""
        self.flush()
        with contextlib.suppress(OSError), self.file:
            self.file.seek(max(self.file.tell() - INLINE_BYTES, 0))
            tail = self.file.read().decode(errors="replace")
            ending = f"Stopped, as {self.stopped}." if self.stopped else f"Exit code {code}."
            notes = [ending, *(self.confined.explain(code, tail) if self.confined else ())]
            self.file.write(_with_notes(tail, notes).removeprefix(tail).encode(errors="replace"))

    def _write(self, data: bytes) -> None:
        if self.file.closed or self.stopped:
            return
        try:
            self.file.write(without_keys(self.confined.redact(data) if self.confined else data))
            if self.file.tell() > MAX_OUTPUT_BYTES:
                self.stop(f"its output passed {MAX_OUTPUT_BYTES >> 20} MB")
        except OSError as error:
            self.stop(f"its output could not be kept: {error.strerror}")

    def stop(self, reason: str) -> None:
        self.stopped = reason
        if self.child:
            self.child.kill()


def _with_notes(output: str, notes: list[str]) -> str:
    separator = "\n" if output and not output.endswith("\n") else ""
    return f"{output}{separator}[{' '.join(notes)}]" if notes else output


def shell_tools(root: Path, processes: Processes, guard: Guard, spill: Spill) -> list[Tool[Any]]:
    jobs: dict[str, tuple[Child, _Capture]] = {}

    async def start(script: str, grant: Grant | None, file: IO[bytes]) -> tuple[Child, _Capture]:
        command = [*find_shell(await processes.environment()).command, script]
        confined = await guard.confine(command, grant) if grant else None
        capture, variables = _Capture(file, confined), {**_UNATTENDED, **(confined.variables if confined else {})}
        capture.child = await processes.spawn(
            confined.command if confined else command, root, capture, variables=variables
        )
        return capture.child, capture

    async def in_background(arguments: BashArguments, grant: Grant | None) -> str:
        log = spill.new_log()
        child, capture = jobs[log.stem] = await start(arguments.command, grant, log.open("w+b", buffering=0))
        child.output_ended.add_done_callback(lambda _: capture.end_log(child.code))
        stopping = json.dumps({"name": "stop_job", "arguments": {"job": log.stem}})
        return f"Started. Its output goes to {log}. To stop it, call use_tool with {stopping}"

    async def stop_job(arguments: StopArguments, turn: Turn) -> str:
        """A `kill` would not do: the sandbox has process ids of its own, and cannot signal what runs outside it."""
        if arguments.job not in jobs:
            running = [name for name, (child, _) in jobs.items() if not child.output_ended.done()]
            raise ToolError(f"There is no such job. Those that are running: {', '.join(running) or 'none'}.")
        child, capture = jobs[arguments.job]
        capture.stop("stop_job was called")
        await child.close()
        return "Stopped."

    async def to_the_end(arguments: BashArguments, room: int, grant: Grant | None) -> str:
        seconds = min(arguments.timeout, _MAX_SECONDS)
        with tempfile.SpooledTemporaryFile(INLINE_BYTES) as file:
            child, capture = await start(arguments.command, grant, file)
            timer = asyncio.get_running_loop().call_later(seconds, capture.stop, f"it ran past {seconds:g} s")
            try:
                code = await child.wait()
            except asyncio.CancelledError:
                child.kill()
                if capture.confined:
                    await capture.confined.put_right()
                raise
            finally:
                timer.cancel()
            capture.flush()
            output = _COLOUR.sub("", spill.fit_file(file, room)).rstrip()
        if confined := capture.confined:
            output = _with_notes(output, [*await confined.put_right(), *confined.explain(code, output)])
        if capture.stopped:
            raise ToolError(f"The command was stopped, as {capture.stopped}.\n{output}")
        if code:
            raise ToolError(f"Exit code {code}.\n{output}".rstrip())
        return output or "(no output)"

    async def bash(arguments: BashArguments, turn: Turn) -> Command:
        run = partial(in_background, arguments) if arguments.background else partial(to_the_end, arguments, turn.room)
        return Command(arguments.command, run, arguments.needs, arguments.reason)

    description = "Run a shell command in the workspace root, with no stdin. Each call starts a new shell."
    return [
        Tool("bash", description, BashArguments, bash, "command"),
        Tool("stop_job", "End a background command.", StopArguments, stop_job, "read"),
    ]
