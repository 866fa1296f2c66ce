"""What one command may do to each path, in the one form that every backend takes."""

import os
import socket
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Literal, Protocol

Access = Literal["write", "read", "none"]
_MAX_FILES = 200


class Layout:
    """Everything may be read, until a path says otherwise for all that is under it. The deepest path wins."""

    def __init__(self, *, network: bool = False) -> None:
        self.network = network
        self._paths: dict[str, Access] = {}
        self.pinned: set[str] = set()
        """Writable folders that cannot be moved."""

    def __iter__(self) -> Iterator[tuple[str, Access]]:
        """A folder comes before what is in it."""
        return iter(sorted(self._paths.items()))

    def __getitem__(self, path: str) -> Access:
        return next((self._paths[folder] for folder in lineage(path) if folder in self._paths), "read")

    def give(self, access: Access, paths: Iterable[str | Path]) -> None:
        """What does not exist is left out, as a mount on it would leave an empty file behind."""
        self._paths |= dict.fromkeys(existing(paths), access)

    def change(self, old: Access, new: Access, paths: Iterable[str | Path]) -> None:
        for path in sorted(existing(paths)):
            if self[path] == old:
                self._paths[path] = new

    def hide(self, paths: Iterable[str | Path]) -> None:
        """What is in a hidden folder needs no entry, and one would show its name."""
        for path in sorted(existing(paths)):
            if self[path] != "none":
                self._paths[path] = "none"

    def pin(self, paths: Iterable[str | Path]) -> None:
        """Keep these where they are. In a folder of another name, the next command would find them unshielded."""
        folders = {folder for path in existing(paths) for folder in lineage(os.path.dirname(path))}
        self.pinned |= {folder for folder in folders - self._paths.keys() if self[folder] == "write"}


class Backend(Protocol):
    name: str
    refusal: str
    """A pattern for the errors that its refusal of a write gives."""
    hides_where_writable: bool

    async def wrap(self, command: Sequence[str], layout: Layout, mentions: Sequence[str] = ()) -> list[str]:
        """`mentions` is text that may name paths which the command needs. Raises OSError if it cannot work here."""

    def unheld(self, layout: Layout) -> list[str]:
        """The hidden and read-only paths that it has to leave open."""

    async def proxy_socket(self) -> socket.socket:
        """A listener that commands without the network can reach. The same one, for as long as that is so."""

    async def close(self) -> None: ...


def existing(paths: Iterable[str | Path]) -> list[str]:
    """Devices and processes are each backend's own affair, and a history file is often a link to /dev/null."""
    real = (os.path.realpath(path) for path in paths if os.path.exists(path))
    return [path for path in real if not path.startswith(("/dev/", "/proc/")) or path.startswith("/dev/shm/")]


def lineage(path: str) -> Iterator[str]:
    """The path, then each folder above it."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def files_in(path: str, most: int = _MAX_FILES) -> list[str]:
    """The path if it is a file, or else the first files under it."""
    under = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return [*islice(filter(os.path.isfile, chain([path], under)), most)]
