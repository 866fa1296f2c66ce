"""Programs that outlast the call that started them. Each writes to a log, which is read on from where it was left."""

import asyncio
import contextlib
import io

from msgspec.structs import replace

from lsp_agent.agent.observers.background import BackgroundChanges
from lsp_agent.agent.on_disk import OnDisk
from lsp_agent.agent.tool import ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.system.processes import Child
from lsp_agent.system.spill import INLINE_BYTES
from lsp_agent.system.terminals import Terminal
from lsp_agent.tools.running.capture import Capture, without_escapes
from lsp_agent.tools.running.launcher import MAX_SECONDS, Launch, Launcher

# Output comes in bursts, and a pause this long is taken for the end of one.
_PAUSE_SECONDS = 0.25
_LONGEST_BURST_SECONDS = 2
_ENDED_JOBS_KEPT = 50


class Job:
    child: Child

    def __init__(self, command: str, launch: Launch, launcher: Launcher, session_id: str) -> None:
        self.session_id = session_id
        self.command, self.grant, self._spill = command, launch.grant, launcher.spill
        self.log = launcher.spill.new_log()
        self.capture = Capture(self.log.open("w+b", buffering=0))
        self.terminal: Terminal | None = None
        self._read_up_to = 0

    @property
    def name(self) -> str:
        return self.log.stem

    @property
    def running(self) -> bool:
        return not self.capture.file.closed

    async def read(self, seconds: float, until: str, room: int, echo: str = "") -> str:
        """What is new, once there is some beyond the `echo` of what was typed, or it holds `until`, or the job ends."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, MAX_SECONDS)):
                await self._wait(until, echo)
                async with asyncio.timeout(_LONGEST_BURST_SECONDS):
                    while self.running:
                        await asyncio.wait_for(self._change(), _PAUSE_SECONDS)
        data = self._unread()
        self._read_up_to += len(data)
        return _as_shown(self._spill.fit_file(io.BytesIO(data), room))

    async def _wait(self, until: str, echo: str) -> None:
        typed = echo.splitlines()
        passed = self._read_up_to
        while self.running:
            data = self._unread(passed)
            passed += max(len(data) - INLINE_BYTES, 0)
            text = _as_shown(data.decode(errors="replace"))
            for line in typed:
                text = text.replace(f"{line}\n", "", 1)
            echoing = any(line.startswith(text.rstrip()) for line in typed)
            if until in text and text.strip() and not echoing:
                return
            await self._change()

    async def _change(self) -> None:
        self.capture.changed.clear()
        await self.capture.changed.wait()

    def _unread(self, start: int = 0) -> bytes:
        with self.log.open("rb") as file:
            file.seek(max(start, self._read_up_to))
            return file.read()

    def ended(self) -> None:
        if self.terminal:
            self.terminal.close()
        self.capture.end_log(self.child.code)


class Jobs:
    def __init__(self, launcher: Launcher, disk: OnDisk) -> None:
        self._launcher, self._disk = launcher, disk
        self._jobs: dict[str, Job] = {}
        self._ended: list[Job] = []

    def find(self, name: str, turn: Turn) -> Job:
        """A sub-agent has only its own, as another's sandbox may show what its profile is denied."""
        jobs = {job.name: job for job in self._jobs.values() if not turn.parent or job.session_id == turn.session.id}
        if name not in jobs:
            running = [f"{job.name} ({job.command[:60]})" for job in jobs.values() if job.running]
            raise ToolError(f"There is no such job. Those that are running: {', '.join(running) or 'none'}.")
        return jobs[name]

    async def start(self, command: str, launch: Launch, turn: Turn, *, on_terminal: bool = False) -> Job:
        job = Job(command, launch, self._launcher, turn.session.id)
        if not self._jobs:
            self._launcher.processes.bequeath(["rm", "-rf", str(job.log.parent)])
        try:
            if on_terminal:
                job.terminal = terminal = Terminal(job.capture)
                launch = replace(launch, command=terminal.attaching(launch.command), descriptors=[terminal.theirs])
            job.child = await self._launcher.start(launch, job.capture)
        except BaseException:
            if job.terminal:
                job.terminal.close()
            job.capture.file.close()
            raise
        job.child.output_ended.add_done_callback(lambda _: self._note_end(job))
        turn.outermost.observers.append(BackgroundChanges(turn, self._disk, job.child.output_ended))
        self._jobs[job.name] = job
        return job

    def _note_end(self, job: Job) -> None:
        job.ended()
        self._ended.append(job)
        if len(self._ended) > _ENDED_JOBS_KEPT:
            self._jobs.pop(self._ended.pop(0).name).log.unlink(missing_ok=True)


def _as_shown(text: str) -> str:
    """As a terminal would leave it: of a line that is drawn again and again, such as a progress bar, the last state."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in without_escapes(text).split("\n"))
