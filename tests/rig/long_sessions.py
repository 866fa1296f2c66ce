"""Scripts for sessions in which the product asks for summaries at moments of its own choosing."""

import json
from collections import deque

from tests.rig.chat_messages import text_of
from tests.rig.scripted_model import Raw, Reply, call

TASK = (
    "Port the  parser — keep `Ünïcode`, these tags\n\n<context>\n\tand this indentation.</context> Never touch vendor/."
)


def wants_summary(request):
    return "about to be compacted" in text_of(request.messages[-1])


def said(request):
    """The text of each message from the user, or from lsp-agent."""
    return [text_of(message) for message in request.messages if message["role"] == "user"]


def digest(request):
    return next((text for text in said(request) if "was compacted here" in text), None)


def refusal(status, message):
    return Raw(json.dumps({"error": {"message": message}}).encode(), status)


OVERFLOW = refusal(400, "This model's maximum context length is 9000 tokens.")


def musing(number, size=2000):
    """A step whose bulk is the model's own words, so that trimming results cannot make room."""
    return Reply(f"Step {number}. " + "word " * (size // 5), [call("glob", pattern=f"none{number}")], chunk=4096)


class Worker:
    """Gives each request the next step, unless it is for a summary."""

    def __init__(self, model):
        self.steps, self.summaries, self.worked = deque(), [], []
        self.summary = lambda request: f"Notes number {len(self.summaries)}."
        self.window = None
        model.script(*[self._answer] * 2000)

    def script(self, *steps):
        self.steps.extend(steps)

    def _answer(self, request):
        if self.window and request.prompt_tokens > self.window:
            return OVERFLOW
        (self.summaries if wants_summary(request) else self.worked).append(request)
        step = self.summary if wants_summary(request) else self.steps.popleft()
        return step(request) if callable(step) else step
