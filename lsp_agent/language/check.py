"""What one turn's changes broke: the servers' errors after a step, less those from before it.

A server is asked before a step's first change and again after its last. If the second answer is late, the
first is kept and the comparison joins a later step.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Coroutine, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lsp_agent.language.diagnostics import Diagnostic, Snapshot, compare, in_reading_order
from lsp_agent.language.findings import Check
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.table import ServerSpec
from lsp_agent.system.wire import RpcError
from lsp_agent.text.diff import diff_lines
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.scan import DiskScan


@dataclass
class _Window:
    """One server's view of the changes that it has not reported on yet."""

    before: dict[Path, list[Diagnostic]] = field(default_factory=dict)
    whole_project: bool = False
    """Whether `before` covers every file that is not ignored, and not just those that it lists."""
    asked: bool = False
    changed: set[Path] = field(default_factory=set)
    answer: "asyncio.Task[_Answer] | None" = None


@dataclass
class _Answer:
    errors: dict[Path, list[Diagnostic]] = field(default_factory=dict)
    whole_project: bool = False
    failure: str | None = None


class Checker:
    def __init__(self, pool: ServerPool, scan: DiskScan, timeout: float) -> None:
        self._pool, self._scan, self._timeout = pool, scan, timeout
        self._windows: defaultdict[ServerSpec, _Window] = defaultdict(_Window)
        self._introduced: defaultdict[ServerSpec, list[Diagnostic]] = defaultdict(list)
        self._lagging: dict[ServerSpec, asyncio.Task[_Answer]] = {}
        self._tasks: set[asyncio.Task[_Answer]] = set()
        self._unserved: set[Path] = set()
        self._buffers_before: dict[Path, Document] = {}
        self._agent_lines: defaultdict[Path, set[str]] = defaultdict(set)

    @property
    def pending(self) -> bool:
        return any(window.changed for window in self._windows.values())

    def warm_up(self) -> None:
        """Have the project's servers index it while the model thinks."""
        for spec in self._pool.serving_any(self._scan.files or ()):
            self._start(self._ask(spec, (), project=True))

    async def before_change(self, paths: Collection[Path] | None) -> None:
        """None stands for a command, which may change any file."""
        if not self._windows:
            self._buffers_before = {path: buffer.document for path, buffer in self._pool.workspace.buffers.items()}
        specs = self._pool.serving_any(self._scan.files or ()) if paths is None else self._affected(paths)
        asking = {}
        for spec in specs:
            window = self._windows[spec]
            unknown = [path for path in paths or () if path not in window.changed and path not in window.before]
            # A server that has already kept us waiting does not hold up every write.
            if spec not in self._lagging or self._lagging[spec].done():
                asking[spec] = self._start(self._ask(spec, unknown, project=not window.asked))
            window.asked = True
        await self._wait(asking.values())
        for spec, task in asking.items():
            if task.done():
                self._windows[spec].before |= task.result().errors
                self._windows[spec].whole_project |= task.result().whole_project
            else:
                self._lagging[spec] = task

    def record(self, paths: Collection[Path], edits: Iterable[FileEdit] = ()) -> None:
        """Note what changed. `edits` are those whose text is known."""
        for edit in edits:
            if edit.path in self._buffers_before:
                self._agent_lines[edit.path].update(edit.added_lines)
        root = self._pool.workspace.root
        self._unserved.update(p for p in paths if not p.is_relative_to(root) or not self._affected([p]))
        for spec in self._affected(paths):
            window = self._windows[spec]
            window.changed.update(path for path in paths if spec.depends_on(path) and path.is_relative_to(root))
            window.answer = None

    async def check(self, *, patient: bool = False) -> Check | None:
        """None if there is no news. Only a patient check waits a second time for the same answer."""
        windows = {spec: window for spec, window in self._windows.items() if window.changed}
        fresh = [spec for spec, window in windows.items() if window.answer is None]
        answers = {}
        for spec, window in windows.items():
            answers[spec] = window.answer = window.answer or self._start(
                self._ask(spec, set(window.changed), project=True)
            )
        await self._wait(answers[spec] for spec in (windows if patient else fresh))
        done = {spec: task.result() for spec, task in answers.items() if task.done()}
        self._windows = defaultdict(_Window, {spec: windows[spec] for spec in windows if spec not in done})
        unserved, self._unserved = self._unserved, set()
        if not (done or fresh or unserved):
            return None

        check = Check(pending=[spec.name for spec in self._windows])
        # A server that covers the project stands in for one that was not asked before a command.
        covered = any(windows[spec].whole_project and answer.whole_project for spec, answer in done.items())
        for spec, answer in done.items():
            self._conclude(check, spec, windows[spec], answer, covered or bool(check.pending))
        check.new, check.fixed = in_reading_order(check.new), in_reading_order(check.fixed)
        if unserved:
            names = sorted(map(self._pool.workspace.name, unserved))
            listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
            if windows:
                check.remarks.append(f"No language server covers {listed}.")
            else:
                check.unavailable.append(f"no language server covers {listed}.")
        return check

    async def still_broken(self) -> list[Diagnostic]:
        """The errors that this turn introduced and that are still there."""
        asking = {
            spec: self._start(self._ask(spec, {error.path for error in errors}, project=True))
            for spec, errors in self._introduced.items()
            if errors
        }
        await self._wait(asking.values())
        remaining: list[Diagnostic] = []
        for spec, task in asking.items():
            known = self._introduced[spec]
            answered = task.done() and not task.result().failure
            remaining += _surviving(known, task.result().errors) if answered else known
        return in_reading_order(remaining)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _conclude(self, check: Check, spec: ServerSpec, window: _Window, answer: _Answer, covered: bool) -> None:
        if answer.failure:
            check.unavailable.append(answer.failure)
            return
        after = answer.errors
        if not window.whole_project:
            blind = window.changed - window.before.keys()
            after = {path: after.get(path, []) for path in window.changed - (blind if covered else set())}
            if answer.whole_project:
                check.unavailable.append(f"files that depend on the change, as {spec.name} was not ready before it.")
            if not covered and any(after[path] for path in blind):
                check.remarks.append(f"Some of {spec.name}'s errors may be older than the change.")
        comparison = compare(window.before, after)
        typed = {path: self._typed_lines(path, after) for path in {error.path for error in comparison.new}}
        new = [error for error in comparison.new if error.position.line not in typed[error.path]]
        for path in sorted({error.path for error in new if typed[error.path]}):
            remark = f"The user is typing in {self._pool.workspace.name(path)}. Leave errors that are theirs."
            check.remarks += [remark] if remark not in check.remarks else []
        check.new += new
        check.fixed += comparison.gone
        asked = [e for e in self._introduced[spec] if answer.whole_project or e.path in window.changed]
        others = [e for e in self._introduced[spec] if not (answer.whole_project or e.path in window.changed)]
        self._introduced[spec] = others + _surviving(asked, answer.errors) + new

    def _typed_lines(self, path: Path, after: Snapshot) -> set[int]:
        """The lines of an open file that changed during the step, and not by the agent's hand."""
        if path not in self._buffers_before:
            return set()
        lines = after[path][0].document.plain_lines
        hunks = diff_lines(self._buffers_before[path].plain_lines, lines)
        changed = (number for hunk in hunks for number in range(hunk.new_start, hunk.new_end))
        return {number for number in changed if lines[number] not in self._agent_lines[path]}

    async def _ask(self, spec: ServerSpec, paths: Collection[Path], *, project: bool) -> _Answer:
        puller = self._pool.puller(spec)
        found: dict[Path, Any] = {}
        try:
            if covers_project := await puller.covers_project():
                paths = [path for path in paths if self._scan.is_ignored(path)]
            found |= {path: [] for path in paths} | dict(await puller.files(paths))
            if covers_project and project:
                found = dict(await puller.project()) | found
        except RpcError as error:
            return _Answer(failure=f"{error}".removesuffix(".") + ".")
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            return _Answer(failure=f"{spec.name} sent a malformed answer ({error!r}).")
        errors = {path: [item for item in items if item.is_error] for path, items in found.items()}
        return _Answer(errors, covers_project and project)

    def _affected(self, paths: Collection[Path]) -> list[ServerSpec]:
        inside = [path for path in paths if path.is_relative_to(self._pool.workspace.root)]
        return [spec for spec in self._pool.specs if any(map(spec.depends_on, inside))]

    def _start(self, asking: Coroutine[Any, Any, _Answer]) -> "asyncio.Task[_Answer]":
        task = asyncio.create_task(asking)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _wait(self, tasks: Iterable["asyncio.Task[_Answer]"]) -> None:
        if waiting := list(tasks):
            await asyncio.wait(waiting, timeout=self._timeout)


def _surviving(errors: Iterable[Diagnostic], now: Snapshot) -> list[Diagnostic]:
    by_file: defaultdict[Path, list[Diagnostic]] = defaultdict(list)
    for error in errors:
        by_file[error.path].append(error)
    return compare(by_file, now).kept if by_file else []
