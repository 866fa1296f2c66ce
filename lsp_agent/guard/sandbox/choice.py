"""Take the first backend that really runs a command here."""

import asyncio
import sys
from collections.abc import Callable
from pathlib import Path

from lsp_agent.guard.sandbox.aftercare import arrange
from lsp_agent.guard.sandbox.enclosure import Enclosure
from lsp_agent.guard.sandbox.grant import Saves
from lsp_agent.guard.sandbox.layout import Backend
from lsp_agent.guard.sandbox.site import Site, remove_store
from lsp_agent.system.processes import Processes

_PROBE_SECONDS = 20

_BACKENDS: dict[str, Callable[[Site], Backend]]
if sys.platform == "linux":
    from lsp_agent.guard.sandbox.bubblewrap import Bubblewrap
    from lsp_agent.guard.sandbox.landlock import Landlock

    _BACKENDS = {Bubblewrap.name: Bubblewrap, Landlock.name: Landlock}
    _REMEDY = "Install bubblewrap and allow it user namespaces, or use Linux 6.12 or later with Landlock enabled."
elif sys.platform == "darwin":
    from lsp_agent.guard.sandbox.seatbelt import Seatbelt

    _BACKENDS = {Seatbelt.name: Seatbelt}
    _REMEDY = "Start lsp-agent outside any other sandbox, as they do not nest."
else:
    _BACKENDS = {}
    _REMEDY = "This system has none that lsp-agent can use. On Windows, run it in WSL 2."


async def open_enclosure(root: Path, temp: Path, processes: Processes, saved_since: Saves) -> Enclosure | str:
    """Or else why none works, and the remedy."""
    if root == root.parent:
        return "The workspace is the whole disk, which leaves nothing to protect. Start in the project's folder."
    site = Site(str(root), str(temp), processes, await processes.environment(), saved_since)
    try:
        site.create()
        arrange(site)
    except OSError as error:
        return f"The sandbox's temp folder cannot be made ({error}). Set TMPDIR to a writable folder."
    failures = []
    for name, kind in _BACKENDS.items():
        try:
            return Enclosure(site, await _proven(kind(site), site))
        except OSError as error:
            last_line = str(error).strip().rpartition("\n")[2]
            failures.append(f"{name} cannot start ({last_line or 'it gave no reason'}).")
    remove_store(site.store)
    return " ".join([*failures, _REMEDY])


async def _proven(backend: Backend, site: Site) -> Backend:
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            finished = await site.processes.run(await backend.wrap(["/bin/sh", "-c", ":"], site.layout()), Path("/"))
        if finished.code:
            raise OSError(finished.stderr.decode(errors="replace"))
    except OSError:
        await backend.close()
        raise
    return backend
