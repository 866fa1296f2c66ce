"""All that goes with running a program, be it a command or a hook.

Programs see only the disk, and do not say what they change. So the disk catches up with the buffers first, and what
is found changed afterwards goes to the journal, the buffers and the check.
"""

import contextlib
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

from msgspec import Struct

from lsp_agent.agent.turn import Turn
from lsp_agent.system.cancelling import uninterrupted
from lsp_agent.system.database import StorageError
from lsp_agent.workspace.baseline import Baseline, Earlier
from lsp_agent.workspace.change import Change
from lsp_agent.workspace.disk_sync import DiskSync, Prepared
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.journal import Journal
from lsp_agent.workspace.review import Review
from lsp_agent.workspace.scan import MAX_FILES, DiskScan, Events
from lsp_agent.workspace.writer import Writer

_INTERRUPTED = "whatever a command had changed when lsp-agent was stopped"
_TOO_LARGE = f"whatever else commands changed, as the project has over {MAX_FILES:,} files"


class Visit(Struct):
    prepared: Prepared
    remarks: list[str] = []
    """For the model, complete once the visit is over."""


class OnDisk(Struct):
    workspace: Workspace
    writer: Writer
    journal: Journal
    sync: DiskSync
    scan: DiskScan
    baseline: Baseline
    review: Review

    @contextlib.asynccontextmanager
    async def visit(self, turn: Turn, named: Iterable[Path] = (), *, only_reads: bool = False) -> AsyncIterator[Visit]:
        if only_reads:
            yield await self._catch_up()
            return
        async with turn.outermost.changing:
            visit = await self._catch_up()
            await self.scan.refresh()
            for observer in turn.observers:
                await observer.before_change(())
            await self.scan.refresh()  # That may have been a wait, and what others wrote in it is theirs.
            await self.baseline.update()
            with self.baseline.held(named) as earlier, self.scan.collecting() as found:
                entry = self.journal.begin(Change(()), turn.author, [_INTERRUPTED])
                try:
                    yield visit
                finally:
                    await uninterrupted(self._take_in(turn, visit, entry, earlier, found))

    async def _catch_up(self) -> Visit:
        async with self.writer.lock:
            visit = Visit(await self.sync.save_for_command())
        self._remark(visit, "Stale on disk, as the editor holds unsaved changes", visit.prepared.stale)
        self._remark(visit, "Stale on disk, as another editor holds unsaved changes", visit.prepared.elsewhere)
        return visit

    async def _take_in(self, turn: Turn, visit: Visit, entry: int, earlier: Earlier, collected: Events) -> None:
        await self.scan.refresh()
        found = self.baseline.attribute(earlier, collected)
        edits, lost = await self.baseline.changes(earlier, found)
        try:
            self.journal.fill(entry, edits, [*lost, _TOO_LARGE] if self.scan.too_large else lost)
        except StorageError as error:  # The program has run all the same, and the buffers must follow it.
            visit.remarks.append(f"[What it changed cannot be undone. {error}]")
        async with self.writer.lock:
            followed = await self.sync.follow_disk(visit.prepared)
        as_shown = {edit.path: edit for edit in (*edits, *followed.edits) if edit.path not in followed.diverged}
        await self.review.record(as_shown.values(), turn.author)
        self._remark(visit, "Changed on disk, but the editor's buffer could not follow", followed.diverged)
        turn.changed |= dict.fromkeys([*found, *(edit.path for edit in followed.edits), *followed.diverged])
        # A file that was only touched, or written as it was, needs no check.
        altered = found if lost else {edit.path: found[edit.path] for edit in edits}
        for observer in turn.observers:
            observer.after_change(list(as_shown.values()), altered)

    def _remark(self, visit: Visit, what: str, paths: Iterable[Path]) -> None:
        if names := ", ".join(map(self.workspace.name, paths)):
            visit.remarks.append(f"[{what}: {names}]")
