"""Write to the terminal. Text from models and files stays text: it cannot move the cursor or set a title."""

import os
import re
import sys
from typing import TextIO

from lsp_agent.text.tables import Row, table

# Controls, and what would reorder or hide the text around it: bidirectional overrides, zero widths and tags.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\U000e0000-\U000e007f]"
)
_DIFF_STYLES = {"--- ": 1, "+++ ": 1, "@@": 36, "-": 31, "+": 32}


def say(text: str) -> None:
    _write(sys.stdout, f"{text}\n")


def warn(text: str, end: str = "\n") -> None:
    _write(sys.stderr, text + end)


def section(title: str, rows: list[Row]) -> None:
    say(f"{table(title, rows)}\n")


def say_diff(diff: str) -> None:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for line in diff.split("\n") if diff else ():
        style = next((code for start, code in _DIFF_STYLES.items() if coloured and line.startswith(start)), None)
        _write(sys.stdout, f"{line}\n", style)


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def _write(stream: TextIO, text: str, style: int | None = None) -> None:
    if stream.isatty():
        text = f"\x1b[{style}m{printable(text)}\x1b[0m" if style else printable(text)
    try:
        stream.write(text)
        stream.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does. That is no reason to leave a change half made.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
