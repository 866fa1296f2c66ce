"""What code in the REPL can call. Each read passes the guard, and each query counts against the turn's budget."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from lsp_agent.agent.effects import Effects
from lsp_agent.agent.forms import ask_afresh
from lsp_agent.agent.role import Role
from lsp_agent.agent.subagents import Assignment, Crew
from lsp_agent.agent.tool import Tool, ToolError
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.config.settings import Settings
from lsp_agent.models.keys import without_keys
from lsp_agent.models.providers import with_model
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.http import Http
from lsp_agent.text.document import displayable
from lsp_agent.tools.delegating import TaskArguments
from lsp_agent.tools.running.launcher import Launcher
from lsp_agent.tools.searching import NO_FILES, NO_MATCHES, TOO_MANY, GlobArguments, GrepArguments
from lsp_agent.tools.whole_files import WholeFiles

MAX_DEPTH = 2
_AT_ONCE = 8
_PROMPT = "Answer from the text that you are given, plainly and with nothing around the answer."
_RECURSING = (
    "Its material is the variable `context` in your repl tool, a string of {size:,} characters. Look at it there."
)


class Host(Protocol):
    http: Http
    launcher: Launcher

    @property
    def role(self) -> Role: ...

    @property
    def settings(self) -> Settings: ...

    def effects(self, turn: Turn) -> Effects: ...

    def crew(self, turn: Turn) -> Crew: ...


class _Allowance(Observer):
    """It is kept with the outermost turn, so recursion cannot renew it."""

    def __init__(self, queries: int) -> None:
        self._whole = self._left = queries
        self.slots = asyncio.Semaphore(_AT_ONCE)

    def take(self, queries: int) -> None:
        if queries > self._left:
            raise ToolError(f"That takes {queries} queries, and {self._left} of this turn's {self._whole} are left.")
        self._left -= queries


class Functions:
    def __init__(self, host: Host, turn: Turn, contexts: dict[str, str]) -> None:
        """`contexts` is what the REPL of each running sub-agent starts with, by its session."""
        self._host, self._turn, self._contexts, self._effects = host, turn, contexts, host.effects(turn)
        if (allowance := turn.outermost.observer(_Allowance)) is None:
            turn.outermost.observers.append(allowance := _Allowance(host.settings.max_queries))
        self._allowance = allowance

    def by_name(self) -> dict[str, Callable[..., Awaitable[Any]]]:
        looking = filter(self._turn.has_tool, ("read", "grep", "glob"))
        return {name: getattr(self, name) for name in (*looking, "llm_query", "llm_query_batched", "rlm_query")}

    async def read(self, path: str) -> str:
        return without_keys(await WholeFiles(self._effects).read_text(str(path), "replace"))

    async def grep(self, pattern: str, path: str = ".", glob: str | None = None) -> list[str]:
        return await self._search("grep", GrepArguments(str(pattern), str(path), glob), NO_MATCHES)

    async def glob(self, pattern: str, path: str = ".") -> list[str]:
        return await self._search("glob", GlobArguments(str(pattern), str(path)), NO_FILES)

    async def llm_query(self, prompt: str) -> str:
        self._allowance.take(1)
        return await self._ask(prompt)

    async def llm_query_batched(self, prompts: list[str]) -> list[str]:
        """One failure does not throw away the answers that were paid for."""
        if isinstance(prompts, str):
            raise TypeError("llm_query_batched takes a list of prompts.")
        self._allowance.take(len(prompts))

        async def answer(prompt: str) -> str:
            try:
                return await self._ask(prompt)
            except ExplainedError as error:
                return f"Error: {error}"

        return await asyncio.gather(*map(answer, prompts))

    async def rlm_query(self, prompt: str, context: str = "") -> str:
        if _depth(self._turn) >= MAX_DEPTH:
            raise ToolError(f"rlm_query goes {MAX_DEPTH} levels deep. Use llm_query here.")
        context = str(context)

        async def delegate(given: TaskArguments, turn: Turn) -> str:
            self._allowance.take(1)
            crew = self._host.crew(turn)
            job = crew.spawn(Assignment(given.prompt, "explore", steps=20))
            self._contexts[job.session_id] = context
            job.work.add_done_callback(lambda _: self._contexts.pop(job.session_id))
            await crew.finish(job)
            if job.failure:
                raise ToolError(job.failure)
            return job.ended.text

        # As a call of `task`, so that the rules and hooks about sub-agents hold.
        task = f"{prompt}\n\n{_RECURSING.format(size=len(context))}" if context else str(prompt)
        tool = Tool("task", "", TaskArguments, delegate, "read")
        return await self._effects.perform_aside(tool, TaskArguments(prompt=task, profile="explore"))

    async def _search(self, tool: str, arguments: GlobArguments, nothing: str) -> list[str]:
        """Never only part of the results, which code would count as if they were all."""
        found = await self._effects.perform_aside(self._host.role.tools[tool], arguments)
        if found.startswith(TOO_MANY):
            raise ToolError(TOO_MANY.strip("[]"))
        return [] if found == nothing else without_keys(displayable(found)).split("\n")

    async def _ask(self, prompt: str) -> str:
        settings = self._host.settings
        async with self._allowance.slots:
            small = with_model(settings, settings.small_model or settings.model)
            return await ask_afresh(_PROMPT, str(prompt), self._turn, self._host.http, small)


def _depth(turn: Turn) -> int:
    return 1 + _depth(turn.parent) if turn.parent else 0
