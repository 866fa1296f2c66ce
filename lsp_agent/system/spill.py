"""Output too long for the model goes whole into a file that it can page through."""

import io
import os
import sqlite3
import tempfile
from functools import cached_property
from pathlib import Path
from typing import IO, Any

INLINE_BYTES = 30_000
_QUOTA_BYTES = 1 << 30


class Spill:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def _cache(self) -> Any:
        from lsp_agent.system.cache import open_cache

        cache = open_cache(self.folder, _QUOTA_BYTES)
        cache.reset("cull_limit", 0)  # Making room after storing could evict the output that was just stored.
        return cache

    @cached_property
    def _logs(self) -> tempfile.TemporaryDirectory[str]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix="logs-", dir=self.folder, ignore_cleanup_errors=True)

    def new_log(self) -> Path:
        """A path for output that is still growing. It lasts as long as we run."""
        return Path(self._logs.name, f"{os.urandom(4).hex()}.log")

    def fit(self, text: str, room: int = INLINE_BYTES) -> str:
        data = text.encode(errors="replace")
        return text if len(data) <= room else self.fit_file(io.BytesIO(data), room)

    def fit_file(self, output: IO[bytes], room: int = INLINE_BYTES) -> str:
        """All of a short output; of a long one, its two ends and where to find the rest."""
        size = output.seek(0, os.SEEK_END)
        output.seek(0)
        if size <= room:
            return output.read().decode(errors="replace")
        each_end = room * 4 // 15
        head = output.read(each_end)
        head = head[: head.rfind(b"\n") + 1] or head
        output.seek(size - each_end)
        tail = output.read()
        tail = tail[tail.find(b"\n") + 1 :] or tail
        output.seek(0)
        key, next_line = os.urandom(8).hex(), head.count(b"\n") + 1
        try:
            self._cache.cull()
            self._cache.set(key, output, read=True)
            with self._cache.read(key) as stored:
                rest = f"All of it is in {stored.name}: read on from offset {next_line}, or grep it."
        except (OSError, sqlite3.Error) as error:
            rest = f"They could not be kept: {error}."
        notice = f"[{size - len(head) - len(tail):,} of {size:,} bytes are not shown. {rest}]"
        return f"{head.decode(errors='replace')}\n{notice}\n\n{tail.decode(errors='replace')}"

    def close(self) -> None:
        if "_cache" in vars(self):
            self._cache.close()
        if "_logs" in vars(self):
            self._logs.cleanup()
