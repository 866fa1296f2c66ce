"""Keep the machine from going to sleep when idle. A hold ends with our process, however that ends."""

import contextlib
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from lsp_agent.system.processes import Processes

if sys.platform == "win32":
    import ctypes

    _CONTINUOUS, _SYSTEM_REQUIRED = 0x80000000, 1
    _holds = 0

    def _count(change: int) -> None:
        """The state is the thread's, which all turns share."""
        global _holds
        _holds += change
        state = _CONTINUOUS | (_SYSTEM_REQUIRED if _holds else 0)
        ctypes.WinDLL("kernel32").SetThreadExecutionState(ctypes.c_uint32(state))

    @contextlib.asynccontextmanager
    async def awake(processes: Processes) -> AsyncIterator[None]:
        _count(+1)
        try:
            yield
        finally:
            _count(-1)

else:
    # Desktops suspend by their own idle timers, which heed only `sleep`.
    _INHIBIT = ("systemd-inhibit", "--what=idle:sleep", "--who=lsp-agent", "--why=A turn is running")
    _PROGRAM, *_OPTIONS = ("caffeinate", "-i") if sys.platform == "darwin" else _INHIBIT

    @contextlib.asynccontextmanager
    async def awake(processes: Processes) -> AsyncIterator[None]:
        """The program holds for as long as its `cat` runs, which is until our pipe to it closes."""
        async with contextlib.AsyncExitStack() as stack:
            if program := await processes.find(_PROGRAM):
                holder = await processes.spawn([program, *_OPTIONS, "/bin/cat"], Path("/"), len, stdin=True)
                stack.push_async_callback(holder.close)
            yield
