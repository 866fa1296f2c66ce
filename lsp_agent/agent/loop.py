"""The turn machine: ask the model, run its calls, pass the seam, and repeat until it has nothing to add."""

from msgspec import Struct

from lsp_agent.agent import events
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.dispatcher import Dispatcher
from lsp_agent.agent.events import TurnStatus
from lsp_agent.agent.session import Spent
from lsp_agent.agent.turn import RefusedMessageError, Turn, note
from lsp_agent.models.messages import (
    Accepted,
    CallDelta,
    Delta,
    Failure,
    ReasoningDelta,
    Response,
    Retrying,
    TextDelta,
)

Outcome = tuple[TurnStatus, str | None]
"""How a turn ended and, unless it completed, why."""

_CUT_OFF = "your response was cut off at the output limit."
_MAX_CUT_OFFS = 3
CUT_OFF_FOR_GOOD = f"The model's response was cut off {_MAX_CUT_OFFS} times running."


class Loop(Struct):
    turn: Turn
    dialogue: Dialogue
    dispatcher: Dispatcher

    async def run(self) -> Outcome:
        turn, max_steps = self.turn, self.dialogue.settings.max_steps
        cut_offs = 0
        while turn.steps < max_steps:
            response = await self._ask()
            if isinstance(response, Failure):
                return "failed", response.message

            message = response.message
            if response.wasted.input:
                turn.add(Spent(response.wasted))
            turn.add(message)
            turn.steps += 1
            turn.text = turn.text + message.text if cut_offs else message.text
            turn.emit(events.Responded(turn.steps, message.usage))

            cut_offs = cut_offs + 1 if response.truncated else 0
            if cut_offs >= _MAX_CUT_OFFS:
                return "failed", CUT_OFF_FOR_GOOD
            if not response.truncated:
                await self.dispatcher.run(message.calls, self.dialogue.tools)
            elif message.calls:
                self.dispatcher.abandon(f"{_CUT_OFF} Send the calls again, in smaller pieces.")
            else:
                turn.add(note(f"<context>Go on from where {_CUT_OFF}</context>"))

            if turn.aborted:
                return "failed", turn.aborted
            if await self._pass_seam(ending=not (message.calls or response.truncated or turn.inbox)):
                return "completed", None
        return "step_limit", f"Stopped after {max_steps} steps. Send a message to go on, or raise max_steps."

    async def _ask(self) -> Response | Failure:
        turn = self.turn
        while True:
            await self._take_steering()
            for observer in turn.observers:
                await observer.before_request()
            if turn.inbox:  # A compaction takes long enough for the user to have spoken again.
                continue
            response = await self.dialogue.respond(self._show)
            if isinstance(response, Response):
                return response
            turn.add(Spent(response.usage))
            recovered = [await observer.recover(response) for observer in turn.observers]
            if not any(recovered):
                return response

    async def _pass_seam(self, *, ending: bool) -> bool:
        """Whether the turn is over. A note from an observer keeps it going, and so does a message from the user."""
        turn = self.turn
        notes = [text for observer in turn.observers for text in await observer.after_step(ending=ending)]
        if ending and not notes and not turn.inbox:
            notes = [text for observer in turn.observers for text in await observer.before_stopping()]
        turn.add(*map(note, notes))
        return ending and not notes and not turn.inbox

    async def _take_steering(self) -> None:
        while self.turn.inbox:
            try:
                self.turn.emit(events.Steered(await self.turn.hear()))
            except RefusedMessageError as error:
                self.turn.emit(events.Notice(str(error)))

    def _show(self, delta: Delta) -> None:
        match delta:
            case Accepted():
                for observer in self.turn.observers:
                    observer.model_thinking()
            case TextDelta():
                self.turn.emit(events.Text(delta.text))
            case ReasoningDelta():
                self.turn.emit(events.Reasoning(delta.text))
            case CallDelta():
                self.dispatcher.progress.feed(delta, self.dialogue.tools)
            case Retrying():
                self.dispatcher.progress.fail_all()
                self.turn.emit(events.Retrying(delta.reason, delta.attempt, delta.delay))
