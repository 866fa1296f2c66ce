"""How the project imports a name. A checker accepts any import that supplies it, so only this can choose."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.faults import name_at
from lsp_agent.repair.honesty import only_imports
from lsp_agent.repair.imports import Import, imports_in
from lsp_agent.repair.python_imports import project_imports, with_import
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit

_FILES_READ = 200


class Candidate(NamedTuple):
    title: str
    text: Document
    imports: frozenset[Import]
    """Empty unless it does nothing but import."""

    @property
    def source(self) -> str:
        return min(self.imports).source if self.imports else ""

    def is_among(self, known: Collection[Import]) -> bool:
        return all(any(old.name == new.name and old.is_from(new.source) for old in known) for new in self.imports)


def candidate_of(title: str, edit: FileEdit) -> Candidate:
    assert edit.before
    assert edit.after
    added = imports_in(edit.path, edit.after.plain) - imports_in(edit.path, edit.before.plain)
    return Candidate(title, edit.after, frozenset(added if only_imports(edit) else ()))


class Habits:
    def __init__(self, bench: Bench, error: Diagnostic) -> None:
        self._bench, self._error, self._name = bench, error, name_at(error)
        self._mentioning: dict[frozenset[str], list[Path]] = {}

    async def more_imports(self, text: Document, offered: Sequence[Candidate]) -> list[Candidate]:
        """For Python, the project's own ways that the servers did not offer."""
        path, line = self._error.path, self._error.position.line
        statements = project_imports(self._bench.workspace, path, self._name, await self._files({self._name}))
        texts = {statement: with_import(text, statement, line) for statement in statements}
        more = [candidate_of(statement, FileEdit(path, text, after)) for statement, after in texts.items() if after]
        return [each for each in more if each.imports and not any(each.is_among(other.imports) for other in offered)]

    async def ranked(self, candidates: Sequence[Candidate]) -> list[list[Candidate]]:
        """What the project imports somewhere; what comes from a source that it imports from; and the rest."""
        known = await self._imports({self._name or "import"})
        usual = [each for each in candidates if each.is_among(known)]
        if not usual and len(candidates) > 1:
            known = await self._imports({word for each in candidates for word in re.findall(r"\w+", each.source)[-1:]})
        related = [each for each in candidates if each not in usual and any(old.is_from(each.source) for old in known)]
        return [usual, related, [each for each in candidates if each not in usual + related]]

    async def _imports(self, words: set[str]) -> set[Import]:
        read = self._bench.workspace.read_or_empty
        return {each for path in await self._files(words) for each in imports_in(path, read(path).plain)}

    async def _files(self, words: set[str]) -> list[Path]:
        bench, key = self._bench, frozenset(words)
        if key not in self._mentioning:
            server = bench.servers(self._error.path)[0]
            found = await bench.search.mentions(words, server.launch.root, server.spec.extensions)
            files = map(Path, sorted(found)[:_FILES_READ])
            self._mentioning[key] = [path for path in files if not bench.workspace.withholds(path)]
        return self._mentioning[key]
