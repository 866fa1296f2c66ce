"""Pass a reply's text through the filters that find reasoning and calls in it, as far as its provider needs them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Protocol

from lsp_agent.models.messages import ToolSchema
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.wire.pieces import Piece


class Filter(Protocol):
    cut_short: bool

    def feed(self, chunk: str) -> Iterable[Piece]: ...

    def close(self) -> Iterable[Piece]: ...


class Healing:
    def __init__(self, endpoint: Endpoint, tools: Sequence[ToolSchema]) -> None:
        self._endpoint, self._tools = endpoint, tools

    @cached_property
    def _filters(self) -> list[Filter]:
        """Made once text arrives, so that no request waits for their imports."""
        return _filters(self._endpoint, self._tools)

    @property
    def cut_short(self) -> bool:
        """Once closed, whether the text ended inside a call."""
        return any(each.cut_short for each in self._filters)

    def feed(self, text: str) -> Iterator[Piece]:
        return self._pass([text], 0)

    def close(self) -> Iterator[Piece]:
        for stage, each in enumerate(self._filters):
            yield from self._pass(each.close(), stage + 1)

    def _pass(self, pieces: Iterable[Piece], stage: int) -> Iterator[Piece]:
        for piece in pieces:
            if isinstance(piece, str) and stage < len(self._filters):
                yield from self._pass(self._filters[stage].feed(piece), stage + 1)
            else:
                yield piece


def _filters(endpoint: Endpoint, tools: Sequence[ToolSchema]) -> list[Filter]:
    """A maker that serves its own models parses their calls, so there such text is only ever text."""
    from lsp_agent.models.wire.dsml import DsmlHealer

    if endpoint.provider == "deepseek":
        return [DsmlHealer(tools)]
    if endpoint.is_claude or endpoint.provider in ("anthropic", "openai", "gemini"):
        return []
    from lsp_agent.models.wire.text_calls import BareCalls, TaggedCalls, ThinkTags

    if not tools:
        return [ThinkTags()]
    return [ThinkTags(), DsmlHealer(tools), TaggedCalls(tools), BareCalls(tools)]
