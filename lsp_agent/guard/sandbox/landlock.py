"""Landlock, for where user namespaces are refused. This half plans; `warden.py` applies the plan to each command.

Landlock only grants, and a grant covers all that is under a folder. A path is hidden by granting everything beside it,
which leaves out what is made there later. That does for reading, but a writable folder has to be granted whole.
"""

import contextlib
import marshal
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from importlib.util import MAGIC_NUMBER, find_spec
from typing import Any

from lsp_agent.guard.sandbox.layout import Layout, existing, is_within
from lsp_agent.guard.sandbox.seccomp import build_filter, call_numbers
from lsp_agent.guard.sandbox.site import Site
from lsp_agent.system.paths import state_folder
from lsp_agent.system.programs import PYTHON

assert sys.platform == "linux"

_WARDEN = "lsp_agent.guard.sandbox.warden"
_DEVICES = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")]


class Landlock:
    name = "Landlock"
    refusal = "permission denied|EACCES"
    hides_where_writable = False

    def __init__(self, site: Site) -> None:
        self._site = site
        self._calls = call_numbers()
        self._filters = {network: build_filter(network=network) for network in (False, True)}
        # A compiled copy starts sooner, and is out of a command's reach if we are installed in the workspace.
        spec: Any = find_spec(_WARDEN)
        self._warden = site.keep(MAGIC_NUMBER + bytes(12) + marshal.dumps(spec.loader.get_code(_WARDEN)))
        os.mkfifo(f"{site.store}/lifeline")
        self._lifeline = os.open(f"{site.store}/lifeline", os.O_RDWR)
        self._listener: socket.socket | None = None

    async def wrap(self, command: Sequence[str], layout: Layout, mentions: Sequence[str] = ()) -> list[str]:
        hidden = ["/dev", *(path for path, access in layout if access == "none")]
        readable = ["/", *(path for path, access in layout if access == "read")]
        writable = [
            part for path, access in layout if access == "write" for part in _around(path, self._holes(path, layout))
        ]
        plan = {
            "readable": sorted({part for path in readable for part in _around(path, hidden)}),
            "writable": [*writable, *_DEVICES],
            "network": layout.network,
            "filter": self._filters[layout.network],
            "calls": self._calls,
            "store": self._site.store,
        }
        return [*PYTHON, self._warden, self._site.keep(marshal.dumps(plan, 2)), *command]

    def unheld(self, layout: Layout) -> list[str]:
        writable = (folder for folder, access in layout if access == "write")
        return [path for folder in writable for path in {*_exceptions(folder, layout)} - {*self._holes(folder, layout)}]

    async def proxy_socket(self) -> socket.socket:
        from lsp_agent.guard.sandbox.warden import enrol

        if self._listener is None:
            self._listener = socket.create_server(("127.0.0.1", 0))
            enrol(self._site.store, os.fstat(self._listener.fileno()).st_ino)
        return self._listener

    async def close(self) -> None:
        """Each warden then ends what is left of its command."""
        os.close(self._lifeline)
        if self._listener:
            self._listener.close()

    def _holes(self, folder: str, layout: Layout) -> list[str]:
        """The exceptions that are worth their price, which is that no file can be made in the folders above them."""
        vital = [self._site.store, *existing([state_folder(), sys.base_prefix])]
        home = os.path.realpath(self._site.home)
        return [
            path
            for path in _exceptions(folder, layout)
            if any(is_within(path, each) and is_within(each, folder) for each in vital)
            or (is_within(home, folder) and path.startswith(f"{home}/."))
        ]


def _exceptions(folder: str, layout: Layout) -> list[str]:
    return [path for path, access in layout if access != "write" and is_within(path, folder)]


def _around(path: str, holes: Sequence[str]) -> Iterator[str]:
    """The fewest paths that cover this one, less the holes."""
    inside = [hole for hole in holes if is_within(hole, path)]
    if not inside:
        yield path
    elif path not in inside:
        with contextlib.suppress(OSError), os.scandir(path) as entries:
            leading = {os.path.relpath(hole, path).partition("/")[0] for hole in inside}
            for entry in entries:
                if not entry.is_symlink():
                    yield from _around(entry.path, inside) if entry.name in leading else [entry.path]
