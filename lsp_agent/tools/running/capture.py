"""Keep a program's output, without its secrets, and end one that would fill the disk."""

import asyncio
import contextlib
import re
from collections.abc import Sequence
from typing import IO

from lsp_agent.guard.sandbox.confined import Confined
from lsp_agent.models.keys import without_keys
from lsp_agent.system.processes import Child
from lsp_agent.system.spill import INLINE_BYTES

MAX_OUTPUT_BYTES = 256 << 20
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()].|[=>])")


class Capture:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.confined: Confined | None = None
        self.child: Child | None = None
        self.stopped: str | None = None
        """Why we ended the program, if we did."""
        self.changed = asyncio.Event()
        """Set by more output, and by its end."""
        self._unended = b""

    def __call__(self, data: bytes) -> None:
        self._unended += data
        # A secret that is cut in two is not recognised, so what may be the start of one waits for the rest.
        held = self.confined.unfinished_secret(self._unended) if self.confined else 0
        ready, self._unended = self._unended[: len(self._unended) - held], self._unended[len(self._unended) - held :]
        self._write(ready)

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
            self.file.write(with_notes(tail, notes).removeprefix(tail).encode(errors="replace"))
        self.changed.set()

    def stop(self, reason: str) -> None:
        self.stopped = reason
        if self.child:
            self.child.kill()

    def _write(self, data: bytes) -> None:
        if self.file.closed or self.stopped or not data:
            return
        try:
            self.file.write(without_keys(self.confined.redact(data) if self.confined else data))
            if self.file.tell() > MAX_OUTPUT_BYTES:
                self.stop(f"its output passed {MAX_OUTPUT_BYTES >> 20} MB")
        except OSError as error:
            self.stop(f"its output could not be kept: {error.strerror}")
        self.changed.set()


def with_notes(output: str, notes: Sequence[str]) -> str:
    separator = "\n" if output and not output.endswith("\n") else ""
    return f"{output}{separator}[{' '.join(notes)}]" if notes else output


def without_escapes(text: str) -> str:
    return _ESCAPES.sub("", text)
