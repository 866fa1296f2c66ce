"""What the guard tells the sandbox: a grant for one command, and the bounds that hold for all."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

Shield = Literal["hidden", "read-only"]
Saves = Callable[[int], Collection[Path]]
"""The files that the user has saved in an editor since a time, in nanoseconds. Those are no command's work."""


class Grant(Struct, frozen=True):
    workspace: bool = True
    """May write in the workspace. The temp folder is writable either way."""
    git: bool = False
    """May write the repository's own folders, wherever they are, but not its hooks."""
    git_setup: bool = False
    """May also give it settings that run programs."""
    network: bool = False
    reads: tuple[Path, ...] = ()
    """Hidden files that the user approved for this command."""
    writes: tuple[Path, ...] = ()
    """Redirection targets that were approved though outside or shielded. They may not exist yet."""
    frozen: tuple[Path, ...] = ()
    """Workspace files to hold read-only, as they are unsaved in another editor."""
    withheld: tuple[str, ...] = ()
    """Variables that earlier commands exported, and that it must run without."""
    kept: tuple[str, ...] = ()
    """Variables that it gets from us, though they may look like secrets."""
    folder: Path | None = None
    """Where it starts, if not in the workspace root."""


class Bounds(Protocol):
    """Never changes: new rules or settings make a new object, so answers may be cached by its identity."""

    def shield(self, path: str) -> Shield | None:
        """For the absolute path of a file or folder in the workspace."""

    def may_shield(self, names: str) -> bool:
        """A quick test of a folder's path joined with the names in it. If it fails, none of them is shielded."""

    def restricts_edits(self, path: str) -> bool:
        """Whether a rule does, which also forbids making the file."""

    @property
    def hidden(self) -> Sequence[Path]: ...

    @property
    def hidden_beside(self) -> Sequence[Path]:
        """What rules hide in the rest of the workspace's repository. Git may track it, as it may a secret."""

    @property
    def read_only(self) -> Sequence[Path]: ...

    @property
    def readable(self) -> Sequence[Path]:
        """Folders inside hidden ones that stay readable."""

    @property
    def writable(self) -> Sequence[Path]: ...

    @property
    def host_rules(self) -> frozenset[Literal["allow", "deny"]]:
        """Which kinds of network rule exist."""

    def judge_host(self, protocol: str, host: str, port: int) -> Literal["allow", "deny"] | None:
        """None if no rule matches."""
