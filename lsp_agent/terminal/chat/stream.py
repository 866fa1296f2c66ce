"""Markdown that is still arriving.

What is printed cannot be changed, so a part is given out once, when no later text can alter it. Only the rest is
parsed again, which keeps the cost of an answer in step with its length.
"""

from markdown_it.token import Token
from rich.text import Text

from lsp_agent.terminal.chat.lines import Lines, plain, wrapped
from lsp_agent.terminal.chat.markdown import PARSER, code, language_of, markdown
from lsp_agent.terminal.output import printable

_LINES_HELD = 12
"""Code or a paragraph that grows past this is given out in parts."""
_LINES_LEXED = 200
_LONG = 4000
"""Characters. What has to be held for longer, as a table does, is looked at less often."""


class MarkdownStream:
    def __init__(self) -> None:
        self._held = ""
        self._looked_at = 0
        self._gap = False
        """What is held starts a new block, after one that was given out."""
        self._code_above: list[str] = []
        """Of the open code block, the last lines that were given out."""

    def add(self, text: str) -> None:
        self._held += text

    def settled(self, width: int) -> Lines:
        if _LONG < len(self._held) < self._looked_at * 1.2:
            return []
        # Half a line may yet turn out to be anything.
        *lines, partial = self._held.split("\n")
        lines = [printable(line.removesuffix("\r")) for line in lines]
        given: Lines = []
        while cut := _cut(lines):
            end, opening, gap = cut
            given += self._give(lines[:end], width, opening is not None)
            lines, self._gap = [*([] if opening is None else [opening]), *lines[end:]], gap
        self._held = "\n".join([*lines, partial])
        self._looked_at = len(self._held)
        return given

    def unsettled(self, width: int) -> Lines:
        if len(self._held) > _LONG:
            return wrapped(plain(self._held[-_LONG // 2 :]), width)
        return self._spaced(markdown(self._held, width))

    def finish(self, width: int) -> Lines:
        self._looked_at = 0
        given = self.settled(width)
        rest, self._held = printable(self._held), ""
        return given + self._give(rest.removesuffix("\n").split("\n"), width, False)

    def _give(self, lines: list[str], width: int, in_open_code: bool) -> Lines:
        above, source = self._code_above, "".join(f"{line}\n" for line in lines)
        if not (above or in_open_code):
            return self._spaced(markdown(source, width))
        fence = PARSER.parse(source)[0]
        body = fence.content.removesuffix("\n")
        self._code_above = [*above, *body.split("\n")][-_LINES_LEXED:] if in_open_code else []
        shown = code(body, language_of(fence.info), width, above) if fence.content else []
        after = markdown("\n".join(lines[_span(fence).stop :]), width)
        return self._spaced([*shown, *([Text(), *after] if after else [])])

    def _spaced(self, lines: Lines) -> Lines:
        return [Text(), *lines] if lines and self._gap else lines


def _cut(lines: list[str]) -> tuple[int, str | None, bool] | None:
    """How many lines are settled; the fence to open again before the rest; and whether the rest is a new block."""
    tokens = [token for token in PARSER.parse("".join(f"{line}\n" for line in lines)) if token.map]
    if not (blocks := [token for token in tokens if token.level == 0]):
        return None
    last, span = blocks[-1], _span(blocks[-1])
    if blocks[1:]:
        return span.start, None, True
    if last.type.endswith("_list_open"):
        *earlier, item = (token for token in tokens if token.level == 1)
        return (_span(item).start, None, False) if earlier else None
    if last.type == "fence":
        is_open = last.content.count("\n") == len(span) - 1
        return (span.stop, lines[span.start], False) if is_open and len(span) > _LINES_HELD else None
    if last.type == "paragraph_open" and len(span) > _LINES_HELD:
        # Its last line may be the head of a table.
        return span.stop - 1, None, False
    return None


def _span(token: Token) -> range:
    return range(*token.map or (0, 0))
