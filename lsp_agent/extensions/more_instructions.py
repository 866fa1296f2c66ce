"""Instructions that go by no usual name: those in `.claude/rules`, and those that `opencode.json` lists."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from lsp_agent.config.files import claudes_folder, project_folders, walk
from lsp_agent.config.opencode import OpencodeFile
from lsp_agent.extensions.reader import Reader
from lsp_agent.guard.patterns import fixed_part, matches_path
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import canonical

_MOST_FILES = 200
_MOST_PATTERNS = 100
_PATTERN = r""""([^"]*)"|'([^']*)'|((?:\{[^{}]*\}|[^\s,])+)"""


class Source(NamedTuple):
    path: Path
    inside: Path | None
    """If it comes with the project, the folder that links and imports may not leave."""
    folder: Path
    patterns: Sequence[str] = ()
    """From that folder. With any, it counts only once the model has read or changed a file that matches."""

    def covers(self, file: Path) -> bool:
        return any(matches_path(pattern, str(file), self.folder, anywhere=False) for pattern in self.patterns)


def more_instructions(reader: Reader, opencode: Sequence[OpencodeFile]) -> list[Source]:
    folders = project_folders(root := reader.workspace.root)
    sources = [*_rules_in(claudes_folder(), reader, root, None)]
    for folder, inside in reversed(folders.items()):
        sources += _rules_in(folder / ".claude", reader, folder, inside)
    for file in opencode:
        for pattern in _spelled_out(file.instructions):
            # The user's own `docs/*.md` names files of whatever project they are in.
            relative = not os.path.isabs(os.path.expanduser(pattern))
            within = file.inside or (folders[root] if relative else None)
            paths = islice(_matching(pattern, file.folder, within), _MOST_FILES)
            sources += (Source(path, within, file.folder) for path in paths)
    return sources


def _rules_in(settings: Path, reader: Reader, folder: Path, inside: Path | None) -> Iterator[Source]:
    paths = (Path(entry.path) for entry, _ in walk(settings / "rules") if entry.name.lower().endswith(".md"))
    for path in islice(paths, _MOST_FILES):
        yield Source(path, inside, folder, _patterns_of(path, reader, inside))


def _patterns_of(path: Path, reader: Reader, inside: Path | None) -> list[str]:
    """Its `paths`, which YAML would refuse if they start with a star and have no quotes, as they often do."""
    from lsp_agent.extensions.frontmatter import Frontmatter

    try:
        written = Frontmatter(reader.read(canonical(path), inside)).written("paths")
    except ExplainedError:
        return []
    words = ("".join(parts) for parts in re.findall(_PATTERN, re.sub(r"^\[(.*)\]$", r"\1", written)))
    patterns = _spelled_out(word for word in words if word not in ("", "-") and "\0" not in word)
    return [part.strip().removeprefix("/") for pattern in patterns for part in pattern.split(",")]


def _matching(pattern: str, folder: Path, inside: Path | None) -> Iterator[Path]:
    start, rest = fixed_part(pattern, folder)
    if not rest:
        yield folder / os.path.expanduser(pattern)
    elif inside is None or start.is_relative_to(inside):
        paths = (entry.path for entry, _ in walk(start))
        yield from (Path(path) for path in paths if matches_path(f"./{rest}", path, start, anywhere=False))


def _spelled_out(patterns: Iterable[str]) -> list[str]:
    """`*.{ts,tsx}` is two."""

    def readings(pattern: str) -> Iterator[str]:
        pieces = enumerate(re.split(r"\{([^{}]*)\}", pattern))
        return map("".join, product(*(piece.split(",") if n % 2 else [piece] for n, piece in pieces)))

    return [*islice((reading for pattern in patterns for reading in readings(pattern)), _MOST_PATTERNS)]
