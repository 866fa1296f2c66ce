"""What a session costs: the cap on a turn's spending, and why the provider's cache was missed."""

from collections.abc import Iterator, Sequence
from itertools import islice

from lsp_agent.agent.events import Notice
from lsp_agent.agent.session import Entry, Epoch, History, Session, Spent
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.agent.view import Compacted
from lsp_agent.models.messages import AssistantMessage, Usage
from lsp_agent.system.errors import ExplainedError

_GOOD_HIT_RATE = 0.5
# Providers cache in blocks, and some nothing shorter than this.
_NOTICEABLE_TOKENS = 4096
# The shortest life that a provider gives its cache.
_CACHE_SECONDS = 300


class Meter(Observer):
    def __init__(self, turn: Turn, max_cost: float | None) -> None:
        self._turn, self._max_cost = turn, max_cost

    async def before_request(self) -> None:
        """The last step's calls have run by now, so nothing is left half done."""
        cost, cap = self._turn.outermost.usage.cost_usd, self._max_cost
        if cap is not None and cost is None:
            raise ExplainedError(
                "Stopped, as max_cost is set and the cost of this turn is unknown. "
                "Give the model a `price` under providers.NAME.models, or unset max_cost."
            )
        if cap is not None and cost is not None and cost >= cap:
            raise ExplainedError(
                f"Stopped after spending ${cost:.4f}, as max_cost is ${cap:g}. Send a message to go on, or raise it."
            )

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        session = self._turn.session
        latest = [*islice((each for each in reversed(session.messages) if isinstance(each, AssistantMessage)), 2)]
        if len(latest) == 2 and _dropped(latest[1].usage, latest[0].usage):
            self._turn.emit(Notice([*cache_drops(session.history)][-1]))
        return ()


def cache_drops(history: History) -> Iterator[str]:
    last: AssistantMessage | None = None
    epoch: Epoch | None = None
    causes: list[str] = []
    for _, entry in history:
        if isinstance(entry, AssistantMessage):
            if last and _dropped(last.usage, entry.usage):
                why = " and ".join(dict.fromkeys(causes)) or _unprovoked(entry.time - last.time if last.time else 0)
                before, after = _hit_rate(last.usage), _hit_rate(entry.usage)
                yield f"The cache hit rate fell from {before:.0%} to {after:.0%}, as {why}."
            last, causes = entry, []
        causes += _restarts(entry, epoch)
        epoch = entry if isinstance(entry, Epoch) else epoch


def last_turns_usage(session: Session) -> Usage:
    """Of the last turn that asked a model."""
    bills = [(turn, entry.usage) for turn, entry in session.history if isinstance(entry, AssistantMessage | Spent)]
    latest = next((turn for turn, _ in reversed(bills) if turn in session.turns), None)
    return sum((usage for turn, usage in bills if turn == latest), Usage())


def _dropped(before: Usage, after: Usage) -> bool:
    """A long new result lowers the rate too, but misses nothing that could have been cached."""
    possible = min(before.input, after.input)
    missed = possible - after.cached
    return _hit_rate(before) >= _GOOD_HIT_RATE and missed >= max(_NOTICEABLE_TOKENS, possible * _GOOD_HIT_RATE)


def _hit_rate(usage: Usage) -> float:
    return usage.cached / usage.input if usage.input else 0


def _restarts(entry: Entry, epoch: Epoch | None) -> Iterator[str]:
    """Why the entry makes the next request begin differently, if it does."""
    if isinstance(entry, Compacted):
        yield "old tool results were trimmed" if entry.cause == "trimmed" else "the conversation was compacted"
    elif isinstance(entry, Epoch) and epoch:
        names = {"model": "model", "effort": "effort", "system": "system prompt", "tools": "list of tools"}
        yield from (
            f"the {name} changed" for field, name in names.items() if getattr(entry, field) != getattr(epoch, field)
        )


def _unprovoked(seconds: int) -> str:
    """The likely cause, when nothing of ours changed."""
    if seconds > _CACHE_SECONDS:
        return f"{seconds // 60} minutes passed since the last response, and a provider's cache expires"
    return "the provider did not keep its cache: the request began as the last one did"
