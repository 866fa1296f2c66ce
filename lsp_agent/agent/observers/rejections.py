"""Tell the model which of its changes the user has rejected in review."""

from collections.abc import Sequence

from lsp_agent.agent.turn import Observer, Turn, in_context, note
from lsp_agent.workspace.review import Review

_QUOTED = 20


class Rejections(Observer):
    def __init__(self, turn: Turn, review: Review) -> None:
        self._turn, self._review = turn, review

    async def turn_started(self) -> Sequence[str]:
        return await self.after_step(ending=False)

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        """A rejection does not keep a turn going. It waits for the next."""
        if not ending and (hunks := self._review.take_rejections(self._turn.session.id)):
            heading = "The user rejected these changes of yours, so they are gone. Do not make them again unasked."
            more = [f"...and {len(hunks) - _QUOTED} more."] if hunks[_QUOTED:] else []
            # Stored here and not returned, so that a cancellation cannot lose it.
            self._turn.add(note(in_context(heading, *hunks[:_QUOTED], *more)))
        return ()
