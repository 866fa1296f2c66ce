"""The second tier: ask a model to rewrite the lines around an error.

Its replies are kept, the useless ones too, so the same lines with the same errors are paid for once.
"""

import hashlib
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

import diskcache

from lsp_agent.language.diagnostics import Diagnostic, without_foreign_values
from lsp_agent.language.excerpts import definitions_used, in_time, lines_around
from lsp_agent.models.conversation import Conversation
from lsp_agent.models.messages import Failure, UserMessage
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.budget import Budget
from lsp_agent.system.errors import ExplainedError
from lsp_agent.text.document import Document
from lsp_agent.text.markdown import fenced
from lsp_agent.text.restyle import EditError, restyle

SYSTEM_PROMPT = (
    "You fix errors that a language server found. Reply with the whole of the code that you are given, corrected, "
    "in one fenced block and with nothing else. Make the smallest change that does what the author meant. "
    "Do not silence the checker, cast, delete code or touch comments. Missing imports are added for you."
)
_LONGEST_DECLARATION = 40
_MAX_EXCERPT_CHARACTERS = 6000
_MAX_DEFINITION_CHARACTERS = 3000
_MAX_OUTPUT_TOKENS = 4000
_BLOCK = re.compile(r"^[ \t]*(`{3,})[^\n`]*\n(.*)\n[ \t]*\1", re.DOTALL | re.MULTILINE)


class NoProposalError(ExplainedError):
    """The model could not be asked."""


class Excerpt(NamedTuple):
    text: Document
    lines: range
    errors: list[Diagnostic]
    question: str
    definitions: str

    def rewritten(self, reply: str) -> Document | None:
        """The file with the reply's code in place of these lines. Models often drop the indentation."""
        old = self.text.plain_lines[self.lines.start : self.lines.stop]
        if not (block := _BLOCK.search(reply)) or not block[2].strip():
            return None
        margin = _margin(old) if not _margin(block[2].split("\n")) else ""
        new = textwrap.indent(block[2], margin).strip("\n").split("\n")
        lines = self.text.plain_lines.copy()
        lines[self.lines.start : self.lines.stop] = new
        try:
            return restyle(self.text, lines)
        except EditError:
            return None


async def excerpt_for(bench: Bench, first: Diagnostic, errors: Sequence[Diagnostic], text: Document) -> Excerpt:
    """The lines around the first error, with whichever of the others are there too."""
    path, line, name = first.path, first.position.line, bench.workspace.name(first.path)
    bench.put(path, text)
    around = await lines_around(bench.symbols, path, line, _LONGEST_DECLARATION)
    filled = [number for number in around if text.line(number).strip() or number == line]
    lines = range(filled[0], filled[-1] + 1)
    code = "\n".join(text.plain_lines[lines.start : lines.stop])
    if bench.workspace.withholds(path) or len(code) > _MAX_EXCERPT_CHARACTERS:
        raise NoProposalError("its lines are secret or too long to send to a model")
    here = [error for error in errors if error.position.line in lines]
    messages = (without_foreign_values(error.message, text.plain)[:500] for error in here)
    listed = "\n".join(f"- {message}, in: {error.source_line}" for message, error in zip(messages, here, strict=True))
    question = f"Errors in {name}:\n{listed}\n\nThe code to correct:\n{fenced(code, path.suffix[1:])}"
    used = definitions_used(bench.symbols, path, lines, line, _MAX_DEFINITION_CHARACTERS)
    return Excerpt(text, lines, here, question, await in_time(used, ""))


class Proposer:
    def __init__(
        self, model: str, converse: Callable[[], Conversation], cache: diskcache.Cache, budget: Budget
    ) -> None:
        self._model, self._converse, self._cache, self._budget = model, converse, cache, budget

    async def reply(self, excerpt: Excerpt, attempt: int, feedback: str) -> str:
        key = hashlib.sha256(f"{self._model}\0{attempt}\0{excerpt.question}".encode()).hexdigest()
        if isinstance(known := self._cache.get(key), str):
            return known
        if refusal := self._budget.take():
            raise NoProposalError(refusal)
        conversation = self._converse()
        definitions = excerpt.definitions and f"For reference:\n{excerpt.definitions}"
        conversation.append(UserMessage("\n\n".join(filter(None, [definitions, excerpt.question, feedback]))))
        response = await conversation.respond(lambda delta: None, max_output=_MAX_OUTPUT_TOKENS)
        self._budget.usage += response.usage
        if isinstance(response, Failure):
            raise NoProposalError(response.message.removesuffix("."))
        self._cache[key] = text = "" if response.truncated else response.message.text
        return text


def _margin(lines: Sequence[str]) -> str:
    return min((line[: len(line) - len(line.lstrip())] for line in lines if line.strip()), key=len, default="")
