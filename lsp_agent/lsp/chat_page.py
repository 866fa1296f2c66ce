"""A conversation as Markdown, for editors that have no chat of their own. Pure.

The latest turn comes first, right under the message box. No editor can be made to scroll without being made to
jump, so an answer that grew at the bottom would grow out of sight.
"""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.agent import events
from lsp_agent.agent.events import Event
from lsp_agent.guard.questions import Question
from lsp_agent.lsp.asking import asked

_TURNS_KEPT = 30
_DIFF_LINES = 30
_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})(.*)", re.MULTILINE)
_BOXES = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


@dataclass
class _Turn:
    said: str = ""
    parts: dict[Hashable, str] = field(default_factory=dict)
    """In the order shown. A call's line is replaced as it goes on."""
    titles: dict[str, str] = field(default_factory=dict)
    step: int = 0

    def markdown(self) -> str:
        pieces, listing = [f"## You\n\n{_closed(self.said)}\n\n" if self.said else "", "## Agent"], False
        for key, part in self.parts.items():
            is_item = not isinstance(key, int) and part.startswith("- ")
            pieces += ["\n" if is_item and listing else "\n\n", _closed(part.strip("\n"))] if part.strip() else []
            listing = is_item and "\n" not in part
        return "".join(pieces)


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
        parts, fresh = turn.parts, object()
        match event:
            case events.TurnStarted():
                turn.said = event.text
            case events.Steered():
                parts[fresh] = f"**You:** {event.text.partition(chr(10) * 2 + '<context>')[0]}"
            case events.Text():
                parts[turn.step] = parts.get(turn.step, "") + event.text
            case events.Retrying():
                parts.pop(turn.step, None)
                parts["retry", turn.step] = f"- Retrying ({event.attempt}): {event.reason}"
            case events.PatchProgress() if event.call_id not in turn.titles:
                sizes = f"+{event.added} -{event.removed}"
                state = "✗" if event.state == "failed" else "…"
                parts[event.call_id] = f"- {state} writing {_code(self._name(event.path))} {sizes}"
            case events.ToolStarted():
                turn.step += 1
                turn.titles[event.call_id] = _code(event.title)
                parts[event.call_id] = f"- … {turn.titles[event.call_id]}"
            case events.Responded():
                turn.step += 1
            case events.ToolEnded():
                parts[event.call_id] = _outcome(turn.titles.get(event.call_id, event.tool), event)
            case events.Checked():
                parts[fresh] = _item("✓" if event.status == "clean" else "!", event.text)
            case events.TodosChanged():
                parts["todos",] = "\n".join(f"- {_BOXES[todo.status]} {todo.content}" for todo in event.todos)
            case events.Notice():
                parts[fresh] = _quoted(event.text)
            case events.TurnEnded():
                ending = "Cancelled." if event.status == "cancelled" else event.error
                parts[fresh] = _quoted(ending) if ending else "" if event.steps else event.text

    def markdown(self, question: Question | None) -> str:
        blocks = [_waiting(question)] if question else []
        return "\n\n---\n\n".join([*blocks, *(turn.markdown() for turn in reversed(self._turns.values()))])

    def _turn(self, turn_id: str) -> _Turn:
        if turn_id not in self._turns and len(self._turns) >= _TURNS_KEPT:
            del self._turns[next(iter(self._turns))]
        return self._turns.setdefault(turn_id, _Turn())


def _waiting(question: Question) -> str:
    language = "" if question.kind != "permission" else "diff" if question.paths else "bash"
    detail = (
        _closed(question.detail) if question.kind == "plan" else question.detail and _fenced(question.detail, language)
    )
    choices = "\n".join(f"{number}. {option.label}" for number, option in enumerate(question.options, 1))
    how = "Choose with a code action, or send a number, or your own words." if choices else "Send your answer."
    return "\n\n".join(filter(None, ["## Waiting for you", asked(question), detail, choices, how]))


def _outcome(title: str, event: events.ToolEnded) -> str:
    if event.failed:
        last = event.output.strip().rpartition("\n")[2] if event.tool == "bash" else event.output.partition("\n")[0]
        return f"- ✗ {title}: {last[:200]}"
    lines = event.diff.split("\n")
    more = [f"...and {len(lines) - _DIFF_LINES} more lines"] if lines[_DIFF_LINES:] else []
    diff = "\n".join([*lines[:_DIFF_LINES], *more])
    return f"- ✓ {title}" + (diff and f"\n\n{_fenced(diff, 'diff')}")


def _item(sign: str, text: str) -> str:
    first, _, rest = text.partition("\n")
    return f"- {sign} {first}" + (rest and f"\n\n{_fenced(rest, '')}")


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.split("\n"))


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, *(len(run) + 1 for run in ("", *re.findall("`+", text))))


def _code(text: str) -> str:
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def _fenced(text: str, language: str) -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _closed(text: str) -> str:
    """A code block that is still being written must not swallow the rest of the page."""
    opened = ""
    for fence, rest in _FENCE.findall(text):
        opened = fence if not opened else "" if fence.startswith(opened) and not rest.strip() else opened
    return f"{text}\n{opened}" if opened else text
