"""Choose which files a change can break, for a server that checks only the files that it is asked about.

A dependent mentions a name that the change touched, or the changed module. Rarer words weigh more. Where it is
not known what was touched, as after a command or a change of configuration, every file is one.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.outline import WORD, outline
from lsp_agent.language.server import LanguageServer
from lsp_agent.language.spec import PYTHON
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.search import Search

AT_ONCE = 25
"""As many as are checked before the next step."""
_FEW = 8
_MAX_WORDS = 200
# Such a file is imported by its folder's name.
_FOLDER_MODULES = ("index", "mod", "lib")
_UNTELLING = {"import", "from", "export", "include", "define", "use", "pub", "package", "type"}


class Dependents(NamedTuple):
    likely: list[Path]
    others: list[Path]


def module_word(path: Path) -> str:
    """What a file that imports this one calls it."""
    by_folder = ("__init__",) if path.suffix in PYTHON else _FOLDER_MODULES
    return path.parent.name if path.stem in by_folder or path.suffix == ".go" else path.stem


async def find_dependents(
    search: Search, server: LanguageServer, files: Sequence[str], paths: Collection[Path], edits: Sequence[FileEdit]
) -> Dependents:
    """`files` are all of the server's. Give the `edits` if they are known, and ask before they are made."""
    if len(files) <= AT_ONCE:
        return Dependents([path for path in map(Path, files) if path not in paths and server.owns(path)], [])
    names = {name for edit in edits for name in await _touched_names(server, edit)}
    words = sorted(names)[:_MAX_WORDS] + sorted(set(map(module_word, paths)) - names)[:_MAX_WORDS]
    mentions = await search.mentions(words, server.launch.root, server.spec.extensions)
    # The files of a Go package see one another without a word.
    packages = {str(path.parent) for path in paths if path.suffix == ".go"}
    reach_unknown = not edits or not all(map(server.spec.serves, paths))
    for file in files if reach_unknown or packages else ():
        if reach_unknown or str(Path(file).parent) in packages:
            mentions.setdefault(file, set())
    spread = Counter(word for found in mentions.values() for word in found)

    def weight(file: str) -> tuple[bool, float]:
        return not names.isdisjoint(mentions[file]), sum(1 / spread[word] for word in mentions[file])

    ranked = sorted(sorted(mentions), key=weight, reverse=True)
    naming = sum(not names.isdisjoint(found) for found in mentions.values())
    cut = AT_ONCE if len(ranked) <= _FEW or not naming else min(naming, AT_ONCE)
    likely, others = ([path for path in map(Path, part) if path not in paths] for part in (ranked[:cut], ranked[cut:]))
    return Dependents(list(filter(server.owns, likely)), others)


async def _touched_names(server: LanguageServer, edit: FileEdit) -> set[str]:
    """The declarations that the edit is in; and outside any, as with a macro or an import, the words it replaces."""
    if not edit.before or not server.owns(edit.path):
        return set()
    # An insertion counts for the declaration above it, whose last line it may extend.
    lines = {line for hunk in edit.hunks for line in range(hunk.start - (hunk.start == hunk.end), hunk.end)}
    touched = [found for found in await outline(server, edit.path) if not lines.isdisjoint(found.lines)]
    replaced = {line for hunk in edit.hunks for line in range(hunk.start, hunk.end)}
    loose = replaced.difference(*(found.lines for found in touched))
    words = {word for line in loose for word in WORD.findall(edit.before.line(line)) if len(word) > 2}
    return {name for name in (words - _UNTELLING) | {found.names[-1] for found in touched} if not name.startswith("__")}
