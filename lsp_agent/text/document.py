"""An immutable text, and the one mapper between its positions and LSP's.

Lines end at LF, CRLF or CR and nowhere else, as in LSP; a form feed or U+2028 is an ordinary character.
Bytes that are not UTF-8 are carried as lone surrogates, so they are written back as they were read.
"""

import codecs
import io
import re
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypedDict

Encoding = Literal["utf-8", "utf-16", "utf-32"]

SURROGATE = re.compile("[\ud800-\udfff]")
_CODECS: dict[Encoding, tuple[str, int]] = {
    "utf-8": ("utf-8", 1),
    "utf-16": ("utf-16-le", 2),
    "utf-32": ("utf-32-le", 4),
}
ENCODINGS = tuple(_CODECS)


class Position(NamedTuple):
    """Counted from 0, with the column in code points."""

    line: int
    column: int


class TextEdit(NamedTuple):
    start: Position
    end: Position
    text: str


class LspPosition(TypedDict):
    line: int
    character: int


class LspRange(TypedDict):
    start: LspPosition
    end: LspPosition


def displayable(text: str) -> str:
    """The text as models and servers can take it: U+FFFD stands in for each undecodable byte."""
    return text if text.isascii() else SURROGATE.sub("\ufffd", text)


def split_lines(text: str) -> list[str]:
    """The lines of a text, each with its own ending."""
    return io.StringIO(text, newline="").readlines()


def ending_of(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


class Document:
    """Built from text or from lines. Each is derived from the other on demand, so a keystroke is cheap."""

    def __init__(self, content: str | list[str] = "", *, bom: bool = False) -> None:
        if isinstance(content, str):
            self.text = content
        else:
            self.lines = content
        self.bom = bom

    @classmethod
    def decode(cls, data: bytes) -> Self:
        bom = data.startswith(codecs.BOM_UTF8)
        return cls(data.decode("utf-8-sig" if bom else "utf-8", "surrogateescape"), bom=bom)

    def encode(self) -> bytes:
        return self.text.encode("utf-8-sig" if self.bom else "utf-8", "surrogateescape")

    @cached_property
    def text(self) -> str:
        return "".join(self.lines)

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def plain(self) -> str:
        """The text as the model sees it: displayable, with LF endings."""
        text = displayable(self.text)
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    @cached_property
    def plain_lines(self) -> list[str]:
        """The lines of `plain`, without endings."""
        return self.plain.removesuffix("\n").split("\n") if self.plain else []

    @property
    def is_binary(self) -> bool:
        return "\0" in self.text[:8192]

    @property
    def has_final_newline(self) -> bool:
        return self.text.endswith(("\n", "\r"))

    def reads_as(self, other: "Document") -> bool:
        """Whether the two differ at most in line endings, which editors normalise as they please."""
        return self is other or self.plain.removesuffix("\n") == other.plain.removesuffix("\n")

    def line(self, number: int) -> str:
        """One line without its ending; empty past the end."""
        return self._whole_line(number).rstrip("\r\n")

    def clamp(self, position: Position) -> Position:
        line, column = max(position.line, 0), max(position.column, 0)
        if self._whole_line(line):
            return Position(line, min(column, len(self.line(line))))
        if self.lines and not ending_of(self.lines[-1]):
            return Position(len(self.lines) - 1, len(self.lines[-1]))
        return Position(len(self.lines), 0)

    def from_lsp(self, position: LspPosition, encoding: Encoding) -> Position:
        """A position inside a character moves to that character's start."""
        text, column = self.line(position["line"]), max(position["character"], 0)
        if not text.isascii():
            codec, unit = _CODECS[encoding]
            head = displayable(text).encode(codec)[: column * unit]
            column = len(head.decode(codec, "ignore"))
        return self.clamp(Position(position["line"], column))

    def to_lsp(self, position: Position, encoding: Encoding) -> LspPosition:
        codec, unit = _CODECS[encoding]
        head = displayable(self.line(position.line)[: position.column])
        return {"line": position.line, "character": len(head.encode(codec)) // unit}

    def lsp_range(self, start: Position, end: Position, encoding: Encoding) -> LspRange:
        return {"start": self.to_lsp(start, encoding), "end": self.to_lsp(end, encoding)}

    def edit_from_lsp(self, span: LspRange, text: str, encoding: Encoding) -> TextEdit:
        start, end = sorted((self.from_lsp(span["start"], encoding), self.from_lsp(span["end"], encoding)))
        return TextEdit(start, end, text)

    def apply(self, edit: TextEdit) -> "Document":
        start, end = self.clamp(edit.start), self.clamp(edit.end)
        if start.line == end.line and (old := self._whole_line(start.line)):
            new = old[: start.column] + edit.text + old[end.column :]
            if new.strip() and "\n" not in edit.text and "\r" not in edit.text:
                return _Retyped(self._lines_around(start.line), start.line, new, bom=self.bom)
        # The line above is split again too: its CR and a new LF become one ending.
        first = max(start.line - 1, 0)
        head = "".join(self.lines[first : start.line]) + self.line(start.line)[: start.column]
        tail = "".join(self.lines[end.line : end.line + 1])[end.column :]
        lines = self.lines.copy()
        lines[first : end.line + 1] = split_lines(head + edit.text + tail)
        return Document(lines, bom=self.bom)

    def _whole_line(self, number: int) -> str:
        return self.lines[number] if 0 <= number < len(self.lines) else ""

    def _lines_around(self, number: int) -> list[str]:
        """Right in all but that line."""
        return self.lines


class _Retyped(Document):
    """Other lines with one replaced. They are copied only on demand, so a keystroke costs no more in a long file."""

    def __init__(self, others: list[str], number: int, line: str, *, bom: bool) -> None:
        self._others, self._number, self._line, self.bom = others, number, line, bom

    @cached_property
    def lines(self) -> list[str]:
        lines = self._others.copy()
        lines[self._number] = self._line
        return lines

    def _whole_line(self, number: int) -> str:
        return self._line if number == self._number else super()._whole_line(number)

    def _lines_around(self, number: int) -> list[str]:
        return self._others if number == self._number else self.lines


def same_text(one: Document | None, other: Document | None) -> bool:
    """None stands for a file that does not exist."""
    return one is other or (one and (one.text, one.bom)) == (other and (other.text, other.bom))
