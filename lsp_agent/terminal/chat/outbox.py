"""What the user has sent and the model has yet to hear. None of it is lost."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from lsp_agent.commands.slash import is_slash_command


@dataclass(eq=False)
class _Message:
    text: str
    turn: str | None = None
    """The one that took it."""


class Outbox:
    def __init__(self, give_back: Callable[[str], None]) -> None:
        """`give_back` gets a message that could not be sent, or was cancelled on its way."""
        self._give_back = give_back
        self._messages: list[_Message] = []
        self._in_order = asyncio.Lock()

    @property
    def unheard(self) -> list[str]:
        return [message.text for message in self._messages]

    async def send(self, text: str, deliver: Callable[[str], Awaitable[str]]) -> None:
        message = _Message(text)
        self._messages += [] if is_slash_command(text) else [message]
        try:
            async with self._in_order:
                message.turn = await deliver(text)
        finally:
            if message.turn is None and message in self._messages:
                self._messages.remove(message)
                self._give_back(text)

    def heard(self, text: str) -> None:
        if text in self.unheard:
            del self._messages[self.unheard.index(text)]

    def missed_by(self, turn_id: str | None) -> list[str]:
        """Those of a turn that is over or, with None, of any turn."""
        missed = [message for message in self._messages if message.turn and turn_id in (None, message.turn)]
        self._messages = [message for message in self._messages if message not in missed]
        return [message.text for message in missed]
