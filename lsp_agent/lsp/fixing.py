"""Verified fixes in the editor: after a save, as code actions, and as `source.fixAll`."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.host import CommandError, Reply
from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.lsp.chat import Chat
from lsp_agent.lsp.editor import INFORMATION, EditorLink
from lsp_agent.lsp.offers import FIX_ALL, Spot, offer
from lsp_agent.lsp.publishing import Publisher
from lsp_agent.lsp.saving import Save
from lsp_agent.models.messages import Usage
from lsp_agent.protocol import commands
from lsp_agent.repair.budget import Budget
from lsp_agent.repair.faults import cause_of
from lsp_agent.repair.mending import Mending
from lsp_agent.repair.occasions import (
    fresh_errors,
    identity_of,
    is_switching_branch,
    lines_of,
    still_applies,
    still_verifies,
)
from lsp_agent.repair.outcome import Fix, Outcome
from lsp_agent.repair.proposals import Proposer
from lsp_agent.runtime.repairs import Repairs
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.wire import Json
from lsp_agent.text.diff import text_edits
from lsp_agent.text.document import Document
from lsp_agent.workspace.buffer import Buffer
from lsp_agent.workspace.change import FileEdit

logger = logging.getLogger(__name__)

REQUESTS_AN_HOUR = 30
# More new errors than this are a paste or a refactoring that is under way, not slips.
_MAX_FOR_MODEL = 5
_MAX_SUGGESTIONS = 10


class Fixing:
    def __init__(self, editor: EditorLink, sessions: Sessions, chat: Chat, publisher: Publisher) -> None:
        self._editor, self._sessions, self._chat = editor, sessions, chat
        self._publisher = publisher
        self._repairs, self._budget = Repairs(sessions.services), Budget(REQUESTS_AN_HOUR, 3600)
        self._due: dict[Path, Save] = {}
        self._working: dict[Path, asyncio.Task[None]] = {}
        self._backlogs: WeakKeyDictionary[Document, list[Diagnostic]] = WeakKeyDictionary()
        self._fixed: set[Hashable] = set()
        """The errors that were fixed. If one is back, the user has rejected or undone its fix."""
        self._suggestions: dict[Path, list[Fix]] = {}
        self._applicable: WeakKeyDictionary[Document, list[Fix]] = WeakKeyDictionary()
        """The suggestions that fit a text. That takes a diff of each, and a text is published many times."""
        publisher.markers.append(self._marks)

    def saved(self, save: Save) -> None:
        """Work that is under way is not cancelled, as what the model is writing has been paid for."""
        path = save.buffer.path
        self._due[path] = save
        if path not in self._working:
            self._working[path] = asyncio.create_task(self._work(path))

    def offers(self, spot: Spot) -> list[Json]:
        text = self._editor.workspace.read_or_empty(spot.path)
        return [
            offer(
                f"Verified fix: {fix.title}", commands.FIX, self._editor.uri_of(spot.path), fix.title, kind="quickfix"
            )
            | {"diagnostics": [self._mark(fix, text)]}
            for fix in self._live(spot.path)
            if any(line in spot.selection.lines for line in lines_of(fix.errors, text) or ())
        ]

    async def apply(self, path: Path, title: str | None) -> None:
        """Apply the suggestion with that title. With no title, apply all that the servers can fix."""
        if title is None:
            outcome = await self._fix_all(path)
            if not outcome.fixes:
                raise CommandError(
                    f"Nothing was fixed: {outcome.left[0].reason if outcome.left else 'there are no errors'}."
                )
            return await self._land(outcome.edit, outcome.fixes, "Fixed")
        fix = next((fix for fix in self._live(path) if fix.title == title), None)
        if fix is None or not await self._fits(fix.edit, [fix]):
            raise CommandError("That fix no longer fits the text. Save to have it worked out again.")
        return await self._land(fix.edit, [fix], "Fixed")

    async def fix_all(self, buffer: Buffer, seconds: float) -> list[Json]:
        """An editor waits for this before it saves, so the answer is nothing if it is late."""
        with contextlib.suppress(ExplainedError, TimeoutError):
            outcome = await asyncio.wait_for(self._fix_all(buffer.path), seconds)
            if outcome.fixes and buffer.document is outcome.before and not self._repairs.refusal(outcome.edit):
                edit = self._editor.workspace_edit(buffer, text_edits(outcome.before, outcome.after))
                return [{"title": "Agent: Apply the servers' verified fixes", "kind": FIX_ALL, "edit": edit}]
        return []

    async def close(self) -> None:
        for task in self._working.values():
            task.cancel()
        await asyncio.gather(*self._working.values(), return_exceptions=True)
        await self._repairs.close()

    @property
    def _is_paused(self) -> bool:
        return bool(self._sessions.working) or is_switching_branch(self._editor.workspace.root)

    async def _work(self, path: Path) -> None:
        try:
            while save := self._due.pop(path, None):
                try:
                    await self._after(save)
                except ExplainedError as error:
                    logger.warning("No fix on save: %s", error)
        finally:
            del self._working[path]

    async def _after(self, save: Save) -> None:
        """What the servers can fix is delivered first, without waiting for the model."""
        await self._chat.reload()
        path, mode = save.buffer.path, self._sessions.services.settings.fix_on_save
        self._suggest(path, [])
        if mode == "off" or self._is_paused or self._repairs.refusal(FileEdit(path, save.text, save.text)):
            return
        if not (errors := await self._fresh_errors(save)):
            return
        outcome = await self._mend(save.text, errors, None, applying=mode == "apply")
        errors = [error for left in outcome.left if left.wants_model for error in left.errors]
        is_current = path not in self._due and not save.buffer.closed and lines_of(errors, save.buffer.document)
        if is_current and not self._is_paused and len({cause_of(error) for error in errors}) <= _MAX_FOR_MODEL:
            await self._mend(outcome.after, errors, self._repairs.proposer(self._budget), applying=mode == "apply")

    async def _fresh_errors(self, save: Save) -> list[Diagnostic]:
        bench, path = self._repairs.bench, save.buffer.path
        async with bench.showing({path: save.text}):
            if not any(problem.is_error for problem in await bench.problems(path, save.text)):
                return []
            if save.opened not in self._backlogs:
                self._backlogs[save.opened] = await bench.problems(path, save.opened)
            now = await bench.problems(path, save.text)
        return self._not_declined(fresh_errors(self._backlogs[save.opened], now, save.unfinished))

    async def _mend(
        self, text: Document, errors: Sequence[Diagnostic], proposer: Proposer | None, *, applying: bool
    ) -> Outcome:
        path = errors[0].path
        outcome = await Mending(self._repairs.bench, {path: text}, errors, cumulative=applying).run(proposer)
        if (spent := self._budget.usage) != Usage():
            self._budget.usage = Usage()
            self._repairs.charge(self._idle_agent().session, spent)
        choices = [fix for left in outcome.left for fix in left.choices]
        self._suggest(path, [*self._suggestions.get(path, ()), *([] if applying else outcome.fixes), *choices])
        if applying and outcome.fixes and await self._fits(outcome.edit, outcome.fixes) and not self._is_paused:
            await self._land(outcome.edit, outcome.fixes, "Fixed on save")
        return outcome

    async def _fits(self, edit: FileEdit, fixes: Sequence[Fix]) -> bool:
        """A file that was closed is not written behind the user's back."""
        buffer, errors = self._editor.workspace.buffers.get(edit.path), [e for fix in fixes for e in fix.errors]
        return bool(
            buffer and await still_verifies(self._repairs.bench, edit, errors, buffer.document) and not buffer.closed
        )

    async def _fix_all(self, path: Path) -> Outcome:
        bench, text = self._repairs.bench, self._editor.workspace.read_or_empty(path)
        async with bench.showing({path: text}):
            errors = self._not_declined(fresh_errors([], await bench.problems(path, text), None))
        return await Mending(bench, {path: text}, errors).run(None) if errors else Outcome(path, text, text)

    async def _land(self, edit: FileEdit, fixes: Sequence[Fix], heading: str) -> None:
        agent, name = self._idle_agent(), self._editor.workspace.name(edit.path)
        title = f"{heading} in {name}: {'; '.join(fix.title for fix in fixes)}"
        turn_id = await self._repairs.land(agent.session, title, [edit])
        self._fixed.update(identity_of(error) for fix in fixes for error in fix.errors)
        self._publisher.refresh(edit.path)
        self._sessions.report(agent, Reply(title, changed=[edit.path]), turn_id)

    def _idle_agent(self) -> Agent:
        agent = self._sessions.agent(self._chat.current_id)
        return self._sessions.new_agent() if agent.busy else agent

    def _not_declined(self, errors: Sequence[Diagnostic]) -> list[Diagnostic]:
        """Fixing another error of the same cause would bring the same fix back."""
        declined = {cause_of(error) for error in errors if identity_of(error) in self._fixed}
        return [error for error in errors if cause_of(error) not in declined]

    def _suggest(self, path: Path, fixes: list[Fix]) -> None:
        if fixes != self._suggestions.get(path, []):
            self._suggestions[path] = _told_apart(fixes[:_MAX_SUGGESTIONS])
            self._applicable.clear()
            self._publisher.refresh(path)

    def _live(self, path: Path) -> list[Fix]:
        buffer, fixes = self._editor.workspace.buffers.get(path), self._suggestions.get(path)
        if not (buffer and fixes):
            return []
        if (text := buffer.document) not in self._applicable:
            self._applicable[text] = [fix for fix in fixes if still_applies(fix, text)]
        return [fix for fix in self._applicable[text] if self._not_declined(fix.errors)]

    def _marks(self, path: Path) -> list[Json]:
        return [self._mark(fix, self._editor.workspace.read_or_empty(path)) for fix in self._live(path)]

    def _mark(self, fix: Fix, text: Document) -> Json:
        (line,) = lines_of(fix.errors[:1], text) or [0]
        return self._editor.mark(text, range(line, line + 1), INFORMATION, f"A verified fix is ready: {fix.title}")


def _told_apart(fixes: Sequence[Fix]) -> list[Fix]:
    """A code action names its fix by the title."""
    titles = Counter(fix.title for fix in fixes)
    return [
        fix._replace(title=f"{fix.title} (line {fix.errors[0].position.line + 1})") if titles[fix.title] > 1 else fix
        for fix in fixes
    ]
