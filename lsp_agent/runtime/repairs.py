"""Verified fixes for a project: build what they need, and land them like any other change."""

from collections.abc import Sequence
from functools import cached_property, partial

import diskcache
from msgspec.structs import replace

from lsp_agent.agent.session import Aside, Session, Spent, new_id
from lsp_agent.guard.actions import Action
from lsp_agent.guard.gate import NotPermittedError
from lsp_agent.guard.questions import Origin
from lsp_agent.models.conversation import Conversation
from lsp_agent.models.messages import Usage
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.budget import Budget
from lsp_agent.repair.proposals import SYSTEM_PROMPT, NoProposalError, Proposer
from lsp_agent.runtime.services import Services
from lsp_agent.system.cache import open_cache
from lsp_agent.system.cancelling import uninterrupted
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import state_folder
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.journal import Author

_CACHE_BYTES = 64 << 20


class Repairs:
    def __init__(self, services: Services) -> None:
        self._services, project = services, services.project
        self.bench = Bench(
            project.workspace, project.processes, project.scan, project.client, lambda: services.settings
        )

    def proposer(self, budget: Budget) -> Proposer:
        """Raises an error that says what is missing, if no model can be asked."""
        endpoint = choose_endpoint(self._services.settings, small=True)
        effort = "off" if endpoint.row.can_skip_thinking else None
        settings = replace(self._services.settings, effort=effort, max_retries=1)
        if endpoint.key_problem:
            raise NoProposalError(endpoint.key_problem)
        converse = partial(Conversation, self._services.http, endpoint, settings, SYSTEM_PROMPT, ())
        return Proposer(endpoint.name, converse, self._cache, budget)

    def refusal(self, edit: FileEdit) -> str | None:
        """Asking for fixes approves ordinary edits. Whatever else the guard would ask about is left alone."""
        action = Action("edit", "write", "fix", paths=(edit.path,))
        try:
            verdict = self._services.guard.screen(action, Origin(approved=frozenset(action.paths)))
        except NotPermittedError as error:
            return str(error).partition(". Do not")[0]
        return None if verdict.answer == "allow" else verdict.reason

    async def land(self, session: Session, title: str, edits: Sequence[FileEdit]) -> str:
        """They make a turn of the session that can be reviewed and undone. Returns its id."""
        if refusal := next(filter(None, map(self.refusal, edits)), None):
            raise ExplainedError(f"Not fixed: {refusal}.")
        author = Author(session.id, new_id())
        with session.driving():
            landed = await uninterrupted(self._services.disk.writer.apply(Change(tuple(edits)), author))
            session.add(author.turn, Aside(title))
            await uninterrupted(self._services.review.record(landed.edits, author))
        return author.turn

    def charge(self, session: Session, usage: Usage) -> None:
        with session.driving():
            session.add(new_id(), Spent(usage))

    async def close(self) -> None:
        await self.bench.close()
        if "_cache" in vars(self):
            self._cache.close()

    @cached_property
    def _cache(self) -> diskcache.Cache:
        return open_cache(state_folder() / "fixes", _CACHE_BYTES)
