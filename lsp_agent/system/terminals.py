"""A pseudo-terminal, for programs that talk only to one."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable, Sequence

from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.programs import PYTHON

if sys.platform != "win32":
    import termios

_SIZE = (50, 200)
# This runs inside the sandbox, so that Ctrl-C reaches the program and not the helpers that confine it.
_ATTACH = """
import _signal, os, sys
os.login_tty(int(sys.argv[1]))
for number in (_signal.SIGINT, _signal.SIGPIPE, _signal.SIGXFSZ):
    _signal.signal(number, _signal.SIG_DFL)
os.execv(sys.argv[2], sys.argv[2:])
"""


class Terminal:
    def __init__(self, sink: Callable[[bytes], object]) -> None:
        """We keep the program's end open too, so that it never looks hung up before the program has taken it."""
        self._sink, self._loop = sink, asyncio.get_running_loop()
        self._unsent = b""
        self._ours, self.theirs = _open()
        self._loop.add_reader(self._ours, self._receive)

    def attaching(self, command: Sequence[str]) -> list[str]:
        """The command, on this terminal. It must inherit `theirs`."""
        return [*PYTHON, "-c", _ATTACH, str(self.theirs), *command]

    def write(self, data: bytes) -> None:
        self._unsent += data
        self._loop.add_writer(self._ours, self._send)

    def interrupt(self) -> None:
        """Input that the program has not taken would keep the key from it."""
        self._unsent = b""
        if sys.platform != "win32":
            termios.tcflush(self.theirs, termios.TCIFLUSH)
        self.write(b"\x03")

    def close(self) -> None:
        """What is left of the output is delivered, up to what the kernel can have held."""
        for _ in range(32):
            self._receive()
        self._loop.remove_reader(self._ours)
        self._loop.remove_writer(self._ours)
        os.close(self._ours)
        os.close(self.theirs)

    def _receive(self) -> None:
        with contextlib.suppress(OSError):
            self._sink(os.read(self._ours, 1 << 16))

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._ours, self._unsent) :]
        except BlockingIOError:
            return
        except OSError:
            self._unsent = b""
        if not self._unsent:
            self._loop.remove_writer(self._ours)


if sys.platform == "win32":

    def _open() -> tuple[int, int]:
        raise ExplainedError("There is no terminal for programs on Windows. Use bash with background instead.")

else:

    def _open() -> tuple[int, int]:
        ours, theirs = os.openpty()
        os.set_blocking(ours, False)
        termios.tcsetwinsize(theirs, _SIZE)
        return ours, theirs
