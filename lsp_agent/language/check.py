"""What one turn's changes broke: the findings of each server concerned, put together honestly."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from lsp_agent.language.audit import Audit, BuildAudit
from lsp_agent.language.authorship import Authorship
from lsp_agent.language.diagnostics import Diagnostic, in_reading_order
from lsp_agent.language.findings import Check, list_errors
from lsp_agent.language.ledger import Finding
from lsp_agent.language.placement import Key, Launch
from lsp_agent.language.pool import ServerPool
from lsp_agent.text.phrases import list_names
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search

# A command's reach is unknown, so the more that is known before it the better. But most change nothing.
_SURVEY_WAIT_SECONDS = 3
# A change that reaches all of a large project takes a first pass over it, so it gets this many timeouts.
_LONG_WAIT = 6
_TYPED_ERRORS_SHOWN = 3


class Checker:
    def __init__(self, pool: ServerPool, search: Search, scan: DiskScan, timeout: float) -> None:
        self._pool, self._search, self._scan, self._timeout = pool, search, scan, timeout
        self._workspace = pool.workspace
        self._audits: dict[Key, list[Audit]] = {}
        self._slow: set[Audit] = set()
        self._waited_for_survey = False
        self._changed: set[Path] = set()
        self._authorship = Authorship(pool.workspace)

    @property
    def audits(self) -> list[Audit]:
        return [audit for audits in self._audits.values() for audit in audits]

    @property
    def pending(self) -> list[str]:
        return [audit.name for audit in self.audits if audit.ledger.owes]

    def warm_up(self) -> None:
        """Have the project's servers index it while the model thinks."""
        self._pool.reconsider()
        for key, sample in self._pool.main_servers(self._scan.files).items():
            for audit in self._audits_of(key, sample):
                audit.survey()

    async def before_change(self, edits: Sequence[FileEdit]) -> None:
        """With no edits, a command is about to run."""
        if not self.pending:
            self._authorship.start()
        if not edits and self.audits and not self._waited_for_survey:
            self._waited_for_survey = True
            self._hurry()
            await _wait((audit.surveying for audit in self.audits), min(self._timeout, _SURVEY_WAIT_SECONDS))
        audits = self._concerned([edit.path for edit in edits]) if edits else self.audits
        # A server that has kept us waiting once does not hold up every write.
        preparing = {audit: asyncio.create_task(audit.prepare(edits)) for audit in audits if audit not in self._slow}
        try:
            await _wait(preparing.values(), self._timeout)
        finally:
            self._slow.update(audit for audit, task in preparing.items() if task.cancel())

    def record(
        self, paths: Collection[Path], edits: Sequence[FileEdit], created: Collection[Path], *, by_command: bool
    ) -> None:
        """`edits` are those whose text is known."""
        if by_command:
            self._pool.reconsider()
        self._changed.update(paths)
        self._authorship.credit(edits, paths if by_command else ())
        for audit, its_paths in self._concerned(paths).items():
            audit.record(set(its_paths), edits, created)

    async def check(self, *, patient: bool = False) -> Check | None:
        """None if there is no news. Only a patient check waits for the rest of a project, or a second time."""
        changed, self._changed = self._changed, set()
        if patient:
            self._hurry()
        started = [audit for audit in self.audits if audit.look()]
        if patient:
            may_be_long = any(audit.ledger.reach_owed for audit in self.audits)
            await _wait((audit.looking for audit in self.audits), self._timeout * (_LONG_WAIT if may_be_long else 1))
        else:
            await _wait((audit.first_look for audit in started), self._timeout)
        findings = [(audit, finding) for audit in self.audits for finding in audit.findings()]
        if not (findings or changed):
            return None
        check, typed = Check(pending=self.pending), self._authorship.typed_lines()
        for audit, finding in findings:
            self._slow.discard(audit)
            self._add(check, audit, finding, typed)
            audit.survey()
        if unattributed := sorted({self._workspace.name(e.path) for _, found in findings for e in found.unattributed}):
            check.unavailable.append(
                f"whether the errors in {list_names(unattributed)} are new, as they were not seen before."
            )
        check.new, check.fixed = in_reading_order(check.new), in_reading_order(check.fixed)
        if check.pending and not (started or changed or check.new or check.unavailable):
            return None  # The rest of the project is still being checked, and has shown nothing so far.
        if check.pending and any(audit.name in check.pending for audit, _ in findings):
            check.remarks.append("The changed files and their likeliest dependents have been checked.")
        self._qualify(check, changed)
        check.remarks = list(dict.fromkeys(check.remarks))
        return check

    async def still_broken(self) -> list[Diagnostic]:
        """The errors that this turn introduced and that are still there."""
        asking = [asyncio.create_task(audit.drop_mended()) for audit in self.audits if audit.ledger.introduced]
        try:
            await _wait(asking, self._timeout)
        finally:
            for task in asking:
                task.cancel()
        return in_reading_order(error for audit in self.audits for error in audit.ledger.introduced)

    def close(self) -> None:
        for audit in self.audits:
            audit.close()

    def _hurry(self) -> None:
        for audit in self.audits:
            audit.hurry.set()

    def _add(self, check: Check, audit: Audit, finding: Finding, typed: Mapping[Path, set[int]]) -> None:
        name = self._workspace.name
        if finding.failure:
            check.unavailable.append(finding.failure)
        # A linter that was not asked before a command adds nothing to what the file's main server knows.
        in_changed = [error for error in finding.maybe_old if audit.is_main_for(error.path)]
        if in_changed:
            check.remarks.append(f"{audit.name} had not seen the text before the change, so some errors may be older.")
        theirs = [error for error in finding.new if error.position.line in typed.get(error.path, ())]
        ours = [error for error in finding.new if error.position.line not in typed.get(error.path, ())]
        if ours and typed:
            check.remarks.append(
                f"The user is typing in {list_names(sorted(map(name, typed)))}. Leave errors that follow from that."
            )
        if theirs and not any(remark.startswith("On lines") for remark in check.remarks):
            listed = list_errors(theirs[:_TYPED_ERRORS_SHOWN], self._workspace)
            check.remarks.append(
                f"On lines that the user is typing, and theirs unless your change caused them:\n{listed}"
            )
        check.new += ours + in_changed
        check.fixed += finding.fixed
        audit.ledger.introduced += ours

    def _qualify(self, check: Check, changed: Collection[Path]) -> None:
        """Say what the servers could not see."""
        name, placement = self._workspace.name, self._pool.placement
        launches: dict[Key, Launch] = {}
        unserved, excluded = [], []
        for path in sorted(changed):
            its = placement.launches(path) if placement.folder_of(path) else []
            launches |= {launch.key: launch for launch in its}
            if not its and not self._concerned([path]):
                unserved.append(name(path))
            elif its and placement.is_skipped(path):
                excluded.append(name(path))
        if excluded:
            check.unavailable.append(f"{list_names(excluded)}, which the language server is set to skip.")
        if unserved and len(unserved) == len(changed):
            check.unavailable.append(f"no language server covers {list_names(unserved)}.")
        elif unserved:
            check.remarks.append(f"No language server covers {list_names(unserved)}.")
        for launch in launches.values():
            unsaved = [name(p) for p, b in self._workspace.buffers.items() if b.unsaved and launch.spec.serves(p)]
            if launch.spec.builds and launch.restrictions and not launch.obstacle:
                check.remarks.append(
                    f"This is {launch.spec.name}'s own analysis, which misses some errors. "
                    "cargo check waits for the user's trust."
                )
            elif launch.spec.builds and unsaved:
                check.remarks.append(
                    f"cargo check sees only saved text, and so not the changes in {list_names(unsaved)}."
                )

    def _concerned(self, paths: Iterable[Path]) -> dict[Audit, list[Path]]:
        concerned: defaultdict[Audit, list[Path]] = defaultdict(list)
        for path in filter(self._pool.placement.folder_of, paths):
            for key, sample in self._pool.configured_by(path).items():
                for audit in self._audits_of(key, sample):
                    concerned[audit].append(path)
        return concerned

    def _audits_of(self, key: Key, sample: Path) -> list[Audit]:
        if key not in self._audits:
            launch = next((each for each in self._pool.placement.launches(sample) if each.key == key), None)
            builds = launch and launch.spec.builds and not launch.restrictions and not launch.obstacle
            kinds = [Audit, BuildAudit] if builds else [Audit]
            self._audits[key] = [kind(self._pool, self._search, self._scan, key, sample) for kind in kinds]
        return self._audits[key]


async def _wait(tasks: Iterable["asyncio.Task[object] | None"], timeout: float) -> None:
    if waiting := [task for task in tasks if task]:
        await asyncio.wait(waiting, timeout=timeout)
