"""What the keys do, beyond prompt-toolkit's own Emacs and Vi keys."""

from typing import Protocol

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, emacs_mode, has_completions, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.key_binding.vi_state import InputMode

from lsp_agent.terminal.chat.asking import Asking

# prompt-toolkit reports it as Enter.
_SHIFT_ENTER = "\x1b[27;2;13~"


class Controls(Protocol):
    @property
    def open_question(self) -> Asking | None: ...

    def submit(self) -> None: ...

    def interrupt(self) -> None: ...

    def escape(self) -> None: ...

    def leave(self) -> None: ...


def chat_keys(chat: Controls, box: Buffer) -> KeyBindings:
    keys, writing = KeyBindings(), ~is_searching
    empty = Condition(lambda: not box.text)
    choosing = empty & Condition(lambda: chat.open_question is not None)

    @keys.add("enter", filter=writing)
    def enter(event: KeyPressEvent) -> None:
        if box.complete_state and box.complete_state.current_completion and box.document.current_line[:1] != "/":
            box.insert_text(" ")
        elif event.data == _SHIFT_ENTER:
            box.insert_text("\n")
        elif box.document.is_cursor_at_the_end and box.text.endswith("\\"):
            box.delete_before_cursor()
            box.insert_text("\n")
        else:
            event.app.vi_state.input_mode = InputMode.INSERT
            chat.submit()

    @keys.add("escape", "enter", filter=writing & emacs_mode)
    @keys.add("c-j", filter=writing)
    def new_line(event: KeyPressEvent) -> None:
        box.insert_text("\n")

    @keys.add("tab", filter=writing)
    def complete(event: KeyPressEvent) -> None:
        if box.complete_state:
            box.complete_next()
        else:
            box.start_completion(select_first=True)

    @keys.add("up", filter=choosing)
    @keys.add("down", filter=choosing)
    def select(event: KeyPressEvent) -> None:
        if chat.open_question:
            chat.open_question.move(-1 if event.key_sequence[0].key == "up" else 1)

    keys.add("escape", filter=writing & emacs_mode & has_completions)(lambda _: box.cancel_completion())
    keys.add("escape", filter=writing & emacs_mode & ~has_completions)(lambda _: chat.escape())
    keys.add("c-c", filter=writing)(lambda _: chat.interrupt())
    keys.add("c-d", filter=writing & empty)(lambda _: chat.leave())
    keys.add("c-z")(lambda event: event.app.suspend_to_background())
    return keys
