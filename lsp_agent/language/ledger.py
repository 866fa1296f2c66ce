"""One server's books for a turn: the errors known so far, and the files that the agent's changes owe a look. Pure.

Errors are learned silently for a file that is not owed, so only what the agent's changes did is ever news.
"""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from lsp_agent.language.dependents import module_word
from lsp_agent.language.diagnostics import Diagnostic, Found, by_file, compare
from lsp_agent.language.outline import WORD
from lsp_agent.workspace.change import FileEdit

Extent = Literal["files", "reach", "project"]
"""What an answer covers: some files, all that the changes can reach, or all that there are."""


class Finding(Struct):
    """What one answer adds to a check."""

    new: list[Diagnostic] = []
    fixed: list[Diagnostic] = []
    maybe_old: list[Diagnostic] = []
    """The server had not looked there before, but the file was changed, or the line names a module that was removed."""
    unattributed: list[Diagnostic] = []
    """The rest, where it had not looked before."""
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
        self.reach_owed = False
        """Whether the files that the changes reach have yet to be worked out and looked at."""
        self.edits: list[FileEdit] | None = []
        """The changes that are owed, in order. None if the earlier text of one is not known."""
        self._learned_late: Found = {}
        """These were first seen after one of those changes, so they may be its doing."""
        self.introduced: list[Diagnostic] = []
        """Reported as the agent's, and not seen to have gone."""

    @property
    def owes(self) -> bool:
        return bool(self.changed or self.likely or self.later or self.reach_owed)

    def is_owed(self, path: Path) -> bool:
        """A dependent that was never seen is better learned late than not at all."""
        return path in self.changed or (self.owes and self._knows(path))

    def learn(self, found: Found, *, whole: bool = False) -> None:
        if whole:
            self.known, self.knows_all = {}, True
        elif self.owes:
            self._learned_late |= {path: errors for path, errors in found.items() if errors and not self._knows(path)}
        self.known |= found

    def owe(self, likely: Iterable[Path], later: Iterable[Path]) -> None:
        self.likely.update(likely)
        self.later |= dict.fromkeys(later)

    def record(self, paths: Collection[Path], edits: Iterable[FileEdit], created: Collection[Path]) -> None:
        known = {edit.path: edit for edit in edits if edit.path in paths}
        # A new file had no errors, unless it is one that was moved before it had been seen.
        if all(edit.after or self._knows(path) for path, edit in known.items()):
            self.known = {path: [] for path in paths if path in created} | self.known
        self.changed.update(paths)
        self.edits = [*self.edits, *known.values()] if self.edits is not None and len(known) == len(paths) else None

    def doubtful(self, found: Found, extent: Extent) -> list[Path]:
        """The files whose errors cannot be told from old ones."""
        late = () if extent == "files" else self._learned_late
        telling = (path for path, errors in found.items() if errors or path in self.changed)
        return [path for path in telling if path in late or not self._knows(path)]

    def settle(self, found: Found, earlier: Found, extent: Extent) -> Finding:
        """Take an answer. `earlier` is what doubtful files had before the changes, if that could be found out."""
        self.known = earlier | self.known
        seen = {path: errors for path, errors in found.items() if self._knows(path)}
        new, kept, gone = compare({path: self.known.get(path, []) for path in seen}, seen)
        late = {path: self._learned_late.pop(path) for path in earlier.keys() & self._learned_late.keys()}
        overlooked = by_file(compare(earlier, late).new)
        finding = Finding(new + compare(overlooked, by_file(kept)).kept if overlooked else new, gone)
        removed = {module_word(edit.path) for edit in self.edits or () if not edit.after}
        for error in (error for path in found.keys() - seen.keys() for error in found[path]):
            is_suspect = error.path in self.changed or not removed.isdisjoint(WORD.findall(error.source_line))
            (finding.maybe_old if is_suspect else finding.unattributed).append(error)
        self.drop_mended(found)
        self.known |= found
        self.knows_all |= extent == "project"
        self._discharge(found.keys() if extent == "files" else None)
        return finding

    def write_off(self, failure: str) -> Finding:
        """What could not be looked at is not asked for again, and what was known of it no longer holds."""
        for path in self.changed:
            self.known.pop(path, None)
        self._discharge(None)
        return Finding(failure=failure)

    def drop_mended(self, found: Found) -> None:
        asked = [error for error in self.introduced if error.path in found]
        self.introduced = [error for error in self.introduced if error.path not in found]
        self.introduced += compare(by_file(asked), found).kept if asked else []

    def _discharge(self, paths: Collection[Path] | None) -> None:
        if paths is None:
            self.changed, self.likely, self.later, self.reach_owed = set(), set(), {}, False
        for path in paths or ():
            self.changed.discard(path)
            self.likely.discard(path)
            self.later.pop(path, None)
        if not self.owes:
            self.edits, self._learned_late = [], {}

    def _knows(self, path: Path) -> bool:
        return self.knows_all or path in self.known
