"""Requests outside the conversation: a form for the session's model to fill in, or a question for another model."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.observers.meter import Meter
from lsp_agent.agent.session import Spent
from lsp_agent.agent.turn import Turn, in_context, note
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
    """The one JSON object in it that fits, whatever is said around that. Talk of code has braces too."""
    fitting, fault = [], "it must hold one object"
    for text in dict.fromkeys(_objects(answer)):
        try:
            fitting.append(msgspec.json.decode(text, type=form, strict=False))
        except msgspec.DecodeError as error:
            fault = str(error)
    if len(fitting) != 1:
        raise FormError(f"The answer is not the JSON that was asked for: {fault}.")
    return fitting[0]


def _objects(text: str) -> Iterator[str]:
    end = 0
    for opening in re.finditer(r'\{\s*"', text):
        if opening.start() >= end:
            with contextlib.suppress(ValueError, RecursionError):
                _, end = json.JSONDecoder().raw_decode(text, opening.start())
                yield text[opening.start() : end]


async def fill_in(form: type[T], request: str, turn: Turn, dialogue: Dialogue) -> T:
    """The model sees the conversation so far, and the conversation keeps nothing of this."""

    async def attempt(*remarks: str) -> T:
        for observer in turn.observers:
            await observer.before_request()
        asked = note(in_context(f"Call no tool. {request}", *remarks))
        response = await dialogue.aside(dialogue.endpoint, [*turn.session.view.messages, asked], _MOST_OUTPUT_TOKENS)
        return read_form(_paid_for(response, turn), form)

    try:
        return await attempt()
    except FormError as error:
        return await attempt(f"Your first answer was of no use. {error} Give only the JSON.")


async def ask_afresh(prompt: str, text: str, turn: Turn, http: Http, settings: Settings) -> str:
    """`ask_once`, at the turn's expense and within its cap."""
    await Meter(turn, settings.max_cost).before_request()
    return _paid_for(await ask_once(prompt, text, http, settings, _MOST_OUTPUT_TOKENS), turn)


async def ask_once(prompt: str, text: str, http: Http, settings: Settings, max_output: int) -> Response | Failure:
    """A model that has no tools, and sees only this."""
    conversation = Conversation(http, choose_endpoint(settings), settings, prompt, ())
    conversation.append(UserMessage(without_keys(displayable(text))))
    return await conversation.respond(lambda delta: None, max_output=max_output)


def _paid_for(response: Response | Failure, turn: Turn) -> str:
    turn.add(Spent(response.usage))
    if isinstance(response, Failure):
        raise ExplainedError(response.message)
    return response.message.text
