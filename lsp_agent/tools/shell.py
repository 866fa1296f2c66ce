"""`bash`."""

import asyncio
import os
import re
import tempfile
from pathlib import Path
from typing import IO, Annotated, Any

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.models.providers import without_keys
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

    @property
    def subject(self) -> str:
        return self.command


class _Capture:
    """Collects a command's output, and ends one that would fill the disk."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.child: Child | None = None
        self.stopped: str | None = None

    def __call__(self, data: bytes) -> None:
        if self.file.closed or self.stopped:
            return
        try:
            self.file.write(without_keys(data))
            if self.file.tell() > MAX_OUTPUT_BYTES:
                self.stop(f"its output passed {MAX_OUTPUT_BYTES >> 20} MB")
        except OSError as error:
            self.stop(f"its output could not be kept: {error.strerror}")

    def stop(self, reason: str) -> None:
        self.stopped = reason
        if self.child:
            self.child.kill()


def shell_tools(root: Path, processes: Processes, spill: Spill) -> list[Tool[Any]]:
    async def start(command: str, capture: _Capture) -> Child:
        shell = find_shell(await processes.environment())
        capture.child = await processes.spawn([*shell.command, command], root, capture, variables=_UNATTENDED)
        return capture.child

    async def in_background(command: str) -> str:
        log = spill.new_log()
        capture = _Capture(log.open("wb", buffering=0))
        child = await start(command, capture)
        child.output_ended.add_done_callback(lambda _: capture.file.close())
        stop = f"taskkill /T /F /PID {child.pid}" if os.name == "nt" else f"kill -- -{child.pid}"
        return f"Started. Its output goes to {log}. To stop it: {stop}"

    async def bash(arguments: BashArguments, turn: Turn) -> str:
        if arguments.background:
            return await in_background(arguments.command)
        seconds = min(arguments.timeout, _MAX_SECONDS)
        with tempfile.SpooledTemporaryFile(INLINE_BYTES) as file:
            capture = _Capture(file)
            child = await start(arguments.command, capture)
            timer = asyncio.get_running_loop().call_later(seconds, capture.stop, f"it ran past {seconds:g} s")
            try:
                code = await child.wait()
            except asyncio.CancelledError:
                child.kill()
                raise
            finally:
                timer.cancel()
            output = _COLOUR.sub("", spill.fit_file(file)).rstrip()
        if capture.stopped:
            raise ToolError(f"The command was stopped, as {capture.stopped}.\n{output}")
        if code:
            raise ToolError(f"Exit code {code}.\n{output}".rstrip())
        return output or "(no output)"

    description = "Run a shell command in the workspace root, with no stdin. Each call starts a new shell."
    return [Tool("bash", description, BashArguments, bash, "command")]
