"""One attempt at a task: a turn of its session, or several if crashes cut it up."""

import asyncio
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from lsp_agent.agent.events import TurnEnded
from lsp_agent.agent.session import History, Session, Spent, is_from_user
from lsp_agent.agent.turn import inert
from lsp_agent.models.messages import AssistantMessage, Message, Usage
from lsp_agent.tasks import evidence
from lsp_agent.tasks.store import Tasks
from lsp_agent.tasks.task import Task
from lsp_agent.tasks.timeline import AttemptEnded, AttemptStarted, Entry, GateRan, PullRequest, Timeline
from lsp_agent.tasks.worker import Worker
from lsp_agent.text.document import displayable
from lsp_agent.workspace.journal import Author

_TERMS = (
    "This is an unattended task, so nobody can answer a question. When you stop, this gate is run in a fresh shell, "
    "without your background jobs, and the task is done only if it passes:\n{gate}\n"
    "Make it pass by meeting the goal, not by weakening what it checks."
)
_AGAIN = "The task is not done. Go on with it."
_RESUMED = "lsp-agent was stopped, and your background jobs with it. Go on, and repeat nothing that is done."


class Attempt(Struct):
    tasks: Tasks
    task: Task
    folder: Path
    worker: Worker

    async def start(self, timeline: Timeline) -> AttemptStarted:
        started = AttemptStarted(len(timeline.all(AttemptStarted)) + 1, len(self.worker.session.history))
        self.tasks.record(self.task, started, gate_files=await self._gate_files())
        return started

    async def finish(self, started: AttemptStarted, timeline: Timeline, stop: asyncio.Event) -> list[Entry]:
        """Returns the evidence, which is read from storage and so covers what earlier runners did."""
        ended = await self._work(self.worker.session.history[started.place :], timeline, stop)
        history = self.worker.session.history[started.place :]
        authors = [Author(self.task.id, turn) for turn in dict.fromkeys(turn for turn, _ in history)]
        journal, entries = self.worker.journal, [entry for _, entry in history]
        known = {each.url for each in timeline.all(PullRequest)}
        return [
            *(PullRequest(url) for url in dict.fromkeys(self._pull_requests()) if url not in known),
            AttemptEnded(
                number=started.number,
                status=ended.status,
                text=ended.text,
                error=ended.error and displayable(ended.error),
                steps=sum(isinstance(entry, AssistantMessage) for entry in entries),
                usage=usage_of(history),
                changed_files=self._names(path for author in authors for path in journal.paths(author)),
                unrecorded=sorted({lost for each in authors for entry in journal.entries(each) for lost in entry.lost}),
                gate_files=evidence.differences(self.tasks.gate_files(self.task), await self._gate_files()),
                denied=ended.denied,
            ),
        ]

    async def _work(self, so_far: History, timeline: Timeline, stop: asyncio.Event) -> TurnEnded:
        last = next((entry for _, entry in reversed(so_far) if isinstance(entry, Message)), None)
        if isinstance(last, AssistantMessage) and not last.calls:
            return TurnEnded("completed", last.text)
        if stop.is_set():
            return TurnEnded("cancelled")
        if any(is_from_user(entry) for _, entry in so_far):
            return await self.worker.answer(_RESUMED, (), stop)
        brief, gate = self.task.brief, timeline.all(GateRan)[-1]
        first = f"{brief.goal}\n\n{_TERMS.format(gate=brief.gate)}"
        outcome = f"<context>\nThe gate {'passes' if gate.passed else 'fails'} now:\n{inert(gate.output)}\n</context>"
        return await self.worker.answer(_AGAIN if self.worker.session.instructions else first, [outcome], stop)

    def _pull_requests(self) -> Iterator[str]:
        """Also those of its sub-agents, each of which has a session of its own."""
        database = self.tasks.database
        family = database.execute("SELECT id FROM sessions WHERE ?1 IN (id, parent) ORDER BY rowid", (self.task.id,))
        for (session_id,) in family.fetchall():
            history = Session.load(database, self.folder, session_id).history
            yield from evidence.pull_requests(entry for _, entry in history)

    async def _gate_files(self) -> dict[str, str]:
        files = await self.worker.files()
        return await asyncio.to_thread(evidence.gate_files, self.task.brief.gate, self.folder, files)

    def _names(self, paths: Iterable[Path]) -> list[str]:
        shown = (path.relative_to(self.folder) if path.is_relative_to(self.folder) else path for path in paths)
        return sorted({displayable(path.as_posix()) for path in shown})


def usage_of(history: History) -> Usage:
    return sum((entry.usage for _, entry in history if isinstance(entry, AssistantMessage | Spent)), Usage())
