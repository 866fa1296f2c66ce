"""Have the model fill in a form: one request on the side, answered in JSON."""

from typing import TypeVar

import msgspec

from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.session import Spent
from lsp_agent.agent.turn import Turn, note
from lsp_agent.models.messages import Failure, Message
from lsp_agent.system.errors import ExplainedError

T = TypeVar("T")

_TRIES = 2
# Reasoning counts too.
_MOST_OUTPUT_TOKENS = 16_000


class FormError(ExplainedError):
    pass


def read_form(answer: str, form: type[T]) -> T:
    """The JSON object in it, whatever is said around that."""
    try:
        return msgspec.json.decode(answer[answer.find("{") : answer.rfind("}") + 1], type=form, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise FormError(f"The answer is not the JSON that was asked for: {error}.") from None


async def fill_in(form: type[T], request: str, turn: Turn, dialogue: Dialogue) -> T:
    """The model sees the conversation so far, and the conversation keeps nothing of this."""
    messages: list[Message] = [*turn.session.view.messages, note(f"<context>\nCall no tool. {request}\n</context>")]
    for tries_left in reversed(range(_TRIES)):
        for observer in turn.observers:
            await observer.before_request()
        response = await dialogue.aside(dialogue.endpoint, messages, _MOST_OUTPUT_TOKENS)
        turn.add(Spent(response.usage))
        if isinstance(response, Failure):
            raise ExplainedError(response.message)
        try:
            return read_form(response.message.text, form)
        except FormError as error:
            if not tries_left:
                raise
            messages.append(note(f"<context>Your first answer was of no use. {error} Give only the JSON.</context>"))
    raise AssertionError
