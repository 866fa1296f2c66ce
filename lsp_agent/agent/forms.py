"""Requests on the side, which a turn pays for: a form for its model to fill in, or a question for another."""

from typing import TypeVar

import msgspec

from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.meter import Meter
from lsp_agent.agent.session import Spent
from lsp_agent.agent.turn import Turn, inert, note
from lsp_agent.config.settings import Settings
from lsp_agent.models.conversation import Conversation
from lsp_agent.models.keys import without_keys
from lsp_agent.models.messages import Failure, Response, UserMessage
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.http import Http
from lsp_agent.text.document import displayable

T = TypeVar("T")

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

    async def attempt(*remarks: str) -> T:
        for observer in turn.observers:
            await observer.before_request()
        asked = note("\n".join(["<context>", f"Call no tool. {request}", *remarks, "</context>"]))
        response = await dialogue.aside(dialogue.endpoint, [*turn.session.view.messages, asked], _MOST_OUTPUT_TOKENS)
        return read_form(_paid_for(response, turn), form)

    try:
        return await attempt()
    except FormError as error:
        return await attempt(f"Your first answer was of no use. {inert(str(error))} Give only the JSON.")


async def ask_afresh(prompt: str, text: str, turn: Turn, http: Http, settings: Settings) -> str:
    """A model that has no tools, and sees only this."""
    await Meter(turn, settings.max_cost).before_request()
    conversation = Conversation(http, choose_endpoint(settings), settings, prompt, ())
    conversation.append(UserMessage(without_keys(displayable(text))))
    return _paid_for(await conversation.respond(lambda delta: None, max_output=_MOST_OUTPUT_TOKENS), turn)


def _paid_for(response: Response | Failure, turn: Turn) -> str:
    turn.add(Spent(response.usage))
    if isinstance(response, Failure):
        raise ExplainedError(response.message)
    return response.message.text
