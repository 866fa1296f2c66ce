"""Styled lines that fit a width. All that the chat shows is made of these, and only `paint` writes escape sequences.

Colours are the terminal's own sixteen, which suit a light theme as well as a dark one.
"""

import os
from collections.abc import Iterable
from itertools import accumulate

from rich.cells import chop_cells
from rich.color import ColorSystem
from rich.console import Console
from rich.text import Text

from lsp_agent.terminal.output import printable

Lines = list[Text]

ACCENT = "cyan"
_NARROWEST = 4
_TAB = 4
_CONSOLE = Console(color_system=None, force_terminal=False, width=80)


def plain(text: str, style: str = "") -> Text:
    """Never read as markup. A control character leaves a mark, where rich would drop some unseen."""
    return Text().append(printable(text).expandtabs(_TAB), style)


def wrapped(text: Text, width: int) -> Lines:
    """Prose, broken between words."""
    lines = list(text.wrap(_CONSOLE, max(width, _NARROWEST), overflow="fold"))
    for line in lines:
        line.rstrip()
    return lines


def folded(text: Text, width: int) -> Lines:
    """Code, broken at the edge, with every space kept."""
    lines: Lines = []
    for line in text.split(allow_blank=True):
        pieces = chop_cells(line.plain, max(width, _NARROWEST))
        lines += line.divide(list(accumulate(map(len, pieces[:-1])))) if pieces[1:] else [line]
    return lines


def clipped(text: Text, width: int) -> Text:
    line = Text(" ").join(text.split())
    line.truncate(max(width, 1), overflow="ellipsis")
    return line


def hanging(mark: Text | str, lines: Iterable[Text], under: Text | None = None) -> Lines:
    """The mark stands before the first line, and the others line up with that."""
    mark = Text(mark) if isinstance(mark, str) else mark
    under = under or Text(" " * mark.cell_len)
    return [Text.assemble(under if number else mark, line) for number, line in enumerate(lines)]


def marked(mark: str, style: str, text: Text, width: int) -> Lines:
    return hanging(plain(f"{mark} ", style), wrapped(text, width - len(mark) - 1))


def paint(lines: Iterable[Text]) -> str:
    coloured = not os.environ.get("NO_COLOR")

    def painted(line: Text) -> Iterable[str]:
        for text, style, _ in line.render(_CONSOLE):
            style = style if coloured or not style else style.without_color
            yield style.render(printable(text), color_system=ColorSystem.STANDARD) if style else printable(text)

    return "\n".join("".join(painted(line)).rstrip(" ") for line in lines)
