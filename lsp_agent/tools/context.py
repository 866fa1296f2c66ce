"""`recall`, `compact` and `goal`: the model's hold on a long session."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from lsp_agent.agent.events import Notice
from lsp_agent.agent.session import Goal
from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.models.messages import AssistantMessage, Message, ToolResult

_MATCHES = 10
_EXCERPT_LENGTH = 300
_MOST_WORDS = 20
_FOUND = "Found in the earlier conversation:"


class RecallArguments(Arguments, frozen=True):
    query: Annotated[str, Meta(description="Words to look for")] = ""
    number: Annotated[int, Meta(ge=0, description="Show the message with this # instead")] | None = None
    offset: Annotated[int, Meta(ge=0, description="From this character of it")] = 0

    @property
    def subject(self) -> str:
        return self.query if self.number is None else f"#{self.number}"


class CompactArguments(Arguments, frozen=True):
    notes: Annotated[str, Meta(min_length=1, description="What is done, what you found out, and what comes next")]


class GoalArguments(Arguments, frozen=True):
    met: Annotated[bool, Meta(description="True once you have verified that it is")] = False


async def _recall(arguments: RecallArguments, turn: Turn) -> str:
    messages = turn.session.messages
    if arguments.number is not None:
        return _page(messages, arguments.number, arguments.offset, turn.room)
    if not (words := list(dict.fromkeys(re.findall(r"\w+", arguments.query.lower())))[:_MOST_WORDS]):
        raise ToolError("Give a `query` with words in it, or a `number`.")
    if not (gone := messages[: turn.session.view.compacted.whole_from]):
        return "Nothing has been compacted: the whole conversation is above."
    best = sorted(_matches(gone, arguments.query.lower().strip(), words), reverse=True)
    # The same file is often read many times.
    excerpts = {excerpt: number for _, number, excerpt in reversed(best)}
    shown = [match for match in best if excerpts[match[2]] == match[1]][: min(_MATCHES, turn.room // 600)]
    lines = (f"#{number} ({_source(gone[number])}): {excerpt}" for _, number, excerpt in shown)
    return "\n\n".join([_FOUND, *lines]) if shown else "Nothing that was compacted has those words."


def _matches(messages: Sequence[Message], phrase: str, words: list[str]) -> Iterator[tuple[float, int, str]]:
    """A word counts for more the fewer messages have it, and the whole phrase for most."""
    texts = {number: _text(message) for number, message in enumerate(messages) if not message.text.startswith(_FOUND)}
    lowered = {number: text.lower() for number, text in texts.items()}
    holders = {term: {number for number, text in lowered.items() if term in text} for term in [phrase, *words]}
    for number, text in texts.items():
        if held := [term for term, numbers in holders.items() if number in numbers]:
            rarest = min(held, key=lambda term: len(holders[term]))
            start = max(lowered[number].index(rarest) - _EXCERPT_LENGTH // 3, 0)
            score = len(held) + sum(1 / len(holders[term]) for term in held)
            yield score, number, text[start : start + _EXCERPT_LENGTH]


def _page(messages: Sequence[Message], number: int, offset: int, room: int) -> str:
    if number >= len(messages):
        raise ToolError(f"The last message is #{len(messages) - 1}.")
    text = _text(messages[number])
    page = text[offset:].encode()[: room - 200].decode(errors="ignore")
    end = offset + len(page)
    more = f"\n[{len(text) - end:,} more characters. Continue with offset {end}.]" if end < len(text) else ""
    return f"#{number} ({_source(messages[number])}):\n{page}{more}"


def _text(message: Message) -> str:
    calls = message.calls if isinstance(message, AssistantMessage) else ()
    return "\n".join([message.text, *(f"{call.name} {call.arguments}" for call in calls)]).strip()


def _source(message: Message) -> str:
    if isinstance(message, AssistantMessage | ToolResult):
        return "a tool result" if isinstance(message, ToolResult) else "you"
    return "lsp-agent" if message.note else "the user"


async def _compact(arguments: CompactArguments, turn: Turn) -> str:
    turn.parting_notes = arguments.notes
    return "The conversation is compacted after this step."


async def _goal(arguments: GoalArguments, turn: Turn) -> str:
    if not (goal := turn.session.goal):
        return "This session has no goal."
    if not arguments.met:
        return f"The goal: {goal}"
    turn.add(Goal(""))
    turn.emit(Notice(f"The model marked the goal as met: {goal}"))
    return "The goal is marked as met."


def context_tools() -> list[Tool[Any]]:
    tool = partial(Tool, effect="read")
    return [
        tool("recall", "Search the earlier messages and results that were compacted away.", RecallArguments, _recall),
        tool(
            "compact",
            "Free context by replacing the conversation so far with your notes. The user's messages are kept.",
            CompactArguments,
            _compact,
        ),
        tool("goal", "Show the user's standing goal for this session, or mark it as met.", GoalArguments, _goal),
    ]
