"""One command, ready to be spawned in the workspace root."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from msgspec import Struct


class Confined(Struct, frozen=True):
    command: Sequence[str]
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
