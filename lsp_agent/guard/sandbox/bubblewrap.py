"""bubblewrap: each command gets mounts of its own, inside namespaces that all commands share.

A holder keeps a network and a process table alive, so that a later command can reach or stop what an earlier one
started. It ends when our socket to it closes, and the kernel then ends all the rest. Each command is also in a user
namespace of its own, which keeps it from borrowing another's mounts through /proc.
"""

import asyncio
import contextlib
import os
import re
import socket
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from lsp_agent.guard.sandbox.layout import Layout, existing, is_within
from lsp_agent.guard.sandbox.site import Site
from lsp_agent.system.processes import Child
from lsp_agent.system.programs import PYTHON

assert sys.platform == "linux"

_HOLDER = """
import _signal, _socket, os, sys
_signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
_signal.signal(_signal.SIGINT, _signal.SIG_DFL)
line, listener = _socket.socket(fileno=int(sys.argv[1])), _socket.socket()
listener.bind(("127.0.0.1", 0))
listener.listen(128)
line.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))])
listener.close()
os.read(line.fileno(), 1)
"""
_TMP, _RUN = "/tmp", "/run"
_IN_TMP = re.compile(r"(?<![\w.-])/tmp/(?!\.\.?(?![\w.+@-]))[\w.+@-]+")
_NEEDED_IN_RUN = ("/run/current-system", "/run/opengl-driver")


class Bubblewrap:
    name = "bubblewrap"
    refusal = "read-only file system|resource busy|EROFS|EBUSY"
    hides_where_writable = True

    def __init__(self, site: Site) -> None:
        self._site = site
        self._bwrap, self._nsenter = site.program("bwrap"), site.program("nsenter")
        self._holder: Child | None = None
        self._starting = asyncio.Lock()
        self._sockets = contextlib.ExitStack()

    async def wrap(self, command: Sequence[str], layout: Layout, mentions: Sequence[str] = ()) -> list[str]:
        await self._hold()
        join = ["--target", self._pid, "--preserve-credentials", "--user", "--mount", "--pid"]
        join += [] if layout.network else ["--net"]
        options = ["--unshare-user", "--unshare-ipc", "--cap-drop", "ALL", "--chdir", self._site.root]
        return [self._nsenter, *join, self._bwrap, *options, *self._mounts(mentions, layout), "--", *command]

    def unheld(self, layout: Layout) -> list[str]:
        return []

    async def proxy_socket(self) -> socket.socket:
        await self._hold()
        return self._listener

    async def close(self) -> None:
        self._sockets.close()
        if self._holder:
            await self._holder.close()

    async def _hold(self) -> None:
        async with self._starting:
            if self._holder and not self._holder.output_ended.done():
                return
            ours, theirs = socket.socketpair()
            self._sockets.enter_context(ours)
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)  # To learn the holder's id as we see it.
            output = bytearray()
            with theirs:
                options = "--unshare-user --unshare-net --unshare-pid --as-pid-1 --dev-bind / / --proc /proc"
                command = [self._bwrap, *options.split(), *PYTHON, "-c", _HOLDER]
                holder = await self._site.processes.spawn(
                    [*command, str(theirs.fileno())], Path("/"), output.extend, descriptors=[theirs.fileno()]
                )
            greeting, attached, _, _ = await asyncio.to_thread(ours.recvmsg, 1, 256)
            if not greeting:
                await holder.wait()
                raise OSError(output.decode(errors="replace"))
            numbers = {kind: int.from_bytes(data[:4], sys.byteorder) for _, kind, data in attached}
            self._listener = self._sockets.enter_context(socket.socket(fileno=numbers[socket.SCM_RIGHTS]))
            self._pid = str(numbers[socket.SCM_CREDENTIALS])
            self._holder = holder

    def _mounts(self, mentions: Sequence[str], layout: Layout) -> Iterator[str]:
        """/tmp and /run are replaced, since that is where sockets are kept."""
        yield from ("--ro-bind", "/", "/")
        # A mount point cannot be moved. Later mounts cover these, so files still move in and out as on one disk.
        for folder in sorted(layout.pinned, reverse=True):
            yield from ("--tmpfs", folder)
        yield from ("--dev", "/dev", "--bind", self._site.temp, _TMP, "--tmpfs", _RUN)
        kept = self._kept(mentions, layout)
        for path in kept:
            yield from ("--ro-bind", path, path)
        covered = [_RUN]
        for path, access in layout:
            if access != "none":
                yield from ("--bind" if access == "write" else "--ro-bind", path, path)
            elif os.path.isdir(path):
                yield from ("--tmpfs", path)
                covered.append(path)
            else:
                yield from ("--ro-bind", os.devnull, path)
        shown = [*kept, *(path for path, _ in layout)]
        for path in _bound_sockets():
            replaced = path.startswith((f"{_TMP}/", f"{_RUN}/", "/dev/")) and not any(is_within(path, s) for s in shown)
            if not replaced and layout[path] != "none":
                yield from ("--ro-bind", os.devnull, path)
        for path in covered:
            yield from ("--remount-ro", path)

    def _kept(self, mentions: Sequence[str], layout: Layout) -> list[str]:
        """What stays of the real /tmp and /run: that which the command, its variables or its layout name."""
        environment = self._site.environment
        named = "\n".join([*mentions, *environment.values(), *(path for path, access in layout if access != "none")])
        kept = {path for path in _IN_TMP.findall(named) if _is_plain(path) and self._can_mount(path)}
        needed = [*_NEEDED_IN_RUN, *existing(["/etc/resolv.conf"]), *environment.get("PATH", "").split(os.pathsep)]
        return sorted(kept | {path for path in needed if path.startswith(f"{_RUN}/") and os.path.exists(path)})

    def _can_mount(self, path: str) -> bool:
        """Not if a command has made something else of that name in its own /tmp."""
        own = self._site.temp + path.removeprefix(_TMP)
        return not os.path.lexists(own) or (_is_plain(own) and os.path.isdir(own) == os.path.isdir(path))


def _is_plain(path: str) -> bool:
    return not os.path.islink(path) and (os.path.isdir(path) or os.path.isfile(path))


def _bound_sockets() -> set[str]:
    """Those of the user's programs. What commands bind is in another network, and is not listed."""
    with open("/proc/net/unix", "rb") as table:
        names = set(re.findall(rb" \d+ (/.*)", table.read()))
    sockets = set()
    for name in names:
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK(os.stat(name).st_mode):
                sockets.add(os.path.realpath(os.fsdecode(name)))
    return sockets
