"""What Python's servers miss about imports.

They offer no alias and nothing from a private module, and they accept an import that closes a cycle, after which
the program does not start.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from rapidfuzz.distance import Prefix

from lsp_agent.repair.imports import Statement, statements_in
from lsp_agent.repair.lexing import COMMENT, STRING, masked
from lsp_agent.text.document import Document
from lsp_agent.text.restyle import restyle
from lsp_agent.workspace.files import Workspace

_MODULES_FOLLOWED = 2000
# A shebang, a licence and a docstring.
_HEAD = re.compile(rf"(?:\n*{COMMENT}+\n)*(?:\n*[rRuU]?{STRING}+.*\n)?")


def project_imports(workspace: Workspace, path: Path, name: str, files: Iterable[Path]) -> list[str]:
    """Statements that bind the name in `path`: as those files import it, or else from where one defines it."""
    imported, defined = dict[str, None](), dict[str, None]()
    definition = re.compile(rf"^(?:(?:class|def|async def|type) {name}\b|{name}\s*(?::[^=\n]*)?=(?!=))", re.MULTILINE)
    is_relative = any(each.source.startswith(".") for each in _unconditional(path, workspace.read_or_empty(path)))
    for file in files:
        text = workspace.read_or_empty(file).plain if file != path else ""
        for source, clauses, *_ in statements_in(file, text):
            for clause in (clause for clause in clauses if re.fullmatch(rf"(.* as )?{name}", clause)):
                if not source.startswith("."):
                    imported[f"from {source} import {clause}" if source else f"import {clause}"] = None
                elif (target := _located(file, source)) != path.with_suffix(""):
                    imported[f"from {_spelled(target, path, is_relative=True)} import {clause}"] = None
        if definition.search(masked(file, text)) and _top(file) == _top(path):
            module = file.parent if file.stem == "__init__" else file.with_suffix("")
            defined[f"from {_spelled(module, path, is_relative=is_relative)} import {name}"] = None
    return list(imported or defined)


def with_import(path: Path, text: Document, statement: str, used_on: int) -> Document:
    """Beside the imports above its use that are most like it, or else below the file's head."""
    plain, code = text.plain, masked(path, text.plain)
    use = len("\n".join(text.plain_lines[:used_on]))
    above = [each for each in _unconditional(path, text) if each.end <= use and code[each.end] != ";"]
    if above:
        like = max(reversed(above), key=lambda each: Prefix.similarity(plain[each.start : each.end], statement))
        line = plain.count("\n", 0, (above[-1] if like.source == "__future__" else like).end) + 1
    else:
        line = plain.count("\n", 0, next(_HEAD.finditer(code)).end())
    return restyle(text, [*text.plain_lines[:line], statement, *text.plain_lines[line:]])


def closes_a_cycle(workspace: Workspace, path: Path, before: Document, after: Document) -> bool:
    """Whether a module that is newly imported leads back here, through imports that run as each is loaded."""
    had = {(source, clause) for source, clauses, *_ in _unconditional(path, before) for clause in clauses}
    waiting = [
        module
        for source, clauses, *_ in _unconditional(path, after)
        for module in _loaded(path, source, [clause for clause in clauses if (source, clause) not in had])
    ]
    seen = set(waiting)
    while waiting and path not in seen and len(seen) < _MODULES_FOLLOWED:
        file = waiting.pop()
        statements = _unconditional(file, workspace.read_or_empty(file))
        more = {module for source, clauses, *_ in statements for module in _loaded(file, source, clauses)} - seen
        seen |= more
        waiting += more
    return path in seen


def _unconditional(path: Path, text: Document) -> list[Statement]:
    """An import that is indented is conditional, or runs later."""
    return [statement for statement in statements_in(path, text.plain) if not statement.is_indented]


def _loaded(file: Path, source: str, clauses: list[str]) -> Iterator[Path]:
    """The project's files that a statement runs. A name is a submodule if there is one, and else the source's own."""
    for clause in clauses:
        whole = _located(file, f"{source}{'.' * bool(source.strip('.'))}{clause.partition(' ')[0]}")
        places = [whole, whole.parent] if source else [whole]
        options = (option for place in places for option in (Path(f"{place}.py"), place / "__init__.py"))
        yield from list(filter(os.path.isfile, options))[:1]


def _located(file: Path, source: str) -> Path:
    dots = len(source) - len(source.lstrip("."))
    start = file.parents[min(dots, len(file.parents)) - 1] if dots else _top(file)
    return start.joinpath(*source.split("."))


def _spelled(module: Path, file: Path, *, is_relative: bool) -> str:
    start = next(folder for folder in file.parents if module.is_relative_to(folder))
    if is_relative and start != _top(file):
        return "." * (file.parents.index(start) + 1) + ".".join(module.relative_to(start).parts)
    return ".".join(module.relative_to(_top(module / "inside")).parts) or module.name


def _top(file: Path) -> Path:
    """The folder from which its package is imported."""
    return next(
        folder for folder in (*file.parents, file) if not os.path.isfile(folder / "__init__.py") and folder.is_dir()
    )
