"""The one gate that every action passes. It puts one question at a time, and keeps the answers that last."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

import msgspec

from lsp_agent.config.hooks import Hook
from lsp_agent.config.rules import remember_rules
from lsp_agent.config.settings import Mode, Rule
from lsp_agent.guard.actions import Action, Stance, Verdict
from lsp_agent.guard.policy import Policy
from lsp_agent.guard.questions import Answer, Approver, Option, Origin, Question
from lsp_agent.guard.remit import REMIT
from lsp_agent.guard.rulebook import Rulebook
from lsp_agent.guard.sandbox.confined import Confined
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.guard.sandbox.sandbox import Sandbox
from lsp_agent.system.paths import state_folder

_RULES_NAMED = 3
_EXPOSED: ContextVar[Sequence[str]] = ContextVar("exposed", default=())
"""What the sandbox cannot hide from the command in hand. It differs between agents that run side by side."""


class NotPermittedError(Exception):
    """The message tells the model who said no, and what to do instead."""

    def __init__(self, title: str, message: str, feedback: str = "") -> None:
        super().__init__(message)
        self.title, self.feedback = title, feedback


class Guard:
    def __init__(self, policy: Policy, approver: Approver, sandbox: Sandbox) -> None:
        self._policy, self._approver, self.sandbox = policy, approver, sandbox
        self.hooks: Sequence[Hook] = ()
        self._chosen_mode: Mode | None = None
        """A switch holds for every session, so that starting another cannot undo `/mode plan`."""
        self._editing_freely: set[str] = set()
        self._one_question = asyncio.Lock()
        self._amended = asyncio.Event()
        self.mode_before_plan: Mode = "agent"
        self.sandbox_works = True

    @property
    def policy(self) -> Policy:
        """As it holds for the turn that is asking."""
        return self._policy.under(remit.rules) if (remit := REMIT.get()) else self._policy

    @policy.setter
    def policy(self, policy: Policy) -> None:
        self._policy = policy
        self._amended.set()

    @property
    def mode(self) -> Mode:
        return self._chosen_mode or self._policy.settings.mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        if self.mode != "plan":
            self.mode_before_plan = self.mode
        self._chosen_mode = mode
        self._editing_freely.clear()
        self._amended.set()

    @property
    def asking(self) -> bool:
        return self._one_question.locked()

    async def try_sandbox(self) -> str | None:
        """Before a command is judged. Returns why there is no sandbox, but only the first time."""
        if self._policy.settings.sandbox == "off" or not self.sandbox_works:
            return None
        problem = await self.sandbox.problem()
        self.sandbox_works = problem is None
        _EXPOSED.set(await self.sandbox.exposed(self.policy))
        return problem

    async def prepare_sandbox(self) -> None:
        if self._policy.settings.sandbox != "off":
            await self.sandbox.prepare(self.policy)

    async def confine(self, command: Sequence[str], grant: Grant) -> Confined:
        return await self.sandbox.confine(command, grant, self.policy)

    def amend(self, added: Sequence[Rule], forgotten: Sequence[Rule] = (), *, yielding: bool = False) -> None:
        """Change the remembered rules, which settles the waiting questions that they cover."""
        files = self._policy.files
        remembered = remember_rules(files.root, added, forgotten, yielding=yielding)
        rulebook = Rulebook([*files.rulebook.files[:-1], remembered])
        self.policy = replace(self._policy, files=replace(files, rulebook=rulebook))

    def screen(self, action: Action, origin: Origin, advice: Verdict | None = None) -> Verdict:
        """Refuse what no answer could allow, without asking anyone.

        `advice` is a hook's. It can ask where the policy would not, and allow what only the mode would ask about.
        """
        invited = bool(action.paths) and origin.approved.issuperset(action.paths)
        mode = remit.limit(self.mode) if (remit := REMIT.get()) else self.mode
        stance = Stance(mode, plan_file(origin.session_id), invited or origin.session_id in self._editing_freely)
        verdict = self.policy.judge(action, stance, sandbox_works=self.sandbox_works, exposed=_EXPOSED.get())
        if verdict.answer == "deny":
            raise NotPermittedError(action.title, f"Denied: {verdict.reason}. Do not try it another way.")
        guarded = verdict.answer == "ask" and verdict.cause == "guarded"
        if advice and not guarded:
            return msgspec.structs.replace(
                verdict, answer=advice.answer, reason=advice.reason, remember=(), cause=advice.cause
            )
        return verdict

    async def permit(self, action: Action, origin: Origin, advice: Verdict | None = None) -> Verdict:
        """Returns only if the action may go ahead."""
        if (verdict := self.screen(action, origin, advice)).answer == "allow":
            return verdict
        async with self._one_question:
            while (verdict := self.screen(action, origin, advice)).answer != "allow":
                asking = self._approver.ask(_question(action, verdict), origin)
                answers = await self._while(lambda: self.screen(action, origin, advice) == verdict, asking)
                if answers:
                    self._take(answers[0], action, verdict, origin)
                    break
        return verdict

    async def ask(self, question: Question, origin: Origin) -> Answer | None:
        async with self._one_question:
            return await self._approver.ask(question, origin)

    async def _while(self, stands: Callable[[], bool], asking: Awaitable[Answer | None]) -> list[Answer | None]:
        """The answer; or nothing, if a new rule or mode has made the question another."""
        answer = asyncio.ensure_future(asking)
        answer.add_done_callback(lambda _: self._amended.set())
        try:
            while stands():
                if answer.done():
                    return [answer.result()]
                self._amended.clear()
                await self._amended.wait()
            return []
        finally:
            answer.cancel()

    def _take(self, answer: Answer | None, action: Action, verdict: Verdict, origin: Origin) -> None:
        if answer is None:
            flags = " ".join(f"--allow {shlex.quote(str(rule))}" for rule in verdict.remember)
            lasting = f" The user can pass {flags}." if _is_offered_for_good(verdict) else ""
            raise NotPermittedError(
                action.title,
                f"Not run: it needs approval ({verdict.reason}), and nobody can be asked in this run. "
                f"Carry on without it, and say what you could not do.{lasting}",
            )
        if answer.choice not in ("allow", "allowEdits", "always"):
            corrected = f"The user corrected this, and it was not run. Do as they say instead: {answer.feedback}"
            rejected = "The user rejected this. Do not try it another way; ask what they want."
            feedback = answer.feedback.strip()
            raise NotPermittedError(action.title, corrected if feedback else rejected, feedback)
        # A command can give a lasting answer that was not offered, which then holds for this once.
        if answer.choice == "allowEdits" and verdict.cause == "edit":
            self._editing_freely.add(origin.session_id)
        elif answer.choice == "always" and _is_offered_for_good(verdict):
            self.amend(verdict.remember, yielding=True)


def plan_file(session_id: str) -> Path:
    return state_folder() / "plans" / f"{session_id}.md"


def _question(action: Action, verdict: Verdict) -> Question:
    reason = f"{verdict.reason}. The model says: {action.justification}" if action.justification else verdict.reason
    return Question("permission", action.title, _options(verdict), reason, action.detail, action.tool, action.paths)


def _options(verdict: Verdict) -> tuple[Option, ...]:
    options = [Option("allow", "Allow"), Option("reject", "Reject")]
    if verdict.cause == "edit":
        options.append(Option("allowEdits", "Allow all edits in this session"))
    if _is_offered_for_good(verdict):
        options.append(Option("always", f"Always allow {', '.join(map(str, verdict.remember))}"))
    return tuple(options)


def _is_offered_for_good(verdict: Verdict) -> bool:
    """Nobody should agree for good to more than they are shown."""
    return 0 < len(verdict.remember) <= _RULES_NAMED
