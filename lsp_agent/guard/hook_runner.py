"""Run hooks, and read what they say: by exit code, in plain text, or as JSON.

A hook is the user's own program, or a trusted project's, so it runs outside the sandbox.
"""

import asyncio
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from lsp_agent.config.hooks import Hook
from lsp_agent.guard.actions import ALLOW, Verdict
from lsp_agent.system.processes import Finished, Processes
from lsp_agent.system.programs import find_shell
from lsp_agent.system.wire import dig

_MAX_OUTPUT_BYTES = 1 << 20
_BLOCKING_CODE = 2
_TAKE_PLAIN_CONTEXT = ("SessionStart", "UserPromptSubmit")
# With the spellings of older hooks.
_DECISIONS = {"allow": "allow", "approve": "allow", "ask": "ask", "deny": "deny", "block": "deny"}


class Outcome(Struct):
    """Of all the hooks for one event."""

    blocks: list[str] = []
    """Why they object. What follows from that depends on the event."""
    abort: str | None = None
    """Why the whole turn must stop."""
    advice: Verdict | None = None
    updated_input: dict[str, Any] | None = None
    context: list[str] = []
    """For the model."""
    notices: list[str] = []
    """For the user."""

    def take(self, hook: Hook, finished: Finished | str) -> None:
        name = f"The {hook.event} hook in {hook.source}"
        if isinstance(finished, str):
            self.notices.append(f"{name} {finished}: {hook.command}")
            return
        stdout, stderr = (data.decode("utf-8-sig", "replace").strip() for data in (finished.stdout, finished.stderr))
        if finished.code == _BLOCKING_CODE:
            self.blocks.append(stderr or f"{name} gave no reason.")
        elif finished.code:
            self.notices.append(f"{name} failed with exit code {finished.code}: {stderr[-1000:] or hook.command}")
        elif (said := _json_object(stdout)) is not None:
            self._take_json(name, said)
        elif stdout and hook.event in _TAKE_PLAIN_CONTEXT:
            self.context.append(stdout)

    def _take_json(self, name: str, said: dict[str, Any]) -> None:
        specific = said.get("hookSpecificOutput")
        if said.get("continue") is False:
            self.abort = f"{name} stopped the turn: {said.get('stopReason') or 'it gave no reason.'}"
        if message := said.get("systemMessage"):
            self.notices.append(str(message))
        if context := dig(specific, "additionalContext"):
            self.context.append(str(context))
        if isinstance(updated := dig(specific, "updatedInput") or dig(specific, "decision.updatedInput"), dict):
            self.updated_input = updated
        word = dig(specific, "permissionDecision") or dig(specific, "decision.behavior") or said.get("decision")
        reason = dig(specific, "permissionDecisionReason") or dig(specific, "decision.message") or said.get("reason")
        decision = _DECISIONS.get(str(word).lower())
        if decision == "deny":
            self.blocks.append(str(reason or f"{name} gave no reason."))
        elif decision == "ask":
            self.advice = Verdict("ask", f"a hook asks first{f': {reason}' if reason else ''}")
        elif decision == "allow":
            self.advice = self.advice or ALLOW


class HookRunner:
    def __init__(self, root: Path, processes: Processes) -> None:
        self._root, self._processes = root, processes
        self._background: set[asyncio.Task[Finished | str]] = set()

    async def run(self, jobs: list[tuple[Hook, Mapping[str, Any]]]) -> Outcome:
        """Each hook with its input. Hooks run side by side, and are heard in their order.

        One hook takes its inputs in turn, as a change to many files would otherwise start it many times at once.
        """
        turns = {hook: asyncio.Lock() for hook, _ in jobs}

        async def in_turn(hook: Hook, given: Mapping[str, Any]) -> Finished | str:
            async with turns[hook]:
                return await self._run(hook, given)

        for hook, given in jobs:
            if hook.background:
                self._background.add(task := asyncio.create_task(in_turn(hook, given)))
                task.add_done_callback(self._background.discard)
        awaited = [job for job in jobs if not job[0].background]
        outcome = Outcome()
        results = await asyncio.gather(*(in_turn(*job) for job in awaited))
        for (hook, _), finished in zip(awaited, results, strict=True):
            outcome.take(hook, finished)
        return outcome

    async def _run(self, hook: Hook, given: Mapping[str, Any]) -> Finished | str:
        """Or else what went wrong."""
        if script := hook.changed_script():
            return f"was not run, as {script} has changed since you trusted the project"
        command = [*find_shell(await self._processes.environment()).command, hook.command]
        try:
            async with asyncio.timeout(hook.timeout):
                if hook.function:
                    code, said = await hook.function(given)
                    output = said.encode(errors="replace")
                    return Finished(code, output, output, cut_short=False)
                finished = await self._processes.run(
                    command,
                    self._root,
                    stdin=f"{json.dumps(given)}\n".encode(),
                    limit=_MAX_OUTPUT_BYTES,
                    variables={"CLAUDE_PROJECT_DIR": str(self._root)},
                    leave_running=True,
                )
        except TimeoutError:
            return f"was stopped after {hook.timeout:g} s"
        except OSError as error:
            return f"could not start ({error.strerror})"
        return f"was stopped, as it printed over {_MAX_OUTPUT_BYTES >> 20} MB" if finished.cut_short else finished


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
