"""Carry out one call: take its proposal, pass the hooks and the guard, and do it."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from lsp_agent.agent.aftermath import current_call
from lsp_agent.agent.calls import Invocation, Use
from lsp_agent.agent.events import Notice
from lsp_agent.agent.hooks.hooking import Hooking
from lsp_agent.agent.on_disk import OnDisk
from lsp_agent.agent.session import Answered, new_id
from lsp_agent.agent.tool import Arguments, Command, Errand, Inquiry, MismatchError, Proposal, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.guard.actions import Action, Verdict
from lsp_agent.guard.courses import in_full
from lsp_agent.guard.gate import Guard, NotPermittedError
from lsp_agent.system.aside import aside_if_many
from lsp_agent.system.cancelling import uninterrupted
from lsp_agent.workspace.change import Change


class RefusedError(ToolError):
    """A slash command or a script was not permitted to make a call."""


class Call(Struct):
    id: str
    invocation: Invocation
    applied: Callable[[Change, str], None]
    """Told of a change as soon as it has landed, since a cancellation may be waiting."""


class Effects:
    """One is made for each turn."""

    def __init__(self, turn: Turn, guard: Guard, disk: OnDisk, hooking: Hooking) -> None:
        self._turn, self._guard, self.disk, self.hooking = turn, guard, disk, hooking
        self.workspace = disk.workspace
        self._permitted_ahead: set[tuple[Path, ...]] = set()

    async def perform(self, call: Call) -> str:
        use, proposal, verdict = await self._pass(call.id, call.invocation)
        started = time.monotonic()
        try:
            output = await self._carry_out(call, use, proposal, verdict)
        except ToolError as error:
            await self.hooking.after_call(use, str(error), time.monotonic() - started, success=False)
            raise
        await self.hooking.after_call(use, output, time.monotonic() - started, success=True)
        return output

    async def perform_aside(self, tool: Tool[Any], arguments: Arguments) -> str:
        """For a slash command or a script, under the rules and hooks that a call by the model would meet."""
        with self._aside():
            return await self.perform(Call(new_id(), Invocation(tool, arguments), lambda change, summary: None))

    async def permit_ahead(self, tool: Tool[Any], arguments: Arguments) -> None:
        """Pass a draft of a change without making it. The user's answer then holds for those files."""
        with self._aside():
            use, _, _ = await self._pass(new_id(), Invocation(tool, arguments))
        self._permitted_ahead.add(use.action.paths)

    @contextlib.contextmanager
    def _aside(self) -> Iterator[None]:
        try:
            yield
        except NotPermittedError as error:
            self._turn.denied.append(error.title)
            raise RefusedError(f"{error.title}: {str(error).partition('. ')[0]}.") from None

    async def _pass(self, call_id: str, invocation: Invocation) -> tuple[Use, Proposal | None, Verdict]:
        """Returns only if the call may go ahead. One that a hook amends is proposed and judged afresh."""
        use, proposal = await self._propose(call_id, invocation)
        advice, amended = await self.hooking.before_call(use, self._guard.screen(use.action, use.origin))
        if amended:
            use, proposal = await self._propose(call_id, amended)
        return use, proposal, await self._permit(use, advice)

    async def _permit(self, use: Use, advice: Verdict | None) -> Verdict:
        """Before a question reaches the user, a hook and then a reviewing model may answer it."""
        verdict = self._guard.screen(use.action, use.origin, advice)
        answered = use.change and not advice and use.action.paths in self._permitted_ahead
        if verdict.answer != "ask" or answered or await self.hooking.approves(use, verdict):
            return verdict
        for observer in self._turn.observers:
            advice = advice or await observer.before_asking(use.action, verdict)
        return await self._guard.permit(use.action, use.origin, advice)

    async def _propose(self, call_id: str, invocation: Invocation) -> tuple[Use, Proposal | None]:
        """A tool that reads, or whose effect is unknown, proposes nothing. It is not run until it has passed."""
        tool, arguments, origin = invocation.tool, invocation.arguments, self._turn.origin(call_id)
        await self.disk.writer.refresh([*map(self.workspace.resolve, arguments.files)])
        read = (self.workspace.resolve(arguments.reads),) if arguments.reads else ()
        action = Action(tool.name, invocation.effect, invocation.title, arguments.subject, read)
        if invocation.effect == "external":
            action = replace(action, detail=json.dumps(arguments.given, ensure_ascii=False, indent=2))
        if invocation.effect in ("read", "external"):
            return Use(invocation, action, origin), None

        async def permit_reading(*paths: Path) -> None:
            await self._guard.permit(replace(action, effect="read", paths=paths), origin)

        if read:
            await permit_reading(*read)
        try:
            proposal = await tool.run(arguments, self._turn)
        except MismatchError as error:
            await permit_reading(error.path)
            raise
        assert not isinstance(proposal, str)
        if isinstance(proposal, Change):
            detail = await aside_if_many(proposal.length, proposal.diff, self.workspace.name)
            action = replace(action, paths=proposal.paths, detail=detail)
        elif isinstance(proposal, Command):
            if problem := await self._guard.try_sandbox():
                self._turn.emit(Notice(f"There is no sandbox, so commands ask before they run. {problem}"))
            detail = in_full(proposal.text, proposal.course, self.workspace.root)
            action = replace(action, paths=(), text=proposal.text, course=proposal.course, detail=detail)
            action = replace(action, needs=proposal.needs, justification=proposal.justification)
        elif isinstance(proposal, Errand):
            action = replace(action, subject=proposal.subject, detail=proposal.subject)
        return Use(invocation, action, origin, proposal if isinstance(proposal, Change) else None), proposal

    async def _carry_out(self, call: Call, use: Use, proposal: Proposal | None, verdict: Verdict) -> str:
        match proposal:
            case Change():
                async with self._turn.outermost.changing:
                    for observer in self._turn.observers:
                        await observer.before_change(proposal.edits)
                    return await uninterrupted(self._apply(call, proposal))
            case Command():
                return await self._run(proposal, verdict)
            case Errand():
                return await proposal.run(partial(self._permit_onward, use))
            case Inquiry() if proposal.settled:
                return proposal.result(proposal.settled)
            case Inquiry():
                answer = await self._guard.ask(proposal.question, use.origin)
                if answer and (said := proposal.question.in_words(answer)):
                    self._turn.add(Answered.to(proposal.question.title, said))
                return proposal.result(answer)
        return cast(str, await use.invocation.tool.run(use.invocation.arguments, self._turn))

    async def _permit_onward(self, first: Use, arguments: Arguments, private: tuple[str, ...]) -> None:
        invocation, subject = Invocation(first.invocation.tool, arguments), arguments.subject
        action = replace(first.action, title=invocation.title, subject=subject, detail=subject, private=private)
        use = Use(invocation, action, first.origin)
        advice, _ = await self.hooking.before_call(use, self._guard.screen(action, use.origin))
        await self._permit(use, advice)

    async def _apply(self, call: Call, change: Change) -> str:
        turn, reading = self._turn, self._turn.session.reading
        landed = await self.disk.writer.apply(change, turn.author, current_call(turn.session))
        await self.disk.review.record(landed.edits, turn.author)
        for edit in change.edits:  # The model knows the new text if it knew the old.
            if edit.after and not (edit.before and reading.gap(edit.path, edit.before)):
                reading.record(edit.path, edit.after)
        turn.changed |= dict.fromkeys(landed.paths)
        summary = "\n".join(edit.summary(self.workspace.name(edit.path)) for edit in landed.edits)
        summary = f"{summary}\n{change.remark}".rstrip()
        call.applied(landed, summary)
        for observer in turn.observers:
            observer.after_change(landed.edits)
        return summary

    async def _run(self, command: Command, verdict: Verdict) -> str:
        failure = None
        async with self.disk.visit(self._turn, verdict.named, only_reads=verdict.only_reads) as visit:
            # What another editor holds unsaved is read-only in the sandbox.
            grant = verdict.grant and replace(verdict.grant, frozen=(*visit.prepared.elsewhere,))
            try:
                output = await command.run(grant)
            except ToolError as error:
                output, failure = str(error), error
        output = "\n".join([output, *visit.remarks])
        if failure:
            raise ToolError(output)
        return output
