"""A conversation's events as lines: those that are settled and go to the scrollback, and those that still change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace
from rich.text import Text

from lsp_agent.agent import events
from lsp_agent.agent.events import Emitted
from lsp_agent.guard.questions import Origin, Question
from lsp_agent.protocol.events import sub_agents_mark
from lsp_agent.terminal.chat import blocks
from lsp_agent.terminal.chat.lines import Lines, clipped, hanging, plain, wrapped
from lsp_agent.terminal.chat.stream import MarkdownStream
from lsp_agent.text.phrases import count

_TURNS_REPLAYED = 30


@dataclass
class _Call:
    title: str = ""
    sizes: dict[Path, tuple[int, int]] = field(default_factory=dict)
    shown: str | None = None
    """The detail of its question, if it asked one here."""

    @property
    def size(self) -> Text:
        added, removed = (sum(size[side] for size in self.sizes.values()) for side in (0, 1))
        return Text.assemble((f" +{added}", "green"), (f" -{removed}", "red")) if self.sizes else Text()


class Transcript:
    def __init__(self, root: Path, width: Callable[[], int], *, verbose: bool = False) -> None:
        self.root, self._width, self._verbose = root, width, verbose
        self._settled: Lines = []
        self._last_kind = ""
        self._stream: MarkdownStream | None = None
        self._thinking = self._step_shown = False
        self._calls: dict[str, _Call] = {}
        self._echoed: str | None = None
        self._turns_shown: set[str] = set()
        """Of this session."""
        self.turn: str | None = None
        """The turn that is running."""
        self.activity = ""
        self.cancelling = False

    def take_settled(self) -> Lines:
        """Each line is given once."""
        if self._stream:
            self._add_streamed(self._stream.settled(self._width() - 2))
        settled, self._settled = self._settled, []
        return settled

    def unsettled(self) -> Lines:
        width = self._width()
        lines = self._as_streamed(self._stream.unsettled(width - 2)) if self._stream else []
        if lines and self._last_kind != "stream":
            lines.insert(0, Text())
        running = [
            clipped(plain("○ ", "dim").append(blocks.call_title(self._title(call))).append(call.size), width)
            for call in self._calls.values()
        ]
        return [*lines, *([Text()] if running and (lines or self._last_kind != "call") else []), *running]

    def add(self, lines: Lines, kind: str = "") -> None:
        """A blank line parts blocks, other than those of one kind."""
        if lines:
            self._settled += lines if kind and kind == self._last_kind else [Text(), *lines]
            self._last_kind = kind

    def echo(self, command: str) -> None:
        self._echoed = command
        self.add(blocks.message(command, self._width()))

    def ask(self, question: Question, origin: Origin) -> None:
        if call := self._calls.get(origin.call_id):
            call.shown = question.detail
            if mark := sub_agents_mark(call.title):
                question = replace(question, reason=f"sub-agent {mark}asks: {question.reason}".removesuffix(": "))
        self._last_kind = ""
        self.add(blocks.question(question, list(map(self._name, question.paths)), self._width()), "question")

    def reminder(self, question: Question) -> Lines:
        """Its title again, if something else has been shown since."""
        return [] if self._last_kind == "question" else [Text(), *blocks.question_title(question, self._width())]

    def answered(self, question: Question, how: str) -> None:
        self._settled += [*self.reminder(question), *blocks.outcome(wrapped(plain(how), self._width() - 4))]
        self._last_kind = ""

    def close(self) -> None:
        """Nothing more will be heard of the running turn."""
        self._end_stream()
        self._calls.clear()
        self.turn, self.cancelling = None, False

    def replay(self, past: Sequence[Emitted]) -> None:
        self.close()
        shown, self._turns_shown = self._turns_shown, {emitted.turn_id for emitted in past}
        if self._turns_shown == shown:
            return  # As after /fork, it stands right above.
        turns = [list(turn) for _, turn in groupby(past, key=lambda emitted: emitted.turn_id)]
        if earlier := turns[:-_TURNS_REPLAYED]:
            self.add(blocks.notice(f"{count(len(earlier), 'earlier turn')}: /export has them.", self._width()))
        for turn in turns[-_TURNS_REPLAYED:]:
            for emitted in turn:
                if isinstance(emitted.event, events.ToolStarted):
                    self._end_stream()  # Storage does not mark the end of a response.
                self.take(emitted)

    def take(self, emitted: Emitted) -> None:
        width = self._width()
        match event := emitted.event:
            case events.Text() | events.Reasoning():
                self._write(event.text, thinking=isinstance(event, events.Reasoning))
            case events.PatchProgress():
                self.activity = "Writing"
                if event.state == "streaming":
                    self._calls.setdefault(event.call_id, _Call())
                if call := self._calls.get(event.call_id):
                    call.sizes[event.path] = event.added, event.removed
                    if event.state == "failed":
                        call.sizes.clear()
            case events.Retrying():
                void = " What it wrote above is void." * self._step_shown
                self._stream, self._step_shown, self.activity = None, False, "Retrying"
                self._calls = {name: call for name, call in self._calls.items() if call.title}
                self.add(blocks.notice(event.text + void, width))
            case events.TurnEnded() if emitted.turn_id != self.turn:
                self._echoed = None
                self.add(blocks.failure(event.error, width) if event.error else blocks.reply(event.text, width))
            case events.Notice():
                if emitted.turn_id == self.turn:
                    self._end_stream()
                self.add(blocks.notice(event.text, width), "notice")
            case _:
                self._take_step(emitted.turn_id, event, width)

    def _take_step(self, turn_id: str, event: events.Event, width: int) -> None:
        """The calls of sub-agents come at any time, so a call does not end the text that is arriving."""
        match event:
            case events.Responded():
                self._end_stream()
                self._step_shown = False
            case events.TurnStarted() | events.Steered():
                self._end_stream()
                self.turn, self.activity, self._step_shown = turn_id, "Thinking", False
                self._turns_shown.add(turn_id)
                self.add(blocks.message(event.text, width) if event.text != self._echoed else [])
                self._echoed = None
            case events.ToolStarted():
                self._calls.setdefault(event.call_id, _Call()).title = event.title
                self.activity = "Working"
            case events.ToolEnded():
                self._end_call(self._calls.pop(event.call_id, _Call(event.tool)), event, width)
            case events.Checked():
                self.add(blocks.check(event, width), "call")
            case events.TodosChanged():
                self.add(blocks.todos(event.todos, width))
            case events.HookStarted():
                self.activity = f"Hook: {event.text}"
            case events.Compacting():
                self.activity = "Compacting"
            case events.TurnEnded():
                self.close()
                self.add(blocks.ending(event, width))

    def _end_call(self, call: _Call, ended: events.ToolEnded, width: int) -> None:
        has_shown_itself = ended.tool == "todo" or (ended.tool == "question" and call.shown is not None)
        if ended.failed or not has_shown_itself:
            verbose, seen = self._verbose or ended.tool == "question", call.shown == ended.diff
            lines = blocks.call(call.title, call.size, ended, width, verbose=verbose, diff_seen=seen)
            self.add(lines, "call")
        if not self._calls:
            self.activity = "Thinking"

    def _write(self, text: str, *, thinking: bool) -> None:
        self.activity = "Thinking" if thinking else "Answering"
        if text and (self._stream is None or thinking != self._thinking):
            self._end_stream()
            self._stream, self._thinking = MarkdownStream(), thinking
        if self._stream:
            self._stream.add(text)

    def _end_stream(self) -> None:
        if self._stream:
            self._add_streamed(self._stream.finish(self._width() - 2))
            self._stream, self._last_kind = None, ""

    def _add_streamed(self, lines: Lines) -> None:
        self.add(self._as_streamed(lines), "stream")
        self._step_shown |= bool(lines)

    def _as_streamed(self, lines: Lines) -> Lines:
        lines = hanging("  ", lines)
        for line in lines if self._thinking else ():
            line.stylize("dim italic")
        return lines

    def _title(self, call: _Call) -> str:
        return call.title or f"edit {', '.join(map(self._name, call.sizes))}"

    def _name(self, path: Path) -> str:
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()
