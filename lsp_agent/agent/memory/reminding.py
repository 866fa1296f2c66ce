"""Bring memories into a new session, chosen by its first message."""

from collections.abc import Sequence

from lsp_agent.agent.memory.store import Memories
from lsp_agent.agent.turn import Observer, Turn

_TOPIC = "Remembered from earlier sessions (what the user says now comes first)"
_MOST_BYTES = 3000


class Reminding(Observer):
    def __init__(self, turn: Turn, memories: Memories) -> None:
        self._turn, self._memories = turn, memories

    async def before_message(self, text: str) -> Sequence[str]:
        turn = self._turn
        if turn.session.instructions or _TOPIC in turn.session.told:
            return ()
        memories = self._memories.relevant(text, min(turn.room // 4, _MOST_BYTES))
        if lines := "".join(f"\n- {memory.text}" for memory in memories):
            turn.tell({_TOPIC: lines})
        return ()
