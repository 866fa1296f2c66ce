"""One command, ready to be spawned in the workspace root."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Confined:
    command: Sequence[str | Path]
    variables: Mapping[str, str]
    secrets: Sequence[bytes]
    """Text from files that could not be hidden from it."""
    put_right: Callable[[], Awaitable[list[str]]]
    """Reverses what it should not have done, and says so. Not for a background command, since what changed in all
    that time may be the user's work."""
    explain: Callable[[int, str], list[str]]
    """What the sandbox blocked, going by the exit code and the output."""

    def redact(self, data: bytes) -> bytes:
        """Give it whole lines: a secret that is cut in two is not recognised."""
        for secret in self.secrets:
            data = data.replace(secret, b"[secret]")
        return data
