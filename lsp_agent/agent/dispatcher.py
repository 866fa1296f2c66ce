"""Order a step's calls: reads side by side, everything else in turn, and one result each in source order."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from itertools import groupby

from lsp_agent.agent.calls import Invocation, read_call
from lsp_agent.agent.effects import Call, Effects
from lsp_agent.agent.events import ToolEnded, ToolStarted
from lsp_agent.agent.progress import Progress
from lsp_agent.agent.session import Answered
from lsp_agent.agent.tool import ToolError
from lsp_agent.agent.toolbox import Toolbox
from lsp_agent.agent.turn import Turn
from lsp_agent.guard.gate import NotPermittedError
from lsp_agent.models.images import images_in
from lsp_agent.models.keys import without_keys
from lsp_agent.models.messages import ToolCall, ToolResult
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.spill import Spill
from lsp_agent.text.document import displayable
from lsp_agent.text.restyle import EditError
from lsp_agent.workspace.change import Change

logger = logging.getLogger(__name__)

_ParsedCall = tuple[ToolCall, Invocation | ToolError]

_READS_AT_ONCE = 16
_DIFF_CHARACTERS = 50_000
_EXPECTED = (ExplainedError, EditError, OSError)


class Dispatcher:
    """One is made for each turn."""

    def __init__(self, turn: Turn, effects: Effects, spill: Spill) -> None:
        self._turn, self.effects, self._spill = turn, effects, spill
        self.progress = Progress(turn, effects.workspace)
        self._slots = asyncio.Semaphore(_READS_AT_ONCE)
        self._running: dict[str, str] = {}
        """By call, the name of its tool."""
        self._results: dict[str, ToolResult] = {}
        """By call, until all before it have theirs too."""

    async def run(self, calls: Sequence[ToolCall], tools: Toolbox) -> None:
        for batch in _batches([(call, _parsed(call, tools)) for call in calls]):
            async with asyncio.TaskGroup() as tasks:
                for call, invocation in batch:
                    tasks.create_task(self._perform(call, invocation))
            self._store()
            if self._turn.aborted:
                self.abandon(self._turn.aborted)
                return
        self.progress.fail_all()

    def abandon(self, reason: str) -> None:
        """Give a result to each call of the step that has none yet."""
        for call in self._turn.session.unanswered:
            how_far = "Stopped before it finished" if call.id in self._running else "Not run"
            self._finish(call.id, f"{how_far}: {reason}", failed=True)
        self._store()
        self.progress.fail_all()

    async def _perform(self, call: ToolCall, invocation: Invocation | ToolError) -> None:
        def applied(change: Change, summary: str) -> None:
            self.progress.applied(call.id, change)
            self._finish(call.id, summary, diff=change.diff(self.effects.workspace.name, _DIFF_CHARACTERS))

        async with self._slots:
            name = title = call.name
            if isinstance(invocation, Invocation):
                name, title = invocation.tool.name, invocation.title
            self._running[call.id] = name
            self._turn.emit(ToolStarted(call.id, name, title))
            try:
                if isinstance(invocation, ToolError):
                    raise invocation
                self._finish(call.id, await self.effects.perform(Call(call.id, invocation, applied)))
            except NotPermittedError as error:
                self._turn.denied.append(error.title)
                if error.feedback:
                    self._turn.add(Answered.to(f"May I {error.title}?", f"No. {error.feedback}"))
                self._finish(call.id, str(error), failed=True)
            except _EXPECTED as error:
                self._finish(call.id, str(error), failed=True)
            except Exception as error:
                logger.exception("The tool %s failed", call.name)
                self._finish(call.id, f"{call.name} failed unexpectedly: {error!r}", failed=True)

    def _finish(self, call_id: str, output: str, *, failed: bool = False, diff: str = "") -> None:
        if call_id in self._results:
            return
        images = images_in(output)
        output = self._spill.fit(without_keys(displayable(output)), self._turn.room)
        self._results[call_id] = ToolResult(call_id, f"Error: {output}" if failed else output, failed, images)
        self.progress.fail(call_id)
        if tool := self._running.pop(call_id, None):
            self._turn.emit(ToolEnded(call_id, tool, failed, output, diff))

    def _store(self) -> None:
        unanswered = self._turn.session.unanswered
        while unanswered and unanswered[0].id in self._results:
            self._turn.add(self._results.pop(unanswered[0].id))


def _parsed(call: ToolCall, tools: Toolbox) -> Invocation | ToolError:
    try:
        return read_call(call, tools)
    except ToolError as error:
        return error


def _batches(calls: Sequence[_ParsedCall]) -> Iterator[list[_ParsedCall]]:
    """Reads that follow each other make one batch. Any other call is a batch of its own."""
    for only_reads, run in groupby(calls, key=lambda call: isinstance(call[1], ToolError) or call[1].effect == "read"):
        if only_reads:
            yield list(run)
        else:
            yield from ([call] for call in run)
