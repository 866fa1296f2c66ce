"""A unified diff as lines, numbered and in colour."""

import re

from rich.text import Text

from lsp_agent.terminal.chat.lines import Lines, folded, hanging, plain

_HUNK = re.compile(r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@")
_STYLES = {"-": "red", "+": "green"}


def diff_lines(diff: str, width: int, *, named: str = "") -> Lines:
    """Hunks are counted off, so no line of a file can pass for a heading. `named` is a file that needs none."""
    rows, lines = diff.split("\n"), Lines()
    digits = max((len(str(int(hunk[3]) + int(hunk[4]))) for hunk in map(_HUNK.match, rows) if hunk), default=1)
    old = new = old_left = new_left = 0
    before, first_hunk = "", True
    for row in rows:
        sign = row[:1]
        if (old_left or new_left) and sign in ("-", "+", " "):
            style = _STYLES.get(sign, "dim")
            gutter = plain(f"{old if sign == '-' else new:>{digits}} ", "dim").append(f"{sign} ", style)
            lines += hanging(gutter, folded(plain(row[1:], style), width - digits - 3))
            old, old_left = (old, old_left) if sign == "+" else (old + 1, old_left - 1)
            new, new_left = (new, new_left) if sign == "-" else (new + 1, new_left - 1)
        elif hunk := _HUNK.fullmatch(row):
            old, old_left, new, new_left = map(int, hunk.groups())
            lines += [] if first_hunk else [plain("⋮".rjust(digits), "dim")]
            first_hunk = False
        elif row.startswith("--- "):
            before, first_hunk = row[4:], True
        elif row.startswith("+++ "):
            heading = _heading(before, row[4:])
            lines += [] if heading.plain == named and not lines else folded(heading, width)
        else:
            lines += folded(plain(row), width)
    return lines


def _heading(before: str, after: str) -> Text:
    if after == "/dev/null":
        return plain(before.removeprefix("a/"), "bold").append(" deleted", "red")
    return plain(after.removeprefix("b/"), "bold").append(" new" * (before == "/dev/null"), "green")
