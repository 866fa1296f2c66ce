"""Deal with new files that an `edit` rule restricts.

No backend can refuse a file by its name before it exists, unless its whole folder is closed. So it is found afterwards.
Nothing tells who made it, and it may be the user's. So it is moved out of the workspace only if the command names it.
"""

import asyncio
import os
import re
import shutil
from collections.abc import Collection, Iterator
from weakref import WeakKeyDictionary

from lsp_agent.guard.sandbox.grant import Bounds
from lsp_agent.guard.sandbox.layout import files_in, lineage
from lsp_agent.guard.sandbox.site import Site, place_to_keep
from lsp_agent.guard.sandbox.survey import Shielded
from lsp_agent.text.phrases import list_names


class Trespasses:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._seen: WeakKeyDictionary[Bounds, Shielded] = WeakKeyDictionary()
        """How the last command under each left the workspace."""

    def before(self, bounds: Bounds, found: Shielded) -> None:
        self._seen.setdefault(bounds, found)

    def report(self, bounds: Bounds, found: Shielded) -> list[str]:
        """What appeared between commands is the work of a job or of the user, so it stays."""
        paths = _new(self._seen.get(bounds, found), found, bounds, ())
        self._seen[bounds] = found
        return self._left(paths)

    async def after(
        self, bounds: Bounds, before: Shielded, after: Shielded, spared: Collection[str], command: str
    ) -> list[str]:
        self._seen[bounds] = after
        new = _new(before, after, bounds, spared)
        named = [path for path in new if _is_named(os.path.relpath(path, self._site.root), command)]
        return [*self._left(sorted({*new} - {*named})), *await self._evict(bounds, named)]

    def _left(self, paths: list[str]) -> list[str]:
        note = f"New, where a rule restricts edits: {self._names(paths)}."
        return [f"{note} If a command or job of yours did that, tell the user."] if paths else []

    async def _evict(self, bounds: Bounds, paths: list[str]) -> list[str]:
        if not paths:
            return []
        self._seen.pop(bounds, None)  # It still lists what is moved away.
        found = f"The command made {self._names(paths)}, where a rule restricts edits"
        try:
            kept = place_to_keep(self._site.root, self._site.state)
            await asyncio.to_thread(self._move, paths, str(kept))
        except OSError as error:
            return [f"{found}, and not all of that could be moved away ({error}). Tell the user."]
        return [f"{found}, so that was moved to {kept}. Do not try it another way. Tell the user."]

    def _move(self, paths: list[str], kept: str) -> None:
        """We are outside the sandbox, so nothing is moved through a link that a job may have made since."""
        for path in paths:
            if os.path.realpath(folder := os.path.dirname(path)) == folder:
                target = os.path.join(kept, os.path.relpath(path, self._site.root))
                os.makedirs(os.path.dirname(target), exist_ok=True)
                shutil.move(path, target)

    def _names(self, paths: list[str]) -> str:
        return list_names([os.path.relpath(path, self._site.root) for path in paths])


def _is_named(path: str, command: str) -> bool:
    """Each part counts by itself, as in `cd sub && touch a.lock`."""
    return all(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", command) for name in path.split(os.sep))


def _new(before: Shielded, after: Shielded, bounds: Bounds, spared: Collection[str]) -> list[str]:
    """A restricted folder stands for all that is in it, unless some of that is spared."""
    if after is before:
        return []
    known = {*before.hidden, *before.read_only, *before.unsearched}
    staying = {folder for file in spared for folder in lineage(file)}

    def restricted(path: str) -> Iterator[str]:
        if path not in staying and bounds.restricts_edits(path):
            yield path
        elif not os.path.islink(path):
            yield from (file for file in files_in(path) if file not in spared and bounds.restricts_edits(file))

    new = (path for path in {*after.hidden, *after.read_only} - known if known.isdisjoint(lineage(path)))
    found = {each for path in new for each in restricted(path) if os.path.lexists(each)}
    return sorted(path for path in found if found.isdisjoint(lineage(os.path.dirname(path))))
