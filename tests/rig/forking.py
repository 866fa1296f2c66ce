"""Start the product by forking a process that has imported it, as imports are most of what a short run costs.

A command that begins with `Forked()` starts that way, whether `subprocess` or `asyncio` runs it. The fork is our own
child, so its id, signals, children and exit code are what the executable's would be. It differs in that every module
is loaded already, and that all forks share a command line and a hash seed. Tests of those use the `cold_start` fixture.
"""

import atexit
import ctypes
import functools
import inspect
import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

from tests.rig.fork_server import ENVIRONMENT_BYTES, environment_block

_READ_AS_PYTHON_STARTS = ("PYTHON", "LANG", "LC_", "TZ", "LD_")
_PR_SET_CHILD_SUBREAPER = 36
_execute_child = subprocess.Popen._execute_child
_one_at_a_time = threading.Lock()


class Forked(str):
    """The executable's path. `under` is a command to start it under, such as one that takes a privilege away."""

    def __new__(cls, under=()):
        program = super().__new__(cls, Path(sys.executable).with_name("lsp-agent"))
        program.under = tuple(under)
        return program


def _execute_or_fork(process, command, *details):
    if not (isinstance(command, list | tuple) and isinstance(command[0], Forked)):
        return _execute_child(process, command, *details)
    given = inspect.signature(_execute_child).bind(process, command, *details).arguments
    if not _can_fork(given["env"]):
        return _execute_child(process, [*command[0].under, *command], *details)
    request = {"command": command, "cwd": str(given["cwd"]), "environment": given["env"]}
    process.pid = _fork(command[0].under, request, [given[end] for end in ("p2cread", "c2pwrite", "errwrite")])
    process._child_created = True
    return process._close_pipe_fds(
        *(given[end] for end in ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite"))
    )


def _can_fork(environment):
    return (
        sys.platform == "linux"
        and not any(name.startswith(_READ_AS_PYTHON_STARTS) for name in environment)
        and len(environment_block(environment)) <= ENVIRONMENT_BYTES
    )


def _fork(under, request, stdio):
    """The server leaves the fork an orphan, and for that moment we adopt orphans."""
    prctl = ctypes.CDLL(None).prctl
    with _one_at_a_time:
        line = _server(under)
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        try:
            socket.send_fds(line, [json.dumps(request, default=str).encode()], stdio)
            return int(line.recv(32))
        finally:
            prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


@functools.cache
def _server(under):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        server = subprocess.Popen(
            [*under, sys.executable, "-P", Path(__file__).with_name("fork_server.py"), str(theirs.fileno())],
            env={"ROOM": " " * ENVIRONMENT_BYTES},
            pass_fds=[theirs.fileno()],
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
    assert ours.recv(32) == b"ready", server.communicate()[1].decode()
    atexit.register(server.communicate)
    atexit.register(ours.close)
    return ours


subprocess.Popen._execute_child = _execute_or_fork
