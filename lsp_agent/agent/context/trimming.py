"""Cut old tool results down to a line each. That loses the provider's cache, so it has to be worth it."""

from datetime import UTC, datetime

from msgspec.structs import replace

from lsp_agent.agent.session import Session
from lsp_agent.agent.view import Compacted, View
from lsp_agent.models.messages import AssistantMessage, ToolResult, Usage
from lsp_agent.models.prices import cost_of
from lsp_agent.models.providers import Endpoint

_WORTH_CUTTING_BYTES = 400
# A session is expected to last as long again as its epoch has, up to this.
_STEPS_AHEAD = 50
# Of what is cut, the share that the model is expected to read again.
_READ_AGAIN = 0.5
_SAMPLE_TOKENS = 10_000


def recent_from(view: View, room: int) -> int:
    """The index of the earliest message from which whole steps, up to the last, fit in so many bytes."""
    start = len(view.messages)
    for index in reversed(range(len(view.compacted.opening), start)):
        if (room := room - view.sizes[index]) < 0:
            break
        if not isinstance(view.messages[index], ToolResult):
            start = index
    return start


def last_steps_from(view: View, steps: int) -> int:
    """The index at which that many steps remain."""
    responses = [index for index, message in enumerate(view.messages) if isinstance(message, AssistantMessage)]
    return responses[-steps:][0] if steps and responses else len(view.messages)


def trimming(session: Session, before: int) -> Compacted:
    """Cuts the results that come before that index of the view, except those that hold the user's words."""
    view, answers = session.view, {number for number, _ in session.instructions}
    cuts = {
        view.number_of(index): 0
        for index, message in enumerate(view.messages[:before])
        if isinstance(message, ToolResult) and view.sizes[index] > _WORTH_CUTTING_BYTES
        if view.number_of(index) not in answers
    }
    return replace(view.compacted, cause="trimmed", cuts=view.compacted.cuts | cuts)


def outweighs_the_cache(endpoint: Endpoint, view: View, trimmed: View) -> bool:
    """Whether the steps to come save more than it costs to send the rest uncached once. Never if prices are unknown."""
    now = datetime.now(UTC)
    uncached, cached = (cost_of(endpoint, Usage(_SAMPLE_TOKENS, hits), now) for hits in (0, _SAMPLE_TOKENS))
    if not uncached or cached is None:
        return False
    saved = view.tokens - trimmed.tokens
    return saved * cached * min(view.steps, _STEPS_AHEAD) > (trimmed.tokens + saved * _READ_AGAIN) * (uncached - cached)
