"""Vet each `.git` that appears. Its hooks and settings would run outside the sandbox, at the user's next prompt.

Tools such as `cargo new` make plain repositories, and those are left alone.
"""

import contextlib
import os
from pathlib import Path

from lsp_agent.guard.sandbox.git_settings import run_nothing


class Newcomers:
    def __init__(self, known: set[object] | None = None) -> None:
        self.known = known
        self._unreported: list[str] = []

    def before(self, entries: list[str]) -> None:
        """One that appeared between commands is the work of a background job or of the user, so it is only reported."""
        self._unreported += self._take(entries)

    def after(self, entries: list[str], *, expected: bool) -> list[str]:
        notes = [
            f"{entry} has appeared, with hooks or settings that can run programs. Tell the user."
            for entry in self._unreported
        ]
        self._unreported = []
        risky = self._take(entries)
        return notes if expected else [*notes, *map(_disarm, risky)]

    def _take(self, entries: list[str]) -> list[str]:
        """The risky ones among those that are new. At the first look, none is."""
        known, self.known = self.known, set()
        risky = []
        for entry in entries:
            with contextlib.suppress(OSError):
                status = os.lstat(entry)
                # The second mark recognises one whose folder was moved.
                marks = {(status.st_ino, status.st_mode, entry), (status.st_ino, status.st_ctime_ns)}
                self.known |= marks
                if known is not None and known.isdisjoint(marks) and not _is_plain(Path(entry)):
                    risky.append(entry)
        return risky


def _is_plain(entry: Path) -> bool:
    try:
        hooks = [hook for hook in (entry / "hooks").glob("*") if hook.suffix != ".sample"]
        leads_elsewhere = entry.is_symlink() or any((entry / name).exists() for name in ("commondir", "modules"))
        settings = entry / "config"
        if hooks or leads_elsewhere or not settings.is_file() or (entry / "config.worktree").exists():
            return False
        return run_nothing(settings.read_bytes().splitlines())
    except OSError:
        return False


def _disarm(entry: str) -> str:
    disarmed = f"{entry}-disarmed-{os.urandom(2).hex()}"
    found = f"The command made {entry}, which could run programs outside the sandbox"
    try:
        os.rename(entry, disarmed)
    except OSError as error:
        return f"{found}, and it could not be renamed ({error.strerror}). Tell the user to remove it."
    return f"{found}, so it was renamed to {os.path.basename(disarmed)}. Tell the user."
