"""How the project imports a name. A checker accepts any import that supplies it, so only this can choose."""

import re
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.faults import name_at
from lsp_agent.repair.imports import Import, imports_in
from lsp_agent.repair.passages import only_imports
from lsp_agent.repair.python_imports import CUSTOMARY_ALIASES, module_imports, project_imports, with_import
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit

_FILES_READ = 200
_NAMES_AT_ONCE = 1000


class Candidate(NamedTuple):
    title: str
    text: Document
    imports: frozenset[Import]
    """Empty unless it does nothing but import."""

    @property
    def source(self) -> str:
        return min(self.imports).source if self.imports else ""

    def is_from_any(self, known: Collection[Import]) -> bool:
        source = self.source
        return any(old.is_from(source) for old in known)

    def is_among(self, known: Collection[Import]) -> bool:
        return all(any(old.name == new.name and old.is_from(new.source) for old in known) for new in self.imports)


def candidate_of(title: str, edit: FileEdit) -> Candidate:
    assert edit.before
    assert edit.after
    added = imports_in(edit.path, edit.after.plain) - imports_in(edit.path, edit.before.plain)
    return Candidate(title, edit.after, added if added and only_imports(edit) else frozenset())


class Mentions:
    """Which files hold a word. The names of all of a file's errors are searched for at once."""

    def __init__(self, bench: Bench, errors: Sequence[Diagnostic]) -> None:
        self._bench, self._path = bench, errors[0].path
        self._expected = set(filter(None, map(name_at, errors[:_NAMES_AT_ONCE])))
        self._files: dict[str, list[str]] = {}
        self._texts: dict[str, tuple[Path, Document] | None] = {}
        """None for a file that is withheld."""

    async def of(self, words: set[str]) -> dict[Path, Document]:
        if not words <= self._files.keys():
            server, wanted = self._bench.servers(self._path)[0], (words | self._expected) - self._files.keys()
            found = await self._bench.search.mentions(wanted, server.launch.root, server.spec.extensions)
            self._files |= {word: [file for file in found if word in found[file]] for word in wanted}
        files = sorted({file for word in words for file in self._files[word]})[:_FILES_READ]
        workspace = self._bench.workspace
        self._texts.pop(str(self._path), None)  # It changes with each fix.
        for file in set(files) - self._texts.keys():
            path = Path(file)
            self._texts[file] = None if workspace.withholds(path) else (path, workspace.read_or_empty(path))
        return dict(filter(None, map(self._texts.get, files)))


class Habits:
    def __init__(self, bench: Bench, mentions: Mentions, error: Diagnostic) -> None:
        self._bench, self._mentions, self._error, self._name = bench, mentions, error, name_at(error)

    async def more_imports(self, text: Document, offered: Sequence[Candidate]) -> list[Candidate]:
        """For Python, the project's own ways that the servers did not offer."""
        workspace, path, (line, column) = self._bench.workspace, self._error.path, self._error.position
        statements = project_imports(workspace, path, self._name, await self._mentions.of({self._name}))
        statements = statements or module_imports(workspace, path, text.line(line)[column:])
        more = [candidate_of(each, FileEdit(path, text, with_import(path, text, each, line))) for each in statements]
        return [each for each in more if each.imports and not any(each.is_among(other.imports) for other in offered)]

    async def ranked(self, candidates: Sequence[Candidate]) -> list[list[Candidate]]:
        """What the project imports somewhere; what comes from a source that it imports from; and the rest."""
        known = await self._imports({self._name or "import"})
        usual = [each for each in candidates if each.is_among(known)]
        if not usual and len(candidates) > 1:
            known = await self._imports({word for each in candidates for word in re.findall(r"\w+", each.source)[-1:]})
        related = [each for each in candidates if each not in usual and each.is_from_any(known)]
        return [usual, related, [each for each in candidates if each not in usual + related]]

    async def is_foreign(self, candidate: Candidate) -> bool:
        """Whether it takes a name out of a Python package that is not standard, and that the project never imports."""
        package = candidate.source.partition(".")[0]
        if candidate.source == CUSTOMARY_ALIASES.get(self._name):
            return False
        if self._error.path.suffix != ".py" or package in ("", self._name, *sys.stdlib_module_names):
            return False
        return all(old.source.partition(".")[0] != package for old in await self._imports({package}))

    async def _imports(self, words: set[str]) -> set[Import]:
        texts = await self._mentions.of(words)
        return {each for path, text in texts.items() for each in imports_in(path, text.plain)}
