"""Whether an import keeps a Python module from loading. A checker accepts any cycle, and only some are harmless."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lsp_agent.language.lexing import masked
from lsp_agent.repair.python_imports import located, unconditional
from lsp_agent.text.document import Document
from lsp_agent.workspace.files import Workspace

_DEEPEST = 200

Miss = tuple[Path, str, str]
"""A file, and the source and clause of its import of something that is not there yet."""


def closes_a_cycle(workspace: Workspace, path: Path, before: Document, after: Document) -> bool:
    had = {(source, clause) for source, clauses, *_ in unconditional(path, before) for clause in clauses}
    added = {
        module
        for source, clauses, *_ in unconditional(path, after)
        for module in _loaded(path, source, [clause for clause in clauses if (source, clause) not in had])
    }
    return bool(added) and any(
        misses and misses - set(_Start(workspace, path, before).load(first))
        for first in (path, *added)
        for misses in [set(_Start(workspace, path, after).load(first))]
    )


class _Start:
    """One run of a program, as far as its imports go, with one file's text replaced."""

    def __init__(self, workspace: Workspace, path: Path, text: Document) -> None:
        self._workspace, self._path, self._texts = workspace, path, {path: text}
        self._begun: set[Path] = set()
        self._running: dict[Path, int] = {}
        """How much of each one's text has run."""

    def load(self, module: Path) -> Iterator[Miss]:
        package = (module.parent.parent if module.stem == "__init__" else module.parent) / "__init__.py"
        if package not in self._begun and package != module and os.path.isfile(package):
            yield from self.load(package)
        if module in self._begun or len(self._running) > _DEEPEST:
            return
        self._begun.add(module)
        text = self._texts[module] = self._texts.get(module) or self._workspace.read_or_empty(module)
        for source, clauses, start, *_ in unconditional(module, text):
            self._running[module] = start
            for clause in clauses:
                for target in _loaded(module, source, [clause]):
                    yield from self.load(target)
                    if target in self._running and self._lacks(target, module, source, clause.partition(" ")[0]):
                        yield module, source, clause
        self._running.pop(module, None)

    def _lacks(self, target: Path, importer: Path, source: str, name: str) -> bool:
        """What is done with a whole module that is half loaded cannot be told, so the changed file must avoid it."""
        if not source or name == (target.parent.name if target.stem == "__init__" else target.stem):
            return self._path in (target, importer)
        code = masked(target, self._texts[target].plain)[: self._running[target]]
        return not re.search(
            rf"^(?:(?:class|def|async def|from .*|import .*) )?{re.escape(name)}\b", code, re.MULTILINE
        )


def _loaded(file: Path, source: str, clauses: list[str]) -> Iterator[Path]:
    """The project's files that a statement runs. A name is a submodule if there is one, and else the source's own."""
    for clause in clauses:
        whole = located(file, f"{source}{'.' * bool(source.strip('.'))}{clause.partition(' ')[0]}")
        places = [whole, whole.parent] if source else [whole]
        options = (option for place in places for option in (Path(f"{place}.py"), place / "__init__.py"))
        yield from list(filter(os.path.isfile, options))[:1]
