"""Git's own copies of files: in its index, and in the last commit.

Only the index and the objects are read. A repository's configuration can name programs, and nothing here starts one.
"""

import asyncio
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from lsp_agent.system.files import Signature
from lsp_agent.system.git import INERT, NO_HOOKS
from lsp_agent.system.processes import Processes

_ENTRY = re.compile(r"100\d+ (\w+) 0\t([^\0]+)\0.*\n +mtime: (\d+):(\d+)\n.*\n.*\n +size: (\d+)\t", re.ASCII)
_COMMITTED = re.compile(rb"100\d+ blob (\w+)\t([^\0]+)\0")
_HEADER = re.compile(rb"[0-9a-f]+ (\w+) (\d+)\n")
_MAX_OUTPUT_BYTES = 256 << 20


class Blob(Struct, frozen=True, gc=False):
    id: str
    size: int
    """Of the file, which differs where git converts line endings or filters it."""
    mode: int
    """Of the file too, as git keeps only whether it is executable."""


class GitBlobs:
    def __init__(self, root: Path, processes: Processes) -> None:
        self._root, self._processes = root, processes

    async def matching(self, files: Mapping[str, Signature]) -> dict[str, Blob]:
        """The staged copy of each file whose time and size are as the index has them."""
        listing = await self._git("ls-files", "-z", "--stage", "--debug")
        return await asyncio.to_thread(self._unchanged, listing, files)

    async def read(self, blobs: Collection[Blob]) -> dict[Blob, bytes]:
        """Those that git still has. One that git converted is given only if CRLF endings restore the file's size."""
        held = await self._objects([blob.id for blob in blobs], self._root)
        return {
            blob: form
            for blob, data in zip(blobs, held, strict=True)
            if data is not None
            for form in (data, data.replace(b"\n", b"\r\n"))
            if len(form) == blob.size
        }

    async def versions(self, file: Path) -> list[bytes]:
        """As it is staged, and as it was last committed, in whichever repository holds it."""
        held = await self._objects([f"{revision}:./{file.name}" for revision in ("", "HEAD")], file.parent)
        return [data for data in held if data is not None]

    async def committed(self, files: Mapping[str, Signature], most: int) -> dict[str, bytes] | None:
        """What the last commit has, for those that may differ from it. None if more than `most` do."""
        staged, listing = await asyncio.gather(self.matching(files), self._git("ls-tree", "-rz", "HEAD"))
        prefix = os.path.join(self._root, "")
        ids = {
            prefix + os.fsdecode(name).replace("/", os.sep): blob.decode() for blob, name in _COMMITTED.findall(listing)
        }
        ids = {
            file: ids[file] for file in files if file in ids and not (file in staged and staged[file].id == ids[file])
        }
        if len(ids) > most:
            return None
        held = await self._objects(list(ids.values()), self._root)
        return {file: data for file, data in zip(ids, held, strict=True) if data is not None}

    async def _objects(self, names: Sequence[str], folder: Path) -> list[bytes | None]:
        """None for each that is not there, or is no file."""
        if not names or any("\n" in name for name in names):
            return [None] * len(names)
        wanted = os.fsencode("".join(f"{name}\n" for name in names))
        output, start = await self._git("-C", str(folder), "cat-file", "--batch", stdin=wanted), 0
        found: list[bytes | None] = []
        for _ in names:
            if header := _HEADER.match(output, start):
                start = header.end() + int(header[2]) + 1
                is_whole = header[1] == b"blob" and start <= len(output)
                found.append(output[header.end() : start - 1] if is_whole else None)
            else:
                start = output.find(b"\n", start) + 1 or len(output)
                found.append(None)
        return found

    def _unchanged(self, listing: bytes, files: Mapping[str, Signature]) -> dict[str, Blob]:
        blobs, prefix = {}, os.path.join(self._root, "")
        for entry in _ENTRY.finditer(os.fsdecode(listing)):
            blob, name, seconds, nanoseconds, size = entry.groups()
            file = prefix + name.replace("/", os.sep)
            recorded = int(seconds) * 10**9 + int(nanoseconds), int(size)
            if (signature := files.get(file)) and (signature.written, signature.size) == recorded:
                blobs[file] = Blob(blob, signature.size, signature.mode)
        return blobs

    async def _git(self, *arguments: str, stdin: bytes | None = None) -> bytes:
        git = await self._processes.find("git")
        if git is None or git.is_relative_to(self._root):
            return b""
        command: list[str | Path] = [git, *NO_HOOKS, *arguments]
        finished = await self._processes.run(command, self._root, stdin=stdin, limit=_MAX_OUTPUT_BYTES, variables=INERT)
        return finished.stdout
