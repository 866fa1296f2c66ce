"""Whether the user is shown the model's reasoning. It is decided here, once for every front end."""

from msgspec.structs import replace

from lsp_agent.agent.events import Emitted, Reasoning, Sink


class ReasoningVeil:
    """Hidden reasoning arrives without its text, so that a front end can still say that the model is thinking."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.shown = True

    def __call__(self, emitted: Emitted) -> None:
        self._sink(replace(emitted, event=Reasoning("")) if self.hides(emitted) else emitted)

    def hides(self, emitted: Emitted) -> bool:
        return isinstance(emitted.event, Reasoning) and not self.shown
