"""The names that import statements bind, each as it is written and where it stands. Pure."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.lexing import COMMENT, STRING, masked
from lsp_agent.language.spec import PYTHON
from lsp_agent.repair.imports import Statement, statements_in

_CLAUSE = re.compile(r"(?<![\w$])(?!type\s*\{)(?:type\s+(?!as\s))?([\w$*]+)[\w.]*(?:\s+as\s+([\w$]+))?")
# By convention, `gopkg.in/yaml.v3`, `example.com/go-yaml` and `example.com/yaml/v2` all hold the package `yaml`.
_GO_PACKAGE = re.compile(r"(\w+?)(?:[.-]go)?(?:[./]v\d+)?$")


class Clause(NamedTuple):
    name: str
    text: str
    opening: str
    closing: str
    """With these around it, it is a statement of its own."""
    start: int
    statement: Statement
    below: str
    """The nearest line above it that holds code other than imports."""

    @property
    def alone(self) -> str:
        return self.opening + self.text + self.closing

    @property
    def kin(self) -> tuple[str, str, str | None]:
        """Clauses that agree in this could be in one statement."""
        return self.opening, self.statement.source, self.below if self.is_nested else None

    @property
    def identity(self) -> tuple[object, ...]:
        return *self.kin, *self.text.split()

    @property
    def is_nested(self) -> bool:
        """Go indents the imports in its list, and they are no less at the top."""
        return self.statement.is_indented and bool(self.opening)


@lru_cache(maxsize=64)
def clauses_in(path: Path, text: str) -> Sequence[Clause]:
    code, clauses, below, read = masked(path, text), list[Clause](), "", 0
    for statement in statements_in(path, text):
        between = re.sub(f"{STRING}+", STRING, code[read : statement.start].replace(COMMENT, ""))
        below, read = between.rstrip().rpartition("\n")[2] or below, statement.end
        if path.suffix != ".go":
            clauses += _listed(path, text, statement, below)
        elif package := _GO_PACKAGE.search(statement.source):
            spec = " ".join([*statement.clauses, f'"{statement.source}"'])
            clauses.append(Clause([*statement.clauses, package[1]][0], spec, "", "", statement.start, statement, below))
    return clauses


def _listed(path: Path, text: str, statement: Statement, below: str) -> Iterator[Clause]:
    start, end = statement.names
    for found in _CLAUSE.finditer(masked(path, text), start, end):
        before = text[start : found.start()]
        if path.suffix in PYTHON:
            opening, closing = f"from {statement.source} import " if statement.source else "import ", ""
        elif "{" in before:
            opening, closing = "import type { " if re.match(r"\s*type\s*\{", before) else "import { ", " } "
        elif re.match(r"\s*import\b", text[statement.start : start]):
            opening, closing = "import ", " "
        else:
            return
        closing += text[end : statement.end]
        yield Clause(found[2] or found[1], found[0], opening, closing, found.start(), statement, below)
