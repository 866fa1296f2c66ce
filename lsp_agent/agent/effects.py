"""Carry out one call: pass the guard, then do what its effect needs before and after the tool runs."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from lsp_agent.agent.calls import Invocation
from lsp_agent.agent.tool import MismatchError, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.guard.gate import Guard
from lsp_agent.guard.policy import Action, Effect
from lsp_agent.workspace.change import Change
from lsp_agent.workspace.disk_sync import DiskSync, Prepared
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.writer import Writer

T = TypeVar("T")


class Call(Struct):
    turn: Turn
    id: str
    invocation: Invocation
    applied: Callable[[Change, str], None]
    """Told of a change as soon as it has landed, since a cancellation may be waiting."""

    def action(self, effect: Effect, paths: tuple[Path, ...] = (), detail: str = "") -> Action:
        return Action(self.invocation.tool.name, effect, self.invocation.title, paths, detail)

    async def run(self) -> str | Change:
        return await self.invocation.tool.run(self.invocation.arguments, self.turn)


class Effects(Struct):
    guard: Guard
    workspace: Workspace
    writer: Writer
    disk: DiskSync

    async def perform(self, call: Call) -> str:
        effect = call.invocation.effect
        self.guard.screen(call.action(effect), call.turn.mode)
        if name := call.invocation.arguments.reads:
            await self._permit(call, call.action("read", (self.workspace.resolve(name),)))
        return await {"read": self._read, "write": self._write, "command": self._command}[effect](call)

    async def _read(self, call: Call) -> str:
        return str(await call.run())

    async def _write(self, call: Call) -> str:
        try:
            change = await call.run()
        except MismatchError as error:
            await self._permit(call, call.action("read", (error.path,)))
            raise
        assert isinstance(change, Change)
        diff = "\n".join(line for edit in change.edits for line in edit.diff(self.workspace.name(edit.path)))
        await self._permit(call, call.action("write", change.paths, diff))
        for observer in call.turn.observers:
            await observer.before_change(change.edits)
        return await _uninterrupted(self._apply(call, change))

    async def _apply(self, call: Call, change: Change) -> str:
        turn, reading = call.turn, call.turn.session.reading
        landed = await self.writer.apply(change, turn.id)
        for edit in change.edits:
            if edit.after and not (edit.before and reading.gap(edit.path, edit.before)):
                reading.record(edit.path, edit.after)
        turn.changed |= dict.fromkeys(landed.paths)
        summary = "\n".join(edit.summary(self.workspace.name(edit.path)) for edit in landed.edits)
        summary = f"{summary}\n{change.remark}".rstrip()
        call.applied(landed, summary)
        for observer in turn.observers:
            await observer.after_change(landed.edits, by_command=False)
        return summary

    async def _command(self, call: Call) -> str:
        await self._permit(call, call.action("command", detail=call.invocation.arguments.subject))
        async with self.writer.lock:
            prepared = await self.disk.save_for_command()
        for observer in call.turn.observers:
            await observer.before_change(())
        failed = False
        try:
            lines = [str(await call.run())]
        except ToolError as error:
            lines, failed = [str(error)], True
        finally:
            diverged = await _uninterrupted(self._follow_disk(call.turn, prepared))
        if prepared.stale:
            lines.append(f"[Stale on disk, as the editor holds unsaved changes: {self._names(prepared.stale)}]")
        if diverged:
            lines.append(f"[Changed on disk, but the editor's buffer could not follow: {self._names(diverged)}]")
        if failed:
            raise ToolError("\n".join(lines))
        return "\n".join(lines)

    async def _follow_disk(self, turn: Turn, prepared: Prepared) -> list[Path]:
        async with self.writer.lock:
            followed = await self.disk.follow_disk(prepared)
        turn.changed |= dict.fromkeys([*(edit.path for edit in followed.edits), *followed.diverged])
        for observer in turn.observers:
            await observer.after_change(followed.edits, by_command=True)
        return followed.diverged

    async def _permit(self, call: Call, action: Action) -> None:
        await self.guard.permit(action, call.turn.current_mode, call.turn.session.id, call.turn.id, call.id)

    def _names(self, paths: Iterable[Path]) -> str:
        return ", ".join(map(self.workspace.name, paths))


async def _uninterrupted(work: Awaitable[T]) -> T:
    """A cancellation waits for the work, because half a change is worse than all of it."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
