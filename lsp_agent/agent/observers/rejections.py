"""Tell the model which of its changes the user has rejected in review."""

from collections.abc import Sequence

from lsp_agent.agent.turn import Observer, Turn, in_context, note
from lsp_agent.workspace.review import Review

_HEADING = "The user rejected these changes of yours, so they are gone. Do not make them again unasked."
_QUOTED = 20


class Rejections(Observer):
    def __init__(self, turn: Turn, review: Review) -> None:
        self._turn, self._review = turn, review

    async def turn_started(self) -> None:
        self._tell()

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        """A rejection does not keep a turn going. It waits for the next."""
        if not ending:
            self._tell()
        return ()

    def _tell(self) -> None:
        """The note is stored here and not returned, so that a cancellation cannot lose it."""
        if hunks := self._review.take_rejections(self._turn.session.id):
            more = [f"...and {len(hunks) - _QUOTED} more."] if len(hunks) > _QUOTED else []
            self._turn.add(note(in_context(_HEADING, *hunks[:_QUOTED], *more)))
