"""One command, ready to be spawned."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from msgspec import Struct

_LONGEST_HELD = 1 << 17


class Confined(Struct, frozen=True):
    command: Sequence[str]
    variables: Mapping[str, str]
    secrets: Sequence[bytes]
    """Text from files that could not be hidden from it."""
    insure: Callable[[], None]
    """Has it put right even if we are killed. Call it before the command starts, and only if `put_right` follows."""
    put_right: Callable[[], Awaitable[list[str]]]
    """Reverses what it should not have done, and says so. Not for a background command, since what changed in all
    that time may be the user's work."""
    explain: Callable[[int, str], list[str]]
    """What the sandbox blocked, going by the exit code and the output."""

    def redact(self, data: bytes) -> bytes:
        """A secret that is cut in two is not recognised."""
        for secret in self.secrets:
            data = data.replace(secret, b"[secret]")
        return data

    def unfinished_secret(self, data: bytes) -> int:
        """How many bytes at the end must wait for what follows: the last line, if it may end within a secret."""
        line = data[data.rfind(b"\n") + 1 :] if self.secrets else b""
        ends = (secret[:size] for secret in self.secrets for size in range(1, min(len(line) + 1, len(secret))))
        return len(line) if len(line) < _LONGEST_HELD and any(map(line.endswith, ends)) else 0
