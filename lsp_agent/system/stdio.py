"""Our own stdin and stdout as a byte stream whose writes never block the event loop."""

import asyncio
import contextlib
import os
import stat
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


class Stdio(asyncio.Protocol):
    def __init__(self, received: Callable[[bytes], object], ended: Callable[[], object]) -> None:
        self._received, self._ended = received, ended
        self._pipe: asyncio.WriteTransport | None = None
        self._writer = ThreadPoolExecutor(1)
        # The stream gets a descriptor of its own, so that a stray print cannot corrupt it.
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)

    async def open(self) -> None:
        loop = asyncio.get_running_loop()
        if _pollable(0) and _pollable(self._output.fileno()):
            self._pipe, _ = await loop.connect_write_pipe(asyncio.Protocol, self._output)
            await loop.connect_read_pipe(lambda: self, sys.stdin.buffer)
        else:
            threading.Thread(target=self._read_blocking, args=(loop,), daemon=True).start()

    def write(self, data: bytes) -> None:
        if self._pipe is None:
            self._writer.submit(self._write_blocking, data)
        elif not self._pipe.is_closing():
            self._pipe.write(data)

    def close(self) -> None:
        self._writer.shutdown()
        if self._pipe:
            self._pipe.close()

    def data_received(self, data: bytes) -> None:
        self._received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended()

    def _read_blocking(self, loop: asyncio.AbstractEventLoop) -> None:
        with contextlib.suppress(RuntimeError):  # The loop closed first.
            with contextlib.suppress(OSError):
                while data := os.read(0, 1 << 18):
                    loop.call_soon_threadsafe(self._received, data)
            loop.call_soon_threadsafe(self._ended)

    def _write_blocking(self, data: bytes) -> None:
        self._output.write(data)
        self._output.flush()


def _pollable(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))
