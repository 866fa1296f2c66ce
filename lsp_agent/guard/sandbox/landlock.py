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

from lsp_agent.guard.sandbox.layout import Layout, is_within
from lsp_agent.guard.sandbox.seccomp import build_filter, call_numbers
from lsp_agent.guard.sandbox.secrets import home_folder
from lsp_agent.guard.sandbox.site import PYTHON, Site

assert sys.platform == "linux"

_WARDEN = "lsp_agent.guard.sandbox.warden"
_DEVICES = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")]


class Landlock:
    name = "Landlock"
    carves = False
    refusal = "permission denied|EACCES"

    def __init__(self, site: Site) -> None:
        self._site = site
        self._calls = call_numbers()
        self._filters = {network: build_filter(network=network) for network in (False, True)}
        # A compiled copy starts sooner, and is out of a command's reach if we are installed in the workspace.
        spec: Any = find_spec(_WARDEN)
        self._warden = site.keep(MAGIC_NUMBER + bytes(12) + marshal.dumps(spec.loader.get_code(_WARDEN)))
        self._lifeline = os.path.join(site.store, "lifeline")
        os.mkfifo(self._lifeline)
        self._held = os.open(self._lifeline, os.O_RDWR)
        self._listener: socket.socket | None = None

    async def wrap(self, command: Sequence[str], layout: Layout, mentions: Sequence[str] = ()) -> list[str]:
        hidden = ["/dev", self._lifeline, *(path for path, access in layout if access == "none")]
        # The keys to all the user's accounts are worth the price: no new file in the home folder itself.
        dotted = os.path.join(os.path.realpath(home_folder(self._site.environment)), ".")
        guarded = [path for path in layout.carved() if path.startswith(dotted)]
        readable = ["/", *(path for path, access in layout if access == "read")]
        writable = [part for path, access in layout if access == "write" for part in _around(path, guarded)]
        plan = {
            "readable": sorted({part for path in readable for part in _around(path, hidden)}),
            "writable": [*writable, *_DEVICES],
            "network": layout.network,
            "filter": self._filters[layout.network],
            "calls": self._calls,
            "store": self._site.store,
        }
        return [*PYTHON, self._warden, self._site.keep(marshal.dumps(plan, 2)), *command]

    async def proxy_socket(self) -> socket.socket:
        from lsp_agent.guard.sandbox.warden import enrol

        if self._listener is None:
            self._listener = socket.create_server(("127.0.0.1", 0))
            enrol(self._site.store, os.fstat(self._listener.fileno()).st_ino)
        return self._listener

    async def close(self) -> None:
        """Each warden then ends what is left of its command."""
        os.close(self._held)
        if self._listener:
            self._listener.close()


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
