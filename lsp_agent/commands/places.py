"""How a user writes a place: `a.py`, `a.py:10`, `a.py:10-20`, or `"my notes.md":10`."""

import re

PLACE = r'"[^"\n]+"(?::[\d-]+)?|\S+'

_PARTS = re.compile(r'"?(.*?)"?(?::(\d{1,9})(?:-(\d{1,9}))?)?', re.DOTALL)


def read_place(text: str) -> tuple[str, range | None]:
    """The name, and the lines counted from 0."""
    parts = _PARTS.fullmatch(text)
    assert parts
    ends = sorted(max(int(number), 1) for number in parts.groups()[1:] if number)
    return parts[1], range(ends[0] - 1, ends[-1]) if ends else None


def write_place(name: str, lines: range | None = None) -> str:
    name = f'"{name}"' if re.search(r"\s", name) else name
    return name if lines is None else f"{name}:{lines.start + 1}{f'-{lines.stop}' if len(lines) > 1 else ''}"
