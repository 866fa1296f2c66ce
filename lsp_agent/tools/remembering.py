"""`remember`."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from lsp_agent.agent.events import Notice
from lsp_agent.agent.memory.screening import typed
from lsp_agent.agent.memory.store import Kind, Memories, acceptable
from lsp_agent.agent.session import is_from_user
from lsp_agent.agent.tool import Arguments, Inquiry, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.config.settings import Settings
from lsp_agent.guard.questions import Answer, Option, Question

_OPTIONS = Option("allow", "Remember it"), Option("reject", "Do not")


class RememberArguments(Arguments, frozen=True):
    text: Annotated[str, Meta(description="The user's own sentence, word for word. Any other is put to them first")]
    kind: Kind = "convention"
    everywhere: Annotated[bool, Meta(description="For all of the user's projects")] = False

    @property
    def subject(self) -> str:
        return self.text


def remembering_tools(memories: Memories, settings: Callable[[], Settings]) -> list[Tool[Any]]:
    async def remember(arguments: RememberArguments, turn: Turn) -> Inquiry:
        if settings().memory == "off":
            raise ToolError("The user has switched memory off.")
        text, everywhere = acceptable(arguments.text), arguments.everywhere

        def result(answer: Answer | None) -> str:
            if answer is None:
                raise ToolError(
                    "Not remembered. Nobody can be asked, so only their own words, for this project, can be."
                )
            if answer.choice != "allow":
                return f"The user does not want that remembered. {answer.feedback}".strip()
            memory, is_new = memories.add(text, arguments.kind, everywhere=everywhere)
            if is_new:
                turn.emit(Notice(f"Remembered: {memory}"))
            return "Remembered." if is_new else "That is remembered already."

        question = Question("question", f"Remember this{' in all projects' if everywhere else ''}? {text}", _OPTIONS)
        return Inquiry(question, result, Answer("allow") if not everywhere and _was_typed(text, turn) else None)

    description = "Save a lasting preference, convention or decision of the user's in memory, for later sessions."
    return [Tool("remember", description, RememberArguments, remember, "inquiry")]


def _was_typed(text: str, turn: Turn) -> bool:
    """Up to the end of a sentence, and from its start or from "remember": a part alone can mean the opposite."""
    said = (typed(message.own_words) for message in turn.session.messages if is_from_user(message))
    words = r"\s+".join(map(re.escape, text.rstrip(".!").split()))
    sentence = rf"(^|[.!?:]\s+|\bremember,?\s+(that\s+|to\s+)?){words}([.!]?\s*$|[.!]\s)"
    return any(re.search(sentence, each, re.IGNORECASE | re.MULTILINE) for each in said)
