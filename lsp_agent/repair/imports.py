"""Read import statements, well enough to tell what a fix imports and whether the project does so too. Pure."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.lexing import masked
from lsp_agent.language.outline import WORD
from lsp_agent.language.spec import PYTHON, TYPESCRIPT, C
from lsp_agent.text.phrases import one_line

_PYTHON = (r"(?:from[ \t]+(?P<source>[\w.]+)[ \t]+)?import\b[ \t]*(?P<names>\([^)]*\)|(?:\\\n|[^;#\n])*)",)
_TYPESCRIPT = (r"""import\s(?P<names>[\w$\s{},*]*?)from\s*["'](?P<source>[^"'\n]+)["'];?""",)
_GO = (
    r'(?:import[ \t]+)?(?P<names>\w*)[ \t]*"(?P<source>[\w./-]+)"(?=[ \t]*//|$)',
    r"(?:import \(|\)$)(?P<source>)(?P<names>)",
)
_RUST = (r"(?:pub[ \t]+)?use[ \t]+(?P<source>[\w:]+)::(?P<names>[^;]+);",)
_C = (r'#[ \t]*include[ \t]*[<"](?P<source>[^>"\n]+)[>"](?P<names>)',)
_BY_SUFFIX = {
    suffix: [re.compile(rf"^[ \t]*{form}", re.MULTILINE) for form in forms]
    for suffixes, forms in {PYTHON: _PYTHON, TYPESCRIPT: _TYPESCRIPT, (".go",): _GO, (".rs",): _RUST, C: _C}.items()
    for suffix in suffixes
}
_GO_DECLARATION = re.compile(r"^(?:func|type|var|const)\b|\Z", re.MULTILINE)


class Statement(NamedTuple):
    source: str
    """Empty for Python's plain `import`, whose clauses are the modules."""
    clauses: list[str]
    start: int
    end: int
    is_indented: bool
    names: tuple[int, int]
    """Where the clauses are."""


class Import(NamedTuple):
    source: str
    """A relative one is made into its place on disk, as it is spelled differently from each folder."""
    name: str
    """Empty where the source itself is what is imported."""

    def is_from(self, source: str) -> bool:
        return _are_one_module(self.source, source)


@lru_cache(maxsize=4096)
def _are_one_module(*sources: str) -> bool:
    """A module that one names by its place, the other may name by its package, or by an alias such as `@/lib`."""
    place, name = sorted(sources, key=os.path.isabs, reverse=True)
    if os.path.isabs(name) or not os.path.isabs(place):
        return place == name
    words = WORD.findall(name)
    return WORD.findall(place)[-len(words) :] == words


@lru_cache(maxsize=256)
def statements_in(path: Path, text: str) -> Sequence[Statement]:
    """In order, and without the examples in comments and strings."""
    code, statements = masked(path, text), []
    # Further down a Go file, `return "text"` would read as an import under another name.
    end = next(_GO_DECLARATION.finditer(code)).start() if path.suffix == ".go" else len(text)
    for found in (each for form in _BY_SUFFIX.get(path.suffix, ()) for each in form.finditer(text, 0, end)):
        if not found.start() or code[found.start() - 1] == "\n":
            names = re.sub(r"#.*|[()\\]", "", found["names"]).split(",")
            clauses = [one_line(name) for name in names if name.strip()]
            source, is_indented = found["source"] or "", found[0][0].isspace()
            statements.append(Statement(source, clauses, *found.span(), is_indented, found.span("names")))
    return sorted(statements, key=lambda statement: statement.start)


@lru_cache(maxsize=256)
def imports_in(path: Path, text: str) -> frozenset[Import]:
    found: set[Import] = set()
    for source, clauses, *_ in statements_in(path, text):
        if source:
            source = _place(path, source) if source.startswith(".") else source
            names = WORD.findall(" ".join(clauses)) or [""]
            found.update(Import(source, name) for name in names if name not in ("as", "type"))
        else:
            found.update(Import(clause.partition(" ")[0], "") for clause in clauses)
    return frozenset(found)


def without_imports(path: Path, text: str) -> str:
    statements = statements_in(path, text)
    starts, ends = [0, *(each.end for each in statements)], [*(each.start for each in statements), len(text)]
    return "".join(text[start:end] for start, end in zip(starts, ends, strict=True))


def import_of(module: Path) -> Import:
    return Import(re.sub(r"(\W(index|__init__))?(\.([cm]?[jt]sx?|pyi?))?$", "", os.path.normpath(module)), "")


def _place(path: Path, source: str) -> str:
    if path.suffix in PYTHON:
        name = source.lstrip(".")
        source = "../" * (len(source) - len(name) - 1) + name.replace(".", "/")
    return import_of(path.parent / source).source
