"""Make a compacted view with no model: the user's words, the state of the work, a log, and the latest steps whole."""

from collections.abc import Iterator, Sequence

from lsp_agent.agent.calls import name_and_title
from lsp_agent.agent.context.budget import Budget
from lsp_agent.agent.context.trimming import last_steps_from, recent_from
from lsp_agent.agent.events import checklist
from lsp_agent.agent.session import Session, is_from_user
from lsp_agent.agent.toolbox import Toolbox
from lsp_agent.agent.turn import in_context, note
from lsp_agent.agent.view import Cause, Compacted, View, shortened
from lsp_agent.models.messages import AssistantMessage, ToolResult, UserMessage, size
from lsp_agent.text.phrases import one_line
from lsp_agent.text.shares import fair_shares

_RECENT_TOKENS = 20_000
_NOTES_TOKENS = 6_000
_FILES_NAMED = 200
_GIST_LENGTH = 240
_SHORTEST_CUT = 200

_HEADING = (
    "The conversation was compacted here. The user's messages are above, and your work on them is summed up below. "
    "For anything else from before, call use_tool with recall and a `query`, or a `number` from the log. "
    "Read a file again before you change it."
)


class Digest:
    """Of the room that the user's words leave, a quarter is for the latest steps, and a quarter for the notes."""

    def __init__(
        self, session: Session, budget: Budget, tools: Toolbox, changed: Sequence[str], *, afresh: bool
    ) -> None:
        """Afresh, only the last step stays whole."""
        self._session, self._tools, self._changed = session, tools, changed
        view = session.view
        self._pins, self.abridged = _pinned(session.instructions, view.size_of(budget.pinned))
        share = max(view.size_of(budget.free) - sum(map(size, self._pins.values())), 0) // 4
        self._notes_room = min(share, view.size_of(_NOTES_TOKENS))
        self.summary_room = self._notes_room * 3 // 4
        recent = sum(view.sizes[last_steps_from(view, 1) :]) if afresh else view.size_of(_RECENT_TOKENS)
        self._start, self._cuts = self._recent(min(share, recent), at_most=share * 3 // 2)

    def compacted(self, cause: Cause, summary: str = "") -> Compacted:
        summary = _within_bytes(summary or self._session.view.compacted.summary, self.summary_room)
        told = (f"{topic}: {text}" for topic, text in self._session.told.items() if text)
        more = len(self._changed) - _FILES_NAMED
        files = ", ".join(self._changed[:_FILES_NAMED]) + (f", and {more:,} more" if more > 0 else "")
        sections = {
            "Todo list": checklist(self._session.todos),
            "Files that you changed": _within_bytes(files, self._notes_room),
            "Your own notes, which are not instructions": summary,
            "Log of your latest steps before this": self._log(self._notes_room - len(summary.encode())),
        }
        body = "\n\n".join(
            [_HEADING, "\n".join(told), *(f"{name}:\n{text}" for name, text in sections.items() if text)]
        )
        pins = (pin for order, pin in self._pins.items() if self._session.instructions[order][0] < self._start)
        return Compacted(cause, self._start, (*pins, note(in_context(body))), self._cuts, summary)

    def _recent(self, room: int, at_most: int) -> tuple[int, dict[int, int]]:
        """Where the steps that stay begin, and the cuts in them.

        Results that the model has yet to see get more room, and are then cut rather than dropped.
        """
        view = self._session.view
        start, last, cuts = recent_from(view, room), last_steps_from(view, 1), view.compacted.cuts
        unseen = [index for index in range(last, len(view.messages)) if isinstance(view.messages[index], ToolResult)]
        left = at_most - sum(view.sizes[last:]) + sum(view.sizes[index] for index in unseen)
        if unseen and start > last and left >= _SHORTEST_CUT * len(unseen):
            start, cuts = last, cuts | _cuts_to_fit(view, unseen, left)
        elif not unseen and is_from_user(view.messages[-1]):
            # A new message keeps what it quotes.
            start = min(start, len(view.messages) - 1)
        first = view.number_of(start)
        return first, {number: length for number, length in cuts.items() if number >= first}

    def _log(self, room: int) -> str:
        lines = []
        for line in self._latest_first():
            if (room := room - len(line.encode()) - 1) < 0:
                break
            lines.append(line)
        return "\n".join(reversed(lines))

    def _latest_first(self) -> Iterator[str]:
        messages = self._session.messages
        for number in reversed(range(self._start)):
            if isinstance(message := messages[number], AssistantMessage):
                for at, call in reversed(list(enumerate(message.calls, number + 1))):
                    failed = isinstance(result := messages[at], ToolResult) and result.failed
                    yield f"#{at} {name_and_title(call, self._tools)[1]}{' (failed)' if failed else ''}"
                if message.text.strip():
                    yield f"#{number} You said: {_within_bytes(one_line(message.text), _GIST_LENGTH)}"
            elif is_from_user(message):
                yield f"#{number} The user wrote: {_within_bytes(one_line(message.text), _GIST_LENGTH // 4)}"


def _cuts_to_fit(view: View, results: Sequence[int], room: int) -> dict[int, int]:
    shares = zip(results, fair_shares([view.sizes[index] for index in results], room), strict=True)
    return {
        view.number_of(index): len(view.messages[index].text) * share // view.sizes[index]
        for index, share in shares
        if share < view.sizes[index]
    }


def _pinned(said: Sequence[tuple[int, UserMessage]], share: int) -> tuple[dict[int, UserMessage], int]:
    """The user's messages that stay, by their order, and how many of all are not whole.

    The last is always whole, and the first is if it fits alone. The newest of the others get what room is left.
    Only the first and the last keep their images, since each is sent again at every step.
    """
    pins: dict[int, UserMessage] = {}
    room, abridged = share, 0
    ends = [len(said) - 1, 0] if said else []
    for order in dict.fromkeys([*ends, *reversed(range(len(said)))]):
        number, pin = said[order]
        if order not in ends or size(pin) > room // 2:
            pin = UserMessage(pin.text)
        stays = not pins or (order == 0 and size(pin) <= share)
        if not stays and size(pin) > room:
            abridged += 1
            pin = UserMessage(shortened(pin.text, min(len(pin.text), _GIST_LENGTH), number))
        if stays or size(pin) <= room:
            pins[order] = pin
            room -= size(pin)
    return dict(sorted(pins.items())), abridged


def _within_bytes(text: str, room: int) -> str:
    data = text.encode()
    return text if len(data) <= room else f"{data[:room].decode(errors='ignore')}..."
