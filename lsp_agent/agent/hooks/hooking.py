"""Fire each hook's event at its moment in a turn, and act on what the hooks say."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from lsp_agent.agent.calls import Invocation, Use
from lsp_agent.agent.events import HookStarted, Notice
from lsp_agent.agent.hooks.transcript import Transcript
from lsp_agent.agent.hooks.views import CallView, amended, views
from lsp_agent.agent.on_disk import OnDisk
from lsp_agent.agent.turn import Observer, RefusedMessageError, Trigger, Turn, in_context
from lsp_agent.config.hooks import Hook, HookEvent
from lsp_agent.config.settings import Mode
from lsp_agent.guard.actions import Verdict
from lsp_agent.guard.courses import Scripted
from lsp_agent.guard.gate import Guard, NotPermittedError
from lsp_agent.guard.hook_runner import HookRunner, Outcome
from lsp_agent.models.keys import without_keys
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.spill import Spill

_Job = tuple[Hook, dict[str, Any]]
"""A hook, and what it is told."""

_MODE_NAMES: dict[Mode, str] = {"plan": "plan", "agent": "default", "auto": "acceptEdits", "yolo": "bypassPermissions"}
_MAX_CONTINUATIONS = 8
# The others are about the user's own conversation, and not a sub-agent's.
_ABOUT_CALLS = ("PreToolUse", "PermissionRequest", "PostToolUse")
# An editor that is closing does not wait long.
_SESSION_END_SECONDS = 5


class Hooking(Observer):
    def __init__(self, turn: Turn, guard: Guard, runner: HookRunner, disk: OnDisk, spill: Spill) -> None:
        self._turn, self._guard, self._runner, self._disk, self._spill = turn, guard, runner, disk, spill
        self._transcript = Transcript(turn.session)
        self._one_event = asyncio.Lock()
        """Reads run side by side, but what changes on disk must be one event's doing."""
        self._after_the_step: list[str] = []
        """For the model, which can be told only once each call of the step has its result."""
        self._continuations = 0

    async def session_started(self, source: str) -> Sequence[str]:
        outcome = await self._fire(self._jobs("SessionStart", {"source": source}, source), tracked=False)
        for reason in outcome.blocks:
            self._turn.emit(Notice(reason))
        if outcome.abort:
            raise RefusedMessageError(outcome.abort)
        return self._notes(outcome.context)

    async def session_ended(self, reason: str) -> list[str]:
        """The turn is over, so what there is to tell the user is returned."""
        self._transcript = Transcript(self._turn.session)  # Later turns have written it too.
        jobs = self._jobs("SessionEnd", {"reason": reason}, reason)
        brief = [(replace(hook, timeout=min(hook.timeout, _SESSION_END_SECONDS)), given) for hook, given in jobs]
        outcome = await self._run(brief) if jobs else Outcome()
        return outcome.blocks + outcome.notices

    @property
    def screens_messages(self) -> bool:
        """If so, no message may be stored before a hook has seen it."""
        return bool(self._hooks("UserPromptSubmit"))

    async def before_message(self, text: str) -> Sequence[str]:
        outcome = await self._fire(self._jobs("UserPromptSubmit", {"prompt": text}), tracked=False)
        if outcome.abort or outcome.blocks:
            raise RefusedMessageError(outcome.abort or f"A hook rejected the message: {' '.join(outcome.blocks)}")
        return self._notes(outcome.context)

    async def before_compaction(self, trigger: Trigger, focus: str) -> Sequence[str]:
        given = {"trigger": trigger, "custom_instructions": focus}
        outcome = await self._fire(self._jobs("PreCompact", given, trigger))
        if outcome.abort:
            raise ExplainedError(outcome.abort)
        return outcome.blocks

    async def after_compaction(self, trigger: Trigger, summary: str) -> Sequence[str]:
        outcome = await self._fire(self._jobs("PostCompact", {"trigger": trigger, "compact_summary": summary}, trigger))
        for reason in outcome.blocks:
            self._turn.emit(Notice(reason))
        if outcome.abort:
            raise ExplainedError(outcome.abort)
        return [*self._notes(outcome.context), *await self.session_started("compact")]

    async def before_call(self, use: Use, verdict: Verdict) -> tuple[Verdict | None, Invocation | None]:
        """Returns advice for the guard, and the call as a hook has amended it."""
        sandbox = {"kind": self._guard.policy.settings.sandbox, "confined": verdict.grant is not None}
        outcome, shown = await self._fire_for("PreToolUse", use, lambda hook, view: {"sandbox": sandbox})
        self._refuse_if_blocked(use, outcome)
        return outcome.advice, amended(use, shown, outcome.updated_input) if outcome.updated_input else None

    async def approves(self, use: Use, verdict: Verdict) -> bool:
        """Whether a hook answers for the user."""
        asked = {"reason": verdict.reason, "justification": use.action.justification}
        outcome, shown = await self._fire_for("PermissionRequest", use, lambda hook, view: asked)
        self._refuse_if_blocked(use, outcome)
        # What it allows on condition of an amendment is not what would run, so the user is asked.
        as_it_is = any(view.input | (outcome.updated_input or {}) == view.input for view in shown)
        return as_it_is and outcome.advice is not None and outcome.advice.answer == "allow"

    async def after_call(self, use: Use, output: str, seconds: float, *, success: bool) -> None:
        def result(hook: Hook, view: CallView) -> dict[str, Any]:
            response = view.response(without_keys(output), success=success, for_codex=hook.for_codex)
            return {"tool_response": response, "success": success, "duration_ms": round(seconds * 1000)}

        outcome, _ = await self._fire_for("PostToolUse", use, result)
        self._after_the_step += (f"After `{use.action.title}`: {reason}" for reason in outcome.blocks)

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        said, self._after_the_step = self._after_the_step, []
        return self._notes(said)

    async def before_stopping(self) -> Sequence[str]:
        given = {"stop_hook_active": self._continuations > 0, "last_assistant_message": self._turn.text}
        outcome = await self._fire(self._jobs("Stop", given))
        if outcome.abort:
            self._turn.emit(Notice(outcome.abort))
        elif outcome.blocks and self._continuations >= _MAX_CONTINUATIONS:
            self._turn.emit(Notice(f"A Stop hook still objects after {_MAX_CONTINUATIONS} tries: {outcome.blocks[0]}"))
        elif outcome.blocks:
            self._continuations += 1
            return self._notes(outcome.blocks + outcome.context)
        return ()

    def _hooks(self, event: HookEvent) -> list[Hook]:
        if self._turn.parent and event not in _ABOUT_CALLS:
            return []
        return [hook for hook in self._guard.hooks if hook.event == event and not hook.obstacle]

    def _jobs(self, event: HookEvent, given: dict[str, Any], name: str | None = None) -> list[_Job]:
        """Without a name, the event has nothing for a matcher to match."""
        return [(hook, given) for hook in self._hooks(event) if name is None or hook.matches([name])]

    async def _fire_for(
        self, event: HookEvent, use: Use, more: Callable[[Hook, CallView], dict[str, Any]]
    ) -> tuple[Outcome, list[CallView]]:
        shown = [
            (hook, view)
            for hook in self._hooks(event)
            for view in views(use, self._disk.workspace, for_codex=hook.for_codex)
            if hook.matches(view.names)
            and (not hook.condition or self._guard.policy.covers(hook.condition, view.action))
        ]
        call = {"tool_use_id": use.origin.call_id}
        if isinstance(course := use.action.course, Scripted) and course.folder:
            call["cwd"] = str(course.folder)
        jobs = [(hook, {"tool_name": v.name, "tool_input": v.input, **call, **more(hook, v)}) for hook, v in shown]
        outcome = await self._fire(jobs, tracked=use.action.effect != "read")
        self._after_the_step += outcome.context
        self._turn.aborted = self._turn.aborted or outcome.abort
        return outcome, [view for _, view in shown]

    async def _fire(self, jobs: list[_Job], *, tracked: bool = True) -> Outcome:
        """Finding what hooks change takes a snapshot, which neither a first request nor a read should wait for."""
        if not jobs:
            return Outcome()
        async with self._one_event, self._disk.visit(self._turn, only_reads=not tracked) as visit:
            for hook in dict.fromkeys(hook for hook, _ in jobs):
                self._turn.emit(HookStarted(hook.event, str(hook.source), hook.status_message or hook.command))
            outcome = await self._run(jobs)
        for text in outcome.notices:
            self._turn.emit(Notice(text))
        # An objection may be to text that is out of date.
        if outcome.blocks or outcome.context:
            outcome.context += visit.remarks
        return outcome

    async def _run(self, jobs: list[_Job]) -> Outcome:
        common = {
            "session_id": self._turn.outermost.session.id,
            "turn_id": self._turn.outermost.id,
            "transcript_path": str(self._transcript.write()),
            "cwd": str(self._disk.workspace.root),
            "model": self._guard.policy.settings.model,
            "permission_mode": _MODE_NAMES[self._turn.mode],
            "hook_event_name": jobs[0][0].event,
        }
        # The same hook may be listed in several files.
        distinct = {(hook.command, hook.background, repr(given)): (hook, common | given) for hook, given in jobs}
        return await self._runner.run(list(distinct.values()))

    def _refuse_if_blocked(self, use: Use, outcome: Outcome) -> None:
        if outcome.abort or outcome.blocks:
            raise NotPermittedError(use.action.title, f"Denied by a hook: {outcome.abort or ' '.join(outcome.blocks)}")

    def _notes(self, said: Sequence[str]) -> list[str]:
        text = self._spill.fit(without_keys("\n".join(dict.fromkeys(said))), self._turn.room)
        return [in_context("From the user's hooks:", text)] if said else []
