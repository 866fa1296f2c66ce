"""If we are killed, a process that outlives us puts right what running commands did, and removes the temp folder.

It does so at once, because a hook that a command planted would run at the user's next commit. What it needs to know is
written to the state folder before each command starts, and what it did is told after the next one.
"""

import asyncio
import contextlib
import marshal
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from lsp_agent.guard.sandbox.grant import Bounds
from lsp_agent.guard.sandbox.newcomers import Newcomers
from lsp_agent.guard.sandbox.site import Site, remove_store
from lsp_agent.guard.sandbox.snapshot import Snapshot
from lsp_agent.guard.sandbox.survey import Survey
from lsp_agent.system.files import write_file

_UNTOLD = "untold"
_CLOCK_SLACK_NS = 2_000_000_000


def arrange(site: Site) -> None:
    site.processes.bequeath([sys.executable, "-P", "-m", __name__, site.root, site.store, site.state])


class Will:
    """For one command."""

    def __init__(self, site: Site, snapshot: Snapshot, newcomers: Newcomers | None) -> None:
        """Without `newcomers`, repositories that appear are left alone."""
        self._file = Path(site.state, f"{os.path.basename(site.store)}-{os.urandom(4).hex()}")
        self._snapshot, self._newcomers = snapshot, newcomers

    def make(self) -> None:
        known = self._newcomers.known if self._newcomers else None
        contents: Any = time.time_ns(), tuple(self._snapshot), known
        write_file(self._file, marshal.dumps(contents), 0o600)

    def revoke(self) -> list[str]:
        """Returns what was done about an earlier process's commands."""
        with contextlib.suppress(OSError):
            self._file.unlink(missing_ok=True)
            notes = (untold := self._file.with_name(_UNTOLD)).read_text("utf-8").splitlines()
            untold.unlink()
            return ["An earlier command was cut short when lsp-agent was stopped.", *notes]
        return []


def _carry_out(will: Path, root: str) -> list[str]:
    started, snapshot, known = marshal.loads(will.read_bytes())
    notes = Snapshot(*snapshot).restore()
    if known is not None:
        # The rules are gone, so this looks in folders that they hid, where an old repository would seem new.
        unshielded = cast(Bounds, SimpleNamespace(may_shield=lambda names: False))
        found = asyncio.run(Survey(root, unshielded).take()).repositories
        recent = [entry for entry in found if os.lstat(entry).st_ctime_ns > started - _CLOCK_SLACK_NS]
        notes += Newcomers(known).after(recent, expected=False)
    return notes


def _main(root: str, store: str, state: str) -> None:
    for will in Path(state).glob(f"{os.path.basename(store)}-*"):
        with contextlib.suppress(OSError):
            notes = _carry_out(will, root)
            will.unlink()
            if notes:
                with Path(state, _UNTOLD).open("a", encoding="utf-8", errors="replace") as untold:
                    print(*notes, sep="\n", file=untold)
    remove_store(store)


if __name__ == "__main__":
    _main(*sys.argv[1:])
