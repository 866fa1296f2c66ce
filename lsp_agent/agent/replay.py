"""A stored session, told again as the events that it came from."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from lsp_agent.agent import events
from lsp_agent.agent.calls import name_and_title
from lsp_agent.agent.events import Emitted, Event
from lsp_agent.agent.session import Aside, Entry, Session, Todos
from lsp_agent.agent.toolbox import Toolbox
from lsp_agent.agent.turn import CANCELLED
from lsp_agent.agent.view import Compacted
from lsp_agent.models.messages import AssistantMessage, ToolResult, Usage, UserMessage


def replay(
    session: Session, tools: Toolbox, running: str | None, changed: Callable[[str], list[str]]
) -> Iterator[Emitted]:
    """Diffs, checks and notices are not stored as such, so they are not told again."""
    for turn_id, run in groupby(session.history, key=lambda pair: pair[0]):
        entries = [entry for _, entry in run]
        if turn_id in session.turns:
            told = list(_events(entries, tools))
            if turn_id != running:
                told.append(replace(_ending(entries), changed_files=changed(turn_id)))
            yield from (Emitted(session.id, turn_id, event) for event in told)


def _events(entries: Sequence[Entry], tools: Toolbox) -> Iterator[Event]:
    started, names = False, dict[str, str]()
    for entry in entries:
        match entry:
            case UserMessage(note=False):
                yield (events.Steered if started else events.TurnStarted)(entry.own_words)
                started = True
            case Aside(reply=str() as reply):
                if not started:
                    yield events.TurnStarted(entry.title)
                if reply:
                    yield events.Text(reply)
                started = True
            case AssistantMessage():
                if entry.reasoning:
                    yield events.Reasoning(entry.reasoning)
                if entry.text:
                    yield events.Text(entry.text)
                for call in (events.ToolStarted(call.id, *name_and_title(call, tools)) for call in entry.calls):
                    names[call.call_id] = call.tool
                    yield call
            case ToolResult() if entry.call_id in names:
                output = entry.text.removeprefix("Error: ") if entry.failed else entry.text
                yield events.ToolEnded(entry.call_id, names[entry.call_id], entry.failed, output)
            case Compacted() if entry.cause != "trimmed":
                yield events.Notice("The conversation was compacted here.")
            case Todos():
                yield events.TodosChanged(entry.todos)


def _ending(entries: Sequence[Entry]) -> events.TurnEnded:
    responses = [entry for entry in entries if isinstance(entry, AssistantMessage)]
    asides = [entry for entry in entries if isinstance(entry, Aside)]
    if not responses and asides and (told := asides[-1].title if asides[-1].reply is None else asides[-1].reply):
        return events.TurnEnded("completed", told)
    text, usage = responses[-1].text if responses else "", sum((each.usage for each in responses), Usage())
    if CANCELLED in entries:
        return events.TurnEnded("cancelled", text, None, len(responses), usage)
    if responses and not responses[-1].calls:
        return events.TurnEnded("completed", text, None, len(responses), usage)
    return events.TurnEnded("failed", text, "The turn ended without an answer.", len(responses), usage)
