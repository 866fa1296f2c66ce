"""The system-call filter that goes with Landlock: it refuses what Landlock cannot, or refers it to the warden."""

import errno
import platform
import socket
import struct
from typing import NamedTuple

_NAMES = ("socket", "socketpair", "connect", "listen", "kill", "sendto", "sendmsg", "sendmmsg", "keyctl", "seccomp")
_MACHINES = {
    "x86_64": (0xC000003E, (41, 53, 42, 50, 62, 44, 46, 307, 250, 317)),
    "aarch64": (0xC00000B7, (198, 199, 203, 201, 129, 206, 211, 269, 219, 277)),
}
_IO_URING_SETUP = 425
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_UNIX, _NETLINK, _FAST_OPEN, _X32 = 1, 16, 0x20000000, 0x40000000


class _Step(NamedTuple):
    code: int
    value: int
    skip_if_so: int = 0
    skip_if_not: int = 0


_ALLOW = [_Step(_RETURN, 0x7FFF0000)]
_REFER = [_Step(_RETURN, 0x7FC00000)]


def call_numbers() -> dict[str, int]:
    if platform.machine() not in _MACHINES:
        raise OSError(f"there is no system-call filter for {platform.machine()}")
    return dict(zip(_NAMES, _MACHINES[platform.machine()][1], strict=True))


def build_filter(*, network: bool) -> bytes:
    """Datagrams and fast opens are refused, as they name their address with no `connect` for the warden to judge."""
    unknown, denied, unreachable = _fail(errno.ENOSYS), _fail(errno.EACCES), _fail(errno.ENETUNREACH)
    kind = [_argument(1), _Step(_AND, 0xF)]
    local = [*kind, *_when(socket.SOCK_STREAM, _ALLOW), *_when(socket.SOCK_SEQPACKET, _ALLOW), *denied]
    tcp = [_argument(2), *_when(0, _ALLOW), *_when(socket.IPPROTO_TCP, _ALLOW), *unreachable]
    internet = _ALLOW if network else [*kind, *_when(socket.SOCK_STREAM, tcp), *unreachable]
    families = {_UNIX: local, socket.AF_INET: internet, socket.AF_INET6: internet, _NETLINK: _ALLOW}
    creation = [_argument(0), *(step for family, then in families.items() for step in _when(family, then)), *denied]
    calls = {
        **dict.fromkeys(("socket", "socketpair"), creation),
        **dict.fromkeys(("connect", "listen", "kill"), _REFER),
        **{
            name: [_argument(flags), *_when(_FAST_OPEN, unreachable, _IF_ANY), *_ALLOW]
            for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3))
        },
        "keyctl": unknown,
    }
    numbers = call_numbers()
    native = [_Step(_LOAD, _NUMBER), *_when(_X32, unknown, _IF_AT_LEAST), *_when(_IO_URING_SETUP, unknown)]
    native += [*(step for name, then in calls.items() for step in _when(numbers[name], then)), *_ALLOW]
    steps = [_Step(_LOAD, _ARCHITECTURE), *_when(_MACHINES[platform.machine()][0], native), *unknown]
    return b"".join(struct.pack("HBBI", step.code, step.skip_if_so, step.skip_if_not, step.value) for step in steps)


def _when(value: int, then: list[_Step], test: int = _IF_EQUAL) -> list[_Step]:
    """`then` must end by returning."""
    return [_Step(test, value, skip_if_not=len(then)), *then]


def _argument(index: int) -> _Step:
    return _Step(_LOAD, _ARGUMENTS + 8 * index)


def _fail(code: int) -> list[_Step]:
    return [_Step(_RETURN, 0x50000 | code)]
