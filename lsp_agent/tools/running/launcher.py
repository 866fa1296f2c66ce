"""The one way in which a tool starts a program: in the sandbox with its grant, or outside if it has none."""

import asyncio
import errno
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lsp_agent.agent.tool import ToolError
from lsp_agent.guard.gate import Guard
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.system.aside import aside_if_many
from lsp_agent.system.processes import Child, Processes, Sink
from lsp_agent.system.programs import Shell, find_shell
from lsp_agent.system.spill import INLINE_BYTES, Spill
from lsp_agent.tools.running.capture import Capture, with_notes, without_escapes

MAX_SECONDS = 3600
_BYTES_IN_A_BLOCK = 4096
# Nobody is there to page, edit or type a password.
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
}


class Launch(Struct, frozen=True):
    command: Sequence[str]
    grant: Grant | None
    folder: Path
    variables: Mapping[str, str] = {}
    """Ours, never a command's: the helpers that confine it get them too."""
    descriptors: Sequence[int] = ()


class Ending(NamedTuple):
    code: int
    output: str
    notes: list[str]
    """What the sandbox blocked or undid."""
    stopped: str | None

    def result(self, output: str | None = None) -> str:
        """For the model. A failure is raised."""
        text = with_notes(without_escapes(self.output if output is None else output).rstrip(), self.notes)
        if self.stopped:
            raise ToolError(f"The command was stopped, as {self.stopped}.\n{text}")
        if self.code:
            raise ToolError(f"Exit code {self.code}.\n{text}".rstrip())
        return text or "(no output)"


class Launcher:
    def __init__(self, root: Path, processes: Processes, guard: Guard, spill: Spill) -> None:
        self.root, self.processes, self.guard, self.spill = root, processes, guard, spill

    async def shell(self) -> Shell:
        return find_shell(await self.processes.environment())

    async def installed(self, name: str) -> str:
        """A program of the user's, never one that the project has brought along."""
        program = await self.processes.find(name)
        if program is None or (program.is_relative_to(self.root) and self.root != Path.home()):
            raise ToolError(f"{name} is not installed.")
        return str(program)

    async def start(
        self, launch: Launch, capture: Capture, errors: Sink | None = None, *, awaited: bool = False
    ) -> Child:
        command, variables = launch.command, {**_UNATTENDED, **launch.variables}
        if launch.grant:
            grant = replace(launch.grant, folder=launch.folder, kept=tuple(launch.variables))
            capture.confined = await self.guard.confine(command, grant)
            if awaited:
                capture.confined.insure()
            command, variables = capture.confined.command, {**variables, **capture.confined.variables}
        try:
            capture.child = await self.processes.spawn(
                command, launch.folder, capture, errors, variables=variables, descriptors=launch.descriptors
            )
        except OSError as error:
            if error.errno != errno.E2BIG:
                raise
            raise ToolError("Not run: the command is too long for the system. Put its text in a file first.") from None
        return capture.child

    async def finish(self, launch: Launch, seconds: float, room: int, errors: Sink | None = None) -> Ending:
        """Of an output that needs more than `room` bytes, the middle is left out."""
        seconds = min(seconds, MAX_SECONDS)
        with tempfile.SpooledTemporaryFile(INLINE_BYTES) as file:
            capture = Capture(file)
            try:
                code = await _wait(await self.start(launch, capture, errors, awaited=True), capture, seconds)
            finally:
                undone = await capture.confined.put_right() if capture.confined else []
            capture.flush()
            output = await aside_if_many(file.tell() // _BYTES_IN_A_BLOCK, self.spill.fit_file, file, room)
        blocked = capture.confined.explain(code, output) if capture.confined else []
        return Ending(code, output, [*undone, *blocked], capture.stopped)


async def _wait(child: Child, capture: Capture, seconds: float) -> int:
    timer = asyncio.get_running_loop().call_later(seconds, capture.stop, f"it ran past {seconds:g} s")
    try:
        return await child.wait()
    except asyncio.CancelledError:
        child.kill()
        raise
    finally:
        timer.cancel()
