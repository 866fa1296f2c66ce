"""The foot of the terminal, which is drawn again and again, and the scrollback above it, which is written once."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.cursor_shapes import ModalCursorShapeConfig
from prompt_toolkit.enums import EditingMode
from prompt_toolkit.filters import Condition, has_completions, is_searching
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import AnyContainer, ConditionalContainer, Dimension, HSplit, Layout, VerticalAlign, Window
from prompt_toolkit.layout.controls import BufferControl, FormattedTextControl
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor
from prompt_toolkit.renderer import CPR_Support
from prompt_toolkit.styles import Style
from prompt_toolkit.utils import get_cwidth
from prompt_toolkit.widgets import SearchToolbar
from rich.text import Text

from lsp_agent.terminal.chat.lines import Lines, paint

_FRAME_SECONDS = 0.03
_BOX_ROWS = 10
_MENU_ROWS = 8
# Terminals that know these show a frame whole, without flicker.
_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"
_STYLE = Style.from_dict(
    {
        "faint": "dim",
        "mark": "bold ansicyan",
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "noreverse bg:default bold fg:ansicyan",
        "completion-menu.meta.completion": "bg:default fg:default dim",
        "completion-menu.meta.completion.current": "bg:default fg:ansicyan nobold",
        "scrollbar.background": "bg:default",
        "scrollbar.button": "bg:default",
    }
)


class Frame(NamedTuple):
    settled: Lines
    """For the scrollback."""
    above: Lines
    placeholder: str
    below: Text


class ChatWindow:
    def __init__(self, frame: Callable[[int, int], Frame], box: Buffer, keys: KeyBindings, *, vi_mode: bool) -> None:
        """`frame` is given the width, and the rows that are free above the message box."""
        self._next_frame, self._box = frame, box
        self._frame = Frame([], [], "", Text())
        self.application: Application[None] = Application(
            Layout(self._layout(), focused_element=box),
            _STYLE,
            key_bindings=keys,
            editing_mode=EditingMode.VI if vi_mode else EditingMode.EMACS,
            cursor=ModalCursorShapeConfig() if vi_mode else None,
            erase_when_done=True,
            min_redraw_interval=_FRAME_SECONDS,
            before_render=lambda _: self._prepare(),
            after_render=lambda _: self._write(_END_FRAME),
        )
        # We take no more rows than we need, so there is no call to ask the terminal how many are left.
        self.application.renderer.cpr_support = CPR_Support.NOT_SUPPORTED
        self.application.ttimeoutlen, self.application.timeoutlen = 0.05, 1 if vi_mode else 0.05

    @property
    def width(self) -> int:
        """The last column is left free, as terminals differ on when it wraps."""
        return self.application.output.get_size().columns - 1

    def print(self, lines: Lines) -> None:
        if lines:
            self._write(f"{paint(lines)}\n")

    def _prepare(self) -> None:
        application, output = self.application, self.application.output
        self._frame = self._next_frame(self.width, self._free_rows())
        output.write_raw(_BEGIN_FRAME)
        if self._frame.settled:
            application.renderer.erase()
            if not application.is_done:
                output.enable_bracketed_paste()  # Erasing turns that off, and a paste would then send its first line.
            self.print(self._frame.settled)

    def _free_rows(self) -> int:
        """The top row is never ours: erasing from there, tmux and others copy the screen to the scrollback."""
        lines = self._box.document.lines[:_BOX_ROWS]
        box = sum(get_cwidth(line) // max(self.width - 1, 1) + 1 for line in lines)
        below = (_MENU_ROWS if self._box.complete_state else 1) + is_searching()
        rules = 2
        return max(self.application.output.get_size().rows - 1 - min(box, self._box_rows()) - rules - below, 1)

    def _box_rows(self) -> int:
        return min(_BOX_ROWS, max(self.application.output.get_size().rows // 3, 1))

    def _write(self, text: str) -> None:
        self.application.output.write_raw(text)
        self.application.output.flush()

    def _layout(self) -> HSplit:
        search = SearchToolbar()
        hint = AfterInput(lambda: self._frame.placeholder, "class:faint")
        box = Window(
            BufferControl(
                self._box,
                [ConditionalProcessor(hint, Condition(lambda: not self._box.text) & ~is_searching)],
                search_buffer_control=search.control,
                preview_search=True,
            ),
            height=lambda: Dimension(min=1, max=self._box_rows()),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda line, wraps: [("class:mark", "  " if line or wraps else "› ")],
        )
        rule = FormattedTextControl(lambda: [("class:faint", "─" * self.width)])
        rows: list[AnyContainer] = [
            Window(FormattedTextControl(lambda: ANSI(paint(self._frame.above))), dont_extend_height=True),
            Window(rule, height=1),
            box,
            Window(rule, height=1),
            search,
            CompletionsMenu(max_height=_MENU_ROWS),
            ConditionalContainer(
                Window(FormattedTextControl(lambda: ANSI(paint([self._frame.below]))), height=1), ~has_completions
            ),
        ]
        return HSplit(rows, align=VerticalAlign.TOP)


@contextlib.contextmanager
def logging_to(show: Callable[[str], None]) -> Iterator[None]:
    """On stderr, a record would be written across the message box."""
    loop, root = asyncio.get_running_loop(), logging.getLogger()

    class Shown(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            loop.call_soon_threadsafe(show, self.format(record))

    handlers, root.handlers = root.handlers, [Shown()]
    try:
        yield
    finally:
        root.handlers = handlers
