"""The one gate that every action passes."""

import asyncio
from collections.abc import Callable
from typing import Literal, Protocol

from msgspec import Struct

from lsp_agent.config.settings import Mode
from lsp_agent.guard.policy import Action, Policy, Verdict


class Question(Struct, frozen=True):
    session_id: str
    turn_id: str
    call_id: str
    action: Action
    reason: str


Answer = Literal["allow", "reject", "unanswerable"]


class Approver(Protocol):
    async def ask(self, question: Question) -> Answer: ...


class NotPermittedError(Exception):
    """The message tells the model who said no, and what to do instead."""

    def __init__(self, action: Action, message: str) -> None:
        super().__init__(message)
        self.action = action


class Guard:
    def __init__(self, policy: Policy, approver: Approver) -> None:
        self._policy = policy
        self._approver = approver
        self._one_question = asyncio.Lock()

    def screen(self, action: Action, mode: Mode) -> Verdict:
        """Refuse what no answer could allow, without asking anyone."""
        verdict = self._policy.judge(action, mode)
        if verdict.answer == "deny":
            raise NotPermittedError(action, f"Denied. {verdict.reason}")
        return verdict

    async def permit(
        self, action: Action, mode: Callable[[], Mode], session_id: str, turn_id: str, call_id: str
    ) -> None:
        verdict = self.screen(action, mode())
        if verdict.answer == "allow":
            return
        async with self._one_question:
            answer = await self._approver.ask(Question(session_id, turn_id, call_id, action, verdict.reason))
        self.screen(action, mode())  # The user may have switched to plan mode meanwhile.
        if answer == "reject":
            raise NotPermittedError(action, "The user rejected this. Do not try it another way; ask what they want.")
        if answer == "unanswerable":
            raise NotPermittedError(
                action,
                f"Not run: it needs approval ({verdict.reason}), and nobody can be asked in this run. "
                "Carry on without it, and say what you could not do.",
            )
