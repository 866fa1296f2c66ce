"""The `repl` tool, and an interpreter for each session that uses it."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any
from weakref import WeakKeyDictionary

from msgspec import Meta

from lsp_agent.agent.session import Session
from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.tools.repl.functions import Functions, Host

if TYPE_CHECKING:
    from lsp_agent.tools.repl.interpreter import Interpreter

_DESCRIPTION = """\
Run Python, to compute, or to work through files and logs that are too large for your context. Variables are kept \
between calls, and you see only what is printed and the last expression. It is a subset: re, json and math, no \
generators, files or network. These must be awaited: read(path) -> str, the whole file; grep(pattern, path=".", \
glob=None) and glob(pattern, path=".") -> list[str]; llm_query(prompt) -> str, from a model that sees only that; \
llm_query_batched(prompts) -> list[str], side by side, with "Error: ..." for a failure; rlm_query(prompt, context) -> \
str, from a sub-agent that has the string `context` in a REPL of its own."""


class ReplArguments(Arguments, frozen=True):
    code: Annotated[str, Meta(min_length=1, max_length=1_000_000)]

    @property
    def subject(self) -> str:
        return self.code


def repl_tools(host: Host) -> list[Tool[Any]]:
    interpreters: WeakKeyDictionary[Session, Interpreter] = WeakKeyDictionary()
    contexts: dict[str, str] = {}

    async def repl(arguments: ReplArguments, turn: Turn) -> str:
        if not find_spec("pydantic_monty"):
            raise ToolError("The REPL is not installed. The user can add it by installing lsp-agent[repl].")
        from lsp_agent.tools.repl.interpreter import Interpreter

        if turn.session not in interpreters:
            interpreters[turn.session] = Interpreter(host.launcher.processes, context=contexts.get(turn.session.id, ""))
        return await interpreters[turn.session].run(arguments.code, Functions(host, turn, contexts).by_name())

    return [Tool("repl", _DESCRIPTION, ReplArguments, repl, "read")]
