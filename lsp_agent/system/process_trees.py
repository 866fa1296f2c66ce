"""End a child with all that it started, also when we are killed and get no chance to.

On POSIX each child leads a session, and a small shell outlives us to kill the sessions that we last
told it of, and then to run what we have bequeathed. On Windows we join a job that the system ends when our
handle to it closes.
"""

import asyncio
import contextlib
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence

_WATCHDOG = """
newline='\n'
while read -r kind rest; do
    case $kind in groups) groups=$rest;; run) will="$will $rest;";; *) exit;; esac
done
for g in $groups; do kill -s KILL -- "-$g" "$g"; pkill -KILL -s "$g"; done
eval "$will"
"""
_RECHECK_SECONDS = 2

if sys.platform == "win32":
    import ctypes

    class ProcessTrees:
        def __init__(self) -> None:
            kernel = ctypes.WinDLL("kernel32")
            kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
            job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
            # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE.
            limits = (ctypes.c_uint32 * (36 if sys.maxsize > 2**32 else 28))()
            limits[4] = 0x2000
            kernel.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))
            kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))
            self._leaders: set[int] = set()

        def add(self, leader: int) -> None:
            self._leaders.add(leader)

        def finished(self, leader: int) -> None:
            self._leaders.discard(leader)

        def bequeath(self, command: Sequence[str]) -> None:
            """Nothing outlives the job."""

        def kill(self, leader: int) -> None:
            if leader in self._leaders:
                taskkill = os.path.join(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
                command = [taskkill, "/T", "/F", "/PID", str(leader)]
                subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)

        def close(self) -> None:
            for leader in self._leaders.copy():
                self.kill(leader)

else:

    def _groups(leader: int) -> set[int]:
        """`timeout` and job control make groups of their own in the session; `setsid` leaves it, but not its parent."""
        sessions: dict[int, list[int]] = {}
        for pid in map(int, filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ())):
            with contextlib.suppress(OSError):
                sessions.setdefault(os.getsid(pid), []).append(pid)
        family, groups = sessions.pop(leader, []), {leader}
        for pid in family:
            with contextlib.suppress(OSError):
                groups.add(os.getpgid(pid))
                family += set(sessions.pop(pid, ())).difference(family)
                for thread in os.listdir(f"/proc/{pid}/task"):
                    with open(f"/proc/{pid}/task/{thread}/children") as children:
                        family += set(map(int, children.read().split())).difference(family)
        return groups

    class ProcessTrees:
        def __init__(self) -> None:
            self._leaders: set[int] = set()
            self._watchdog: subprocess.Popen[bytes] | None = None

        def add(self, leader: int) -> None:
            self._leaders.add(leader)
            self._tell_watchdog("groups", *self._leaders)

        def bequeath(self, command: Sequence[str]) -> None:
            self._tell_watchdog("run", shlex.join(command).replace("\n", """'"$newline"'"""))

        def finished(self, leader: int) -> None:
            """A group is forgotten soon after it empties, because its number may then be given to another."""
            try:
                os.killpg(leader, 0)
            except OSError:
                if leader in self._leaders:
                    self._leaders.remove(leader)
                    self._tell_watchdog("groups", *self._leaders)
            else:
                asyncio.get_running_loop().call_later(_RECHECK_SECONDS, self.finished, leader)

        def kill(self, leader: int) -> None:
            if leader in self._leaders:
                for group in _groups(leader):
                    with contextlib.suppress(OSError):
                        os.killpg(group, signal.SIGKILL)

        def close(self) -> None:
            for leader in self._leaders:
                self.kill(leader)
            self._leaders.clear()
            if self._watchdog:
                self._watchdog.communicate(b"\n")
                self._watchdog = None

        def _tell_watchdog(self, *words: object) -> None:
            self._watchdog = self._watchdog or subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                env={"PATH": os.defpath},
                start_new_session=True,
            )
            assert self._watchdog.stdin is not None
            with contextlib.suppress(BrokenPipeError):
                self._watchdog.stdin.write(os.fsencode(" ".join(map(str, words))) + b"\n")
