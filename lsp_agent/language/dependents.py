"""Guess which files a change can break, for a server that checks only the files that it is asked about.

A dependent mentions a declaration that the change touched, or the changed module. Rarer words weigh more.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.outline import outline
from lsp_agent.language.server import LanguageServer
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.search import Search

AT_ONCE = 25
"""As many as are checked before the next step."""
_MAX_WORDS = 200
# Such a file is imported by its folder's name.
_FOLDER_MODULES = ("__init__", "index", "mod", "lib")


class Dependents(NamedTuple):
    likely: list[Path]
    others: list[Path]


def module_word(path: Path) -> str:
    """What a file that imports this one calls it."""
    return path.parent.name if path.stem in _FOLDER_MODULES or path.suffix == ".go" else path.stem


async def touched_names(server: LanguageServer, edits: Iterable[FileEdit]) -> set[str]:
    """Ask before the edits are made."""
    names: set[str] = set()
    for edit in edits:
        if edit.before and server.owns(edit.path):
            # An insertion counts for the declaration above it, whose last line it may extend.
            lines = {line for hunk in edit.hunks for line in range(hunk.start - (hunk.start == hunk.end), hunk.end)}
            declared = await outline(server, edit.path)
            names.update(found.names[-1] for found in declared if not lines.isdisjoint(found.lines))
    return {name for name in names if not name.startswith("__")}


async def find_dependents(
    search: Search, server: LanguageServer, paths: Collection[Path], names: set[str]
) -> Dependents:
    modules = set(map(module_word, paths))
    words = sorted(names)[:_MAX_WORDS] + sorted(modules - names)[:_MAX_WORDS]
    mentions = await search.mentions(words, server.launch.root, server.spec.extensions)
    spread = Counter(word for found in mentions.values() for word in found)

    def weight(file: str) -> tuple[bool, float, str]:
        return not names.isdisjoint(mentions[file]), sum(1 / spread[word] for word in mentions[file]), file

    ranked = [
        path
        for path in map(Path, sorted(mentions, key=weight, reverse=True))
        if path not in paths and server.owns(path)
    ]
    naming = sum(not names.isdisjoint(mentions[str(path)]) for path in ranked)
    cut = AT_ONCE if len(ranked) <= AT_ONCE or not names else min(naming, AT_ONCE)
    return Dependents(ranked[:cut], ranked[cut:])
