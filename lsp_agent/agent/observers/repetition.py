"""Interrupt a model that is going round in a circle, and stop it if it goes on."""

import re
from collections import deque

from lsp_agent.agent.events import Notice
from lsp_agent.agent.session import is_from_user
from lsp_agent.agent.turn import Observer, Turn, note
from lsp_agent.models.messages import AssistantMessage, ToolResult
from lsp_agent.system.errors import ExplainedError

_INTERRUPT_AT, _STOP_AT = 3, 6
_LONGEST_CIRCLE = 4
# Whoever waits between tries expects the same answer for a while.
_WAITING = re.compile(r"\bsleep\b", re.IGNORECASE)


class Repetition(Observer):
    """A circle is up to four steps whose calls and results both come round again."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._seen = len(turn.session.messages)
        self._steps: deque[int] = deque(maxlen=_STOP_AT * _LONGEST_CIRCLE)
        self._interrupted = False

    async def before_request(self) -> None:
        news = self._turn.session.messages[self._seen :]
        self._seen += len(news)
        calls = [
            (c.name, c.arguments) for message in news if isinstance(message, AssistantMessage) for c in message.calls
        ]
        steered = any(map(is_from_user, news))
        if steered or any(_waits(*call) for call in calls):
            self._steps.clear()
        elif calls:
            self._steps.append(hash((*calls, *(message.text for message in news if isinstance(message, ToolResult)))))
        rounds = max(map(self._rounds, range(1, _LONGEST_CIRCLE + 1)))
        if rounds >= _STOP_AT:
            raise ExplainedError(
                f"Stopped, as the model made the same calls with the same results {rounds} times running. "
                "Send a message to steer it."
            )
        if rounds >= _INTERRUPT_AT and not self._interrupted:
            said = f"made the same calls with the same results {rounds} times running"
            advice = "Another round will change nothing. Try another way, or tell the user what is in the way."
            self._turn.add(note(f"<context>You have {said}. {advice}</context>"))
            self._turn.emit(Notice(f"The model has {said}, and was told to try another way."))
        self._interrupted = rounds >= _INTERRUPT_AT

    def _rounds(self, length: int) -> int:
        """How many times running the last steps have gone round a circle of that length."""
        steps, repeated = self._steps, length
        while repeated < len(steps) and steps[-1 - repeated] == steps[-1 - repeated + length]:
            repeated += 1
        return repeated // length


def _waits(name: str, arguments: str) -> bool:
    if name == "bash":
        return bool(_WAITING.search(arguments))
    return name == "read_job" or (name in ("use_tool", "task") and ('"read_job"' in arguments or '"wait"' in arguments))
