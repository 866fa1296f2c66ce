"""A conversation as Markdown, for editors that have no chat of their own. Pure.

The latest turn comes first, right under the message box. No editor can be made to scroll without being made to
jump, so an answer that grew at the bottom would grow out of sight. For the same reason a turn is kept short: its
diffs are left to the review, and a long run of calls is folded.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from lsp_agent.agent import events
from lsp_agent.agent.events import Event
from lsp_agent.guard.questions import Question
from lsp_agent.lsp.asking import asked
from lsp_agent.protocol.events import sub_agents_mark
from lsp_agent.text.markdown import closed, code, fenced, quoted
from lsp_agent.text.phrases import one_line

_TURNS_KEPT = 30
_CALLS_SHOWN = 6
_RUNNING = "…"
_BOXES = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


@dataclass
class _Call:
    title: str = ""
    sign: str = _RUNNING
    sizes: dict[str, str] = field(default_factory=dict)
    failure: str = ""

    def __str__(self) -> str:
        files = [size if name in self.title else f"{code(name)} {size}" for name, size in self.sizes.items()]
        title = code(self.title) if self.title else "writing"
        return " ".join(filter(None, ["-", self.sign, title, ", ".join(files), self.failure]))


@dataclass
class _Turn:
    said: str = ""
    parts: list[str | _Call] = field(default_factory=list)
    calls: dict[str, _Call] = field(default_factory=dict)
    todos: str = ""
    arriving: int | None = None
    """Which part the words that are streaming go to. The calls of sub-agents come in between."""

    def call(self, call_id: str) -> _Call:
        if call_id not in self.calls:
            self.parts.append(self.calls.setdefault(call_id, _Call()))
        return self.calls[call_id]

    def write(self, text: str) -> None:
        if self.arriving is None:
            self.arriving = len(self.parts)
            self.parts.append("")
        self.parts[self.arriving] = f"{self.parts[self.arriving]}{text}"

    def void(self) -> None:
        """Takes back the response that is arriving: its words, and the edits that it was writing."""
        if self.arriving is not None:
            del self.parts[self.arriving]
        self.parts = [part for part in self.parts if isinstance(part, str) or part.title]
        self.calls, self.arriving = {name: call for name, call in self.calls.items() if call.title}, None

    def blocks(self) -> Iterator[str]:
        yield from ["## You", closed(self.said)] if self.said else ()
        yield from ("## Agent", self.todos)
        for are_calls, run in groupby(self.parts, key=lambda part: isinstance(part, _Call)):
            if are_calls:
                yield _folded([part for part in run if isinstance(part, _Call)])
            else:
                yield from (closed(str(part).strip("\n")) for part in run)


class ChatPage:
    def __init__(self, name: Callable[[Path], str]) -> None:
        self._name = name
        self._turns: dict[str, _Turn] = {}

    def clear(self) -> None:
        self._turns.clear()

    def said(self, turn_id: str, text: str) -> None:
        self._turn(turn_id).said = self._turn(turn_id).said or text

    def take(self, turn_id: str, event: Event) -> None:
        turn = self._turn(turn_id)
        match event:
            case events.TurnStarted():
                turn.said = event.text
            case events.Steered():
                turn.arriving = None
                turn.parts.append(f"**You:** {event.text}")
            case events.Text():
                turn.write(event.text)
            case events.Retrying():
                turn.void()
                turn.parts.append(quoted(event.text))
            case events.Responded():
                turn.arriving = None
            case events.PatchProgress():
                call = turn.call(event.call_id)
                call.sizes[self._name(event.path)] = f"+{event.added} -{event.removed}"
                call.sign = "✗" if event.state == "failed" else call.sign
            case events.ToolStarted():
                turn.call(event.call_id).title = event.title
                turn.arriving = turn.arriving if sub_agents_mark(event.title) else None
            case events.ToolEnded():
                call = turn.call(event.call_id)
                call.sign, call.failure = ("✗", event.gist) if event.failed else ("✓", "")
            case events.Checked() if event.status != "clean":
                summary, _, errors = event.text.partition("\n")
                turn.parts.append(summary + (errors and f"\n\n{fenced(errors)}"))
            case events.TodosChanged():
                turn.todos = "\n".join(f"- {_BOXES[todo.status]} {one_line(todo.content)}" for todo in event.todos)
            case events.Notice():
                turn.parts.append(quoted(event.text))
            case events.TurnEnded():
                ending = "Cancelled." if event.status == "cancelled" else event.error
                if ending:
                    turn.parts.append(quoted(ending))
                elif not event.steps and event.text not in turn.parts:  # A command's answer was not streamed.
                    turn.parts.append(event.text)

    def markdown(self, question: Question | None) -> str:
        sections = [
            *([_waiting(question)] if question else []),
            *(turn.blocks() for turn in reversed(self._turns.values())),
        ]
        return "\n\n---\n\n".join("\n\n".join(filter(str.strip, blocks)) for blocks in sections)

    def _turn(self, turn_id: str) -> _Turn:
        if turn_id not in self._turns and len(self._turns) >= _TURNS_KEPT:
            del self._turns[next(iter(self._turns))]
        return self._turns.setdefault(turn_id, _Turn())


def _folded(calls: list[_Call]) -> str:
    """The last few, and any that still runs, as a sub-agent does while its own calls go by."""
    shown = [*(call for call in calls[:-_CALLS_SHOWN] if call.sign == _RUNNING), *calls[-_CALLS_SHOWN:]]
    hidden = len(calls) - len(shown)
    return "\n".join(map(str, [f"- {hidden} earlier calls", *shown] if hidden > 1 else calls))


def _waiting(question: Question) -> Iterator[str]:
    yield from ("## Waiting for you", closed(asked(question)))
    if question.language == "markdown":
        yield closed(question.detail)
    elif question.detail:
        yield fenced(question.detail, question.language)
    yield "\n".join(f"{number}. {one_line(option.label)}" for number, option in enumerate(question.options, 1))
    yield "Choose with a code action, or send a number or your own words." if question.options else "Send your answer."
