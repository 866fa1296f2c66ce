"""Read back a unified diff that we wrote, for front ends that lay it out themselves.

The rows of a hunk are counted off, so no line of a file can pass for a heading, as a removed `-- note` would.
"""

import re
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@")
_NO_FILE = "/dev/null"


class DiffRow(NamedTuple):
    sign: str
    number: int
    """In the old text if the line is removed, and otherwise in the new."""
    text: str


class FileDiff(NamedTuple):
    name: str
    created: bool
    deleted: bool
    hunks: list[list[DiffRow]]


def parse_diff(diff: str) -> tuple[list[FileDiff], list[str]]:
    """Also returns the lines that belong to no file, such as the mark where a long diff was cut off."""
    files, rest, before = list[FileDiff](), list[str](), ""
    old = new = old_end = new_end = 0
    for line in diff.split("\n"):
        sign = line[:1]
        if (old < old_end or new < new_end) and sign in ("-", "+", " "):
            files[-1].hunks[-1].append(DiffRow(sign, old if sign == "-" else new, line[1:]))
            old, new = old + (sign != "+"), new + (sign != "-")
        elif files and (hunk := _HUNK.fullmatch(line)):
            old, new = int(hunk[1]), int(hunk[3])
            old_end, new_end = old + int(hunk[2]), new + int(hunk[4])
            files[-1].hunks.append([])
        elif line.startswith("--- "):
            before = line[4:]
        elif line.startswith("+++ "):
            deleted = line[4:] == _NO_FILE
            name = before.removeprefix("a/") if deleted else line[4:].removeprefix("b/")
            files.append(FileDiff(name, before == _NO_FILE, deleted, []))
        else:
            rest.append(line)
    return files, rest
