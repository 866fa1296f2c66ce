"""Find the line of the project that a failure is about."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from lsp_agent.system.paths import canonical
from lsp_agent.tools.testing.reports import Failure

_LIBRARIES = {"node_modules", "site-packages", "vendor"}
_LONGEST_LINE = 1000
_LINES_SEARCHED = 200


def place_of(failure: Failure, folder: Path, root: Path) -> tuple[Path, int] | None:
    """The line is from 1. Cargo names files from the top of its workspace, and Go from each package."""
    parts = failure.package.split("/")
    starts = [folder.joinpath(*parts[skipped:]) for skipped in range(len(parts))]
    starts += (each for each in (folder, *folder.parents) if each.is_relative_to(root))
    for name, line in _mentions(failure.places or failure.detail):
        for path in (canonical(start / name) for start in starts if os.path.isfile(start / name)):
            if path.is_relative_to(root) and _LIBRARIES.isdisjoint(path.relative_to(root).parts):
                return path, max(line, 1)
    return None


def _mentions(text: str) -> Iterator[tuple[str, int]]:
    """A path may hold spaces and brackets, so each place at which it could start is tried."""
    for line in text.split("\n")[:_LINES_SEARCHED]:
        for before, number in re.findall(r"(?<![^:])([^:]+):(?=(\d{1,9}))", line[:_LONGEST_LINE]):
            if before.startswith("///"):
                yield unquote(before[2:]), int(number)
            for start in re.finditer(r"^|(?<=[\s('\"])(?=\S)", before):
                yield before[start.start() :], int(number)
