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
    review: Callable[[int | None, str], Awaitable[list[str]]]

    def redact(self, data: bytes) -> bytes:
        """Give it whole lines: a secret that is cut in two is not recognised."""
        for secret in self.secrets:
            data = data.replace(secret, b"[secret]")
        return data

    async def finish(self, code: int | None, output: str) -> str:
        """Put right what the command should not have done, and tell the model what the sandbox blocked.

        Not for a background command, since what changed in all that time may be the user's work.
        """
        notes = await self.review(code, output)
        return f"[{' '.join(notes)}]" if notes else ""
