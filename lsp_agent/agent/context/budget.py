"""How many tokens a request may hold, and how they are shared out."""

from typing import NamedTuple

from lsp_agent.agent.view import View
from lsp_agent.config.settings import Settings
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.windows import SERVERS
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.spill import INLINE_BYTES

# Past this, a step costs more and models attend worse, whatever their window.
_USUAL_TOKENS = 256_000
# The rest is for the model's answer, or its summary.
_THRESHOLD = 0.8
_PINNED_SHARE = 0.6
_LEAST_FREE_TOKENS = 1000

_RAISE_BUDGET = "Raise context_budget (--context-budget)."


class Limit(NamedTuple):
    tokens: int
    name: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.name} is {self.tokens:,} tokens"


class Budget(NamedTuple):
    limit: Limit
    prompt: int
    """The tokens of the system prompt and the tools."""

    @classmethod
    def of(cls, view: View, settings: Settings, endpoint: Endpoint, window: int | None, said: int) -> "Budget":
        """`said` is the size of the user's own words, for which the usual budget stretches."""
        chosen = settings.context_budget or max(_USUAL_TOKENS, 3 * view.tokens_of(said))
        limits = [Limit(chosen, "the context budget", _RAISE_BUDGET)]
        if window:
            local = endpoint.local and f"Give it a larger window: {SERVERS[endpoint.local].start}"
            remedy = local or "Choose a model with a larger window, or correct context_window."
            limits.append(Limit(window, f"the window of {endpoint.name}", remedy))
        return cls(min(limits), view.tokens_of(view.prompt_size))

    @property
    def threshold(self) -> int:
        return int(self.limit.tokens * _THRESHOLD)

    @property
    def free(self) -> int:
        """For the conversation."""
        return self.threshold - self.prompt

    @property
    def pinned(self) -> int:
        """For the user's messages, in a compacted view."""
        return int(self.free * _PINNED_SHARE)

    @property
    def result_bytes(self) -> int:
        """For one tool result: about an eighth of the limit."""
        return min(self.limit.tokens // 2, INLINE_BYTES)

    def require_room(self) -> None:
        if self.free < _LEAST_FREE_TOKENS:
            needed = (self.prompt + _LEAST_FREE_TOKENS) / _THRESHOLD
            raise ExplainedError(
                f"There is no room to work: {self.limit}, and the prompt and tools alone take about {self.prompt:,}. "
                f"At least {round(needed + 100, -2):,.0f} are needed. {self.limit.remedy}"
            )
