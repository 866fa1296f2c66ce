"""Scripts for several agents that ask at the same time, in no fixed order."""

from collections import defaultdict, deque

from tests.rig.chat_messages import text_of


class Cast:
    """Each agent is known by some words of its user messages. Of those that fit, the first that is listed counts."""

    def __init__(self, model, scripts):
        self._scripts = {words: deque(steps) for words, steps in scripts.items()}
        self.requests = defaultdict(list)
        model.script(*[self._answer] * sum(map(len, scripts.values())))

    def _answer(self, request):
        said = [text_of(message) for message in request.messages if message["role"] == "user"]
        own = [text for text in said if not text.startswith(("<context>", "<check"))]
        words = next(words for words in self._scripts if any(words in text for text in own))
        self.requests[words].append(request)
        step = self._scripts[words].popleft()
        return step(request) if callable(step) else step
