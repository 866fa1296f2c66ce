"""Git's own copies of the files that are as its index has them.

Only the index and the objects are read. A repository's configuration can name programs, and nothing here starts one.
"""

import asyncio
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.files import Signature
from lsp_agent.system.processes import Processes

_ENTRY = re.compile(rb"100(\d+) (\w+) 0\t([^\0]+)\0\s+ctime: .*\n\s+mtime: (\d+):(\d+)\n.*\n.*\n\s+size: (\d+)\t")
_INERT = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
_MAX_OUTPUT_BYTES = 256 << 20


class Blob(NamedTuple):
    id: str
    size: int
    """Of the file, which differs where git converts line endings or filters it."""
    mode: int


class GitBlobs:
    def __init__(self, root: Path, processes: Processes) -> None:
        self._root, self._processes = root, processes

    async def matching(self, files: Mapping[str, Signature]) -> dict[str, Blob]:
        listing = await self._git("ls-files", "-z", "--stage", "--debug")
        return await asyncio.to_thread(self._unchanged, listing, files)

    async def read(self, blobs: Collection[Blob]) -> dict[Blob, bytes]:
        """Those that still exist, and can be told to be what the file held."""
        ids = "".join(f"{blob.id}\n" for blob in blobs).encode()
        output, start, found = (
            await self._git("cat-file", "--batch", stdin=ids) if blobs else b"",
            0,
            dict[Blob, bytes](),
        )
        for blob in blobs:
            end = output.find(b"\n", start) + 1
            header, start = output[start:end].split(), end or len(output)
            if len(header) == 3:
                data, start = output[end : end + int(header[2])], end + int(header[2]) + 1
                found.update((blob, form) for form in (data, data.replace(b"\n", b"\r\n")) if len(form) == blob.size)
        return found

    def _unchanged(self, listing: bytes, files: Mapping[str, Signature]) -> dict[str, Blob]:
        blobs, prefix = {}, os.path.join(self._root, "")
        for mode, blob, name, seconds, nanoseconds, size in (m.groups() for m in _ENTRY.finditer(listing)):
            file = prefix + os.fsdecode(name).replace("/", os.sep)
            recorded = int(seconds) * 10**9 + int(nanoseconds), int(size)
            if (signature := files.get(file)) and (signature[0], signature[2]) == recorded:
                blobs[file] = Blob(blob.decode(), int(size), int(mode, 8))
        return blobs

    async def _git(self, *arguments: str, stdin: bytes | None = None) -> bytes:
        git = await self._processes.find("git")
        if git is None or git.is_relative_to(self._root):
            return b""
        command: list[str | Path] = [git, "-c", "core.fsmonitor=false", *arguments]
        finished = await self._processes.run(
            command, self._root, stdin=stdin, limit=_MAX_OUTPUT_BYTES, variables=_INERT
        )
        return finished.stdout
