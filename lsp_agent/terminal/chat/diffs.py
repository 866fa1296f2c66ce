"""A unified diff as lines, numbered and in colour."""

from rich.text import Text

from lsp_agent.terminal.chat.lines import Lines, folded, hanging, plain
from lsp_agent.text.diff_parser import DiffRow, FileDiff, parse_diff

_STYLES = {"-": "red", "+": "green"}


def diff_lines(diff: str, width: int, *, named: str = "") -> Lines:
    """`named` is a file that needs no heading."""
    (files, rest), lines = parse_diff(diff), Lines()
    digits = len(str(max((row.number for file in files for hunk in file.hunks for row in hunk), default=0)))
    for file in files:
        heading = _heading(file)
        lines += [] if heading.plain == named and not lines else folded(heading, width)
        for index, hunk in enumerate(file.hunks):
            lines += [plain("⋮".rjust(digits), "dim")] if index else []
            lines += (line for row in hunk for line in _row(row, digits, width))
    return lines + [line for text in rest for line in folded(plain(text), width)]


def _heading(file: FileDiff) -> Text:
    name = plain(file.name, "bold")
    return name.append(" deleted", "red") if file.deleted else name.append(" new" * file.created, "green")


def _row(row: DiffRow, digits: int, width: int) -> Lines:
    style = _STYLES.get(row.sign, "dim")
    gutter = plain(f"{row.number:>{digits}} ", "dim").append(f"{row.sign} ", style)
    return hanging(gutter, folded(plain(row.text, style), width - digits - 3))
