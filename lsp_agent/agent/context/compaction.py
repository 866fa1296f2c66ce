"""Decide, before each request, whether the view must be made smaller, and how.

Nothing is compacted unless that gains a fair share of the room, so a session cannot go round compacting.
"""

from collections.abc import Callable, Sequence

from lsp_agent.agent.context.budget import Budget, Limit
from lsp_agent.agent.context.digest import Digest
from lsp_agent.agent.context.summary import summarise
from lsp_agent.agent.context.trimming import last_steps_from, outweighs_the_cache, recent_from, trimming
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.events import Compacting, Notice
from lsp_agent.agent.session import Spent
from lsp_agent.agent.turn import Observer, RefusedMessageError, Trigger, Turn, in_context, note
from lsp_agent.agent.view import Cause, View
from lsp_agent.models.messages import Failure, describe_usage
from lsp_agent.models.windows import context_window
from lsp_agent.system.errors import ExplainedError
from lsp_agent.text.document import displayable
from lsp_agent.text.phrases import count

_LEAST_GAIN = 0.1
_MAX_OVERFLOWS = 3
# The provider has said that the view is too large, but not by how much.
_AFTER_OVERFLOW = 0.9
_STEPS_BETWEEN_WEIGHINGS = 10
_FITS_ANY_HOSTED_MODEL = 6_000
_CRAMPED_TOKENS = 16_000

_REASONS: dict[Cause, str] = {
    "overflow": ", as the provider found it too long",
    "asked": ", as the model asked",
}


class NotCompactedError(ExplainedError):
    pass


