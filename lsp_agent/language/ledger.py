"""One server's books for a turn: the errors known so far, and the files that the agent's changes owe a look. Pure.

Errors are learned silently for a file that is not owed, so only what the agent's changes did is ever news.
"""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from lsp_agent.language.diagnostics import Diagnostic, Found, compare


class Finding(Struct):
    """What one answer adds to a check."""

    new: list[Diagnostic] = []
    fixed: list[Diagnostic] = []
    maybe_old: list[Diagnostic] = []
    """In changed files that the server had not looked at before."""
    unattributed: list[Diagnostic] = []
    """In other files that it had not looked at before."""
    failure: str | None = None


class Ledger:
    def __init__(self) -> None:
        self.known: Found = {}
        self.knows_all = False
        """Whether a file that `known` leaves out has no errors."""
        self.changed: set[Path] = set()
        self.likely: set[Path] = set()
        self.later: dict[Path, None] = {}
        """An ordered set."""
        self.project_owed = False
        self.introduced: list[Diagnostic] = []
        """Reported as the agent's, and not seen to have gone."""

    @property
    def owes(self) -> bool:
        return bool(self.changed or self.likely or self.later or self.project_owed)

    def is_owed(self, path: Path) -> bool:
        """A dependent that was never seen is better learned late than not at all."""
        dependent = path in self.likely or path in self.later or self.project_owed
        return path in self.changed or (dependent and self._knows(path))

    def learn(self, found: Found, *, whole: bool = False) -> None:
        if whole:
            self.known, self.knows_all = {}, True
        self.known |= found

    def owe(self, likely: Iterable[Path], later: Iterable[Path]) -> None:
        self.likely.update(likely)
        self.later |= dict.fromkeys(later)

    def settle(self, found: Found, *, whole: bool) -> Finding:
        """Take an answer for some files or, if `whole`, for all that are owed."""
        seen = {path: errors for path, errors in found.items() if self._knows(path)}
        unseen = found.keys() - seen.keys()
        comparison = compare({path: self.known.get(path, []) for path in seen}, seen)
        maybe_old = [error for path in unseen & self.changed for error in found[path]]
        unattributed = [error for path in unseen - self.changed for error in found[path]]
        self.drop_mended(found)
        self.known |= found
        self.knows_all |= whole
        self._discharge(None if whole else found.keys())
        return Finding(comparison.new, comparison.gone, maybe_old, unattributed)

    def write_off(self, failure: str) -> Finding:
        """What could not be looked at is not asked for again, and what was known of it no longer holds."""
        for path in self.changed:
            self.known.pop(path, None)
        self._discharge(None)
        return Finding(failure=failure)

    def drop_mended(self, found: Found) -> None:
        asked = [error for error in self.introduced if error.path in found]
        self.introduced = [error for error in self.introduced if error.path not in found]
        self.introduced += compare(_by_file(asked), found).kept if asked else []

    def _discharge(self, paths: Collection[Path] | None) -> None:
        if paths is None:
            self.changed, self.likely, self.later, self.project_owed = set(), set(), {}, False
        for path in paths or ():
            self.changed.discard(path)
            self.likely.discard(path)
            self.later.pop(path, None)

    def _knows(self, path: Path) -> bool:
        return self.knows_all or path in self.known


def _by_file(errors: Sequence[Diagnostic]) -> Found:
    found: Found = {}
    for error in errors:
        found.setdefault(error.path, []).append(error)
    return found
