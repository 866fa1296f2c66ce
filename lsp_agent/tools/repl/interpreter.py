"""Run Python in Monty, which has no files, network or environment.

No worker outlives a call. The variables are kept as a dump, so a run that is stopped leaves them as they were.
"""

from collections.abc import Mapping
from typing import Any

import pydantic_monty as monty

from lsp_agent.agent.tool import ToolError

_LIMITS: monty.ResourceLimits = {
    "max_feed_duration_secs": 60,
    "max_memory": 1 << 30,
    "max_suspensions": 100_000,
    "max_total_sleep_secs": 60,
}


class Interpreter:
    def __init__(self, **variables: object) -> None:
        self._inputs = variables
        self._state: bytes | None = None

    async def run(self, code: str, functions: Mapping[str, Any]) -> str:
        """What it prints, and the value of its last expression."""
        printed = monty.CollectString()
        async with monty.AsyncMonty(max_processes=1) as pool, pool.checkout(limits=_LIMITS) as session:
            if self._state:
                await session.load_session(self._state)
            try:
                value = await session.feed_run(
                    code, inputs=self._inputs or None, external_lookup=dict(functions), print_callback=printed
                )
            except monty.MontyRuntimeError as error:
                if isinstance(error.exception(), TimeoutError | MemoryError):
                    raise ToolError(f"{printed.output}{error}\nThe variables are as before this call.") from None
                self._state, self._inputs = await session.dump(), {}
                raise ToolError(f"{printed.output}{error.display()}") from None
            except monty.MontyError as error:
                raise ToolError(error.display() if isinstance(error, monty.MontySyntaxError) else str(error)) from None
            self._state, self._inputs = await session.dump(), {}
        return f"{printed.output}{'' if value is None else repr(value)}".rstrip() or "(no output)"