class Compactor(Observer):
    def __init__(self, turn: Turn, dialogue: Dialogue, changed: Callable[[], Sequence[str]]) -> None:
        self._turn, self._session, self._dialogue, self._changed = turn, turn.session, dialogue, changed
        self._learned: list[Limit] = []
        """From the provider's last refusal, if it has refused."""
        self._overflows = 0
        self._objected = False

    async def before_message(self, text: str) -> Sequence[str]:
        """A message is refused unless every later view can hold it."""
        view, size = self._session.view, len(text.encode())
        budget = await self._budget(size)
        task = sum(view.tokens_of(len(said.text.encode())) for _, said in self._session.instructions[:1])
        # Whatever the task leaves, there is room to tell the model to go on.
        if view.tokens_of(size) > (room := max(budget.pinned - task, budget.pinned // 10)):
            beside = " beside the first message" if task else ""
            raise RefusedMessageError(
                f"The message was not sent. With what it quotes it has about {view.tokens_of(size):,} tokens, and "
                f"there is room for {room:,}{beside}, as {budget.limit}. Shorten it, or name a file to read. "
                f"{budget.limit.remedy}"
            )
        cramped = budget.limit.tokens < _CRAMPED_TOKENS and not self._dialogue.settings.context_budget
        if cramped and not self._session.turns:
            warning = f"Reads will be short and compaction frequent, as {budget.limit}."
            self._turn.emit(Notice(f"{warning} {budget.limit.remedy}"))
        return ()

    async def before_request(self) -> None:
        turn, budget = self._turn, await self._budget()
        notes, turn.parting_notes = turn.parting_notes, None
        if notes is None:
            self._trim_if_worthwhile(budget)
        # A hook that objected is not asked again at every step.
        due = budget.limit.tokens if self._objected else budget.threshold
        if notes is not None or self._session.view.tokens > due:
            try:
                turn.emit(Notice(await self._compact(budget, "threshold" if notes is None else "asked", notes or "")))
            except NotCompactedError as error:
                if (tokens := self._session.view.tokens) > budget.limit.tokens:
                    full = f"The conversation has about {tokens:,} tokens, and {budget.limit}."
                    raise ExplainedError(f"{full} {error} {budget.limit.remedy}") from None
                if notes is not None:
                    turn.add(note(in_context(str(error))))

    async def recover(self, failure: Failure) -> bool:
        self._overflows = 1 if self._session.view.steps else self._overflows + 1
        if failure.kind != "overflow" or self._overflows > _MAX_OVERFLOWS:
            return False
        accepted = int(self._session.view.tokens * _AFTER_OVERFLOW)
        self._learned = [Limit(accepted, "what the provider accepts", "Choose a model with a larger window.")]
        try:
            self._turn.emit(Notice(await self._compact(await self._budget(), "overflow")))
        except ExplainedError:
            return False
        return True

    async def compact(self, focus: str) -> str:
        """At the user's word. Returns what to tell them."""
        return await self._compact(await self._budget(), "manual", focus=focus)

    async def _budget(self, arriving: int = 0) -> Budget:
        dialogue, view, window = self._dialogue, self._session.view, None
        # Looking a hosted model's window up takes time, which a session's first request can do without.
        opening = not view.steps and view.tokens + view.tokens_of(arriving) < _FITS_ANY_HOSTED_MODEL
        if not (opening and dialogue.endpoint.row.catalogue) or dialogue.endpoint.traits.context_window:
            window = await context_window(dialogue.http, dialogue.endpoint, dialogue.settings)
        budget = Budget.of(
            view, dialogue.settings, dialogue.endpoint, window, self._session.instructions_size + arriving
        )
        budget = budget._replace(limit=min([budget.limit, *self._learned]))
        budget.require_room()
        self._turn.room = budget.result_bytes
        return budget

    def _trim_if_worthwhile(self, budget: Budget) -> None:
        view = self._session.view
        full = view.tokens > budget.threshold
        if view.tokens - budget.prompt < budget.free // 4 or (view.steps % _STEPS_BETWEEN_WEIGHINGS and not full):
            return
        plan = trimming(self._session, min(recent_from(view, view.size_of(budget.free // 4)), last_steps_from(view, 1)))
        trimmed = view.after(plan, self._session.messages)
        if view.tokens - trimmed.tokens < budget.free * _LEAST_GAIN:
            return
        if full:  # Trimming takes the place of a summary only if it leaves as much room.
            worthwhile = trimmed.tokens - budget.prompt <= budget.free // 2
        else:
            worthwhile = not view.steps or outweighs_the_cache(self._dialogue.endpoint, view, trimmed)
        if worthwhile:
            self._turn.add(plan)
            self._turn.emit(Notice(f"Trimmed old tool results {describe_change(view, trimmed)}."))

    async def _compact(self, budget: Budget, cause: Cause, notes: str = "", focus: str = "") -> str:
        turn, view = self._turn, self._session.view
        trigger: Trigger = "manual" if cause == "manual" else "auto"
        if not view.messages:
            raise NotCompactedError("There is nothing to compact.")
        # Whoever asks wants a fresh start, however much room is left.
        on_request = cause in ("manual", "asked")
        digest = Digest(self._session, budget, self._dialogue.tools, self._changed(), afresh=on_request)
        gain = view.tokens - view.after(digest.compacted(cause, notes), self._session.messages).tokens
        if gain <= (0 if on_request else budget.free * _LEAST_GAIN):
            raise NotCompactedError("Compacting would not make the conversation shorter.")
        if objections := [said for each in turn.observers for said in await each.before_compaction(trigger, focus)]:
            self._objected = True
            raise NotCompactedError(f"A hook stopped the compaction: {' '.join(objections)}")

        remarks = []
        if not notes:
            notes, remark = await self._summary(budget, digest, focus)
            remarks.append(remark)
        if digest.abridged:
            remarks.append(f"There was no room to keep {count(digest.abridged, 'message')} of yours whole.")
        turn.add(compacted := digest.compacted(cause, notes))
        report = f"Compacted the conversation {describe_change(view, self._session.view)}{_REASONS.get(cause, '')}."
        for observer in turn.observers:
            turn.add(*map(note, await observer.after_compaction(trigger, compacted.opening[-1].text)))
        return " ".join([report, *remarks])

    async def _summary(self, budget: Budget, digest: Digest, focus: str) -> tuple[str, str]:
        """The model's notes, if it wrote any, and a remark for the user."""
        self._turn.emit(Compacting())
        response = await summarise(self._dialogue, self._session.view, budget, digest.summary_room, focus)
        self._turn.add(Spent(response.usage))
        if isinstance(response, Failure):
            fault = response.message
        elif response.message.calls or not (notes := response.message.text.strip()):
            fault = "The model did not write one."
        else:
            return displayable(notes), f"The summary took {describe_usage(response.usage)}."
        return "", f"A log of the steps stands in for a summary. {fault}"


def describe_change(before: View, after: View) -> str:
    return f"from about {before.tokens:,} tokens to {after.tokens:,}"
