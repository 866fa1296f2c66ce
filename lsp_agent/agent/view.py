"""What the model is sent: the whole conversation, or what the last compaction made of it and all that came since."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from lsp_agent.models.messages import AssistantMessage, Message, ToolResult, UserMessage, size

Cause = Literal["threshold", "overflow", "asked", "manual", "trimmed"]
"""With `trimmed`, only tool results were cut."""

_USUAL_DENSITY = 1 / 4
_DENSITIES = (1 / 8, 1.0)


class Compacted(Struct, frozen=True, omit_defaults=True, tag="compacted"):
    """It starts an epoch. Numbers are places in the whole conversation, from 0."""

    cause: Cause
    start: int = 0
    opening: tuple[UserMessage, ...] = ()
    """Stands for the messages before `start`."""
    cuts: dict[int, int] = {}
    """How many characters are left of each tool result that was cut."""
    summary: str = ""
    """The model's last, which serves again if it cannot write the next."""

    @property
    def whole_from(self) -> int:
        return max([self.start, *(number + 1 for number in self.cuts)])


class View:
    """Only ever appended to. A compaction makes a new one."""

    def __init__(self) -> None:
        self.compacted = Compacted("trimmed")
        self.messages: list[Message] = []
        self.sizes: list[int] = []
        """Of each message, in bytes."""
        self.steps = 0
        """In this epoch. Until the first, the provider has nothing cached."""
        self.prompt_size = self._size = 0
        self.density = _USUAL_DENSITY
        """Tokens to a byte, by the provider's last count. There is no tokenizer that every model shares."""
        self._results: set[int] = set()

    @property
    def tokens(self) -> int:
        return self.tokens_of(self.prompt_size + self._size)

    def tokens_of(self, size: int) -> int:
        return round(size * self.density)

    def size_of(self, tokens: float) -> int:
        return int(tokens / self.density)

    def number_of(self, index: int) -> int:
        """The place in the whole conversation of one of these messages."""
        return self.compacted.start + index - len(self.compacted.opening)

    def holds(self, result: str) -> bool:
        return hash(result) in self._results

    def restart(self, prompt_size: int) -> None:
        self.prompt_size, self.steps = prompt_size, 0

    def follow(self, message: Message) -> None:
        if isinstance(message, AssistantMessage):
            self.steps += 1
            if counted := message.usage.input:
                self.density = min(max(counted / (self.prompt_size + self._size), _DENSITIES[0]), _DENSITIES[1])
        self._append(message)

    def after(self, compacted: Compacted, conversation: Sequence[Message]) -> "View":
        view = View()
        view.compacted, view.prompt_size, view.density = compacted, self.prompt_size, self.density
        for message in compacted.opening:
            view._append(message)
        for number, kept in enumerate(conversation[compacted.start :], compacted.start):
            if isinstance(kept, ToolResult) and number in compacted.cuts:
                kept = ToolResult(kept.call_id, shortened(kept.text, compacted.cuts[number], number), kept.failed)
            view._append(kept)
        return view

    def _append(self, message: Message) -> None:
        self.messages.append(message)
        self.sizes.append(size(message))
        self._size += self.sizes[-1]
        if isinstance(message, ToolResult):
            self._results.add(hash(message.text))


def shortened(text: str, length: int, number: int) -> str:
    """Its two ends, and how to get the rest."""
    head, tail = text[: length // 2], text[len(text) - length // 2 :]
    gap = f"[{len(text) - len(head) - len(tail):,} characters were cut to make room. recall has them as #{number}.]"
    return "\n".join(filter(None, [head, gap, tail]))
