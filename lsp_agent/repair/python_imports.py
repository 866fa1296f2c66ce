"""The imports that Python's servers do not offer: aliases, submodules, and whatever is in a private module."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from rapidfuzz.distance import Prefix

from lsp_agent.repair.imports import Statement, statements_in
from lsp_agent.repair.lexing import COMMENT, STRING, masked
from lsp_agent.text.document import Document
from lsp_agent.text.restyle import restyle
from lsp_agent.workspace.files import Workspace

# A shebang, a licence and a docstring.
_HEAD = re.compile(rf"(?:\n*{COMMENT}+\n)*(?:\n*[rRuU]?{STRING}+.*\n)?")


def project_imports(workspace: Workspace, path: Path, name: str, files: Iterable[Path]) -> list[str]:
    """Statements that bind the name in `path`: as those files import it, or else from where one defines it."""
    imported, defined = dict[str, None](), dict[str, None]()
    definition = re.compile(rf"^(?:(?:class|def|async def|type) {name}\b|{name}\s*(?::[^=\n]*)?=(?!=))", re.MULTILINE)
    is_relative = any(each.source.startswith(".") for each in unconditional(path, workspace.read_or_empty(path)))
    for file in files:
        text = workspace.read_or_empty(file).plain if file != path else ""
        for source, clauses, *_ in statements_in(file, text):
            for clause in (clause for clause in clauses if re.fullmatch(rf"(.* as )?{name}", clause)):
                if not source.startswith("."):
                    imported[f"from {source} import {clause}" if source else f"import {clause}"] = None
                elif (target := located(file, source)) != path.with_suffix(""):
                    imported[f"from {_spelled(target, path, is_relative=True)} import {clause}"] = None
        if definition.search(masked(file, text)) and _top(file) == _top(path):
            module = file.parent if file.stem == "__init__" else file.with_suffix("")
            defined[f"from {_spelled(module, path, is_relative=is_relative)} import {name}"] = None
    return list(imported or defined)


def standard_imports(use: str) -> list[str]:
    """For text that starts as `json.loads` or `urllib.parse.quote` does."""
    dotted = re.match(r"(\w+)\.(\w+)(\.)?", use)
    if not dotted or dotted[1] not in sys.stdlib_module_names:
        return []
    return [f"import {dotted[1]}", *([f"import {dotted[1]}.{dotted[2]}"] if dotted[3] else [])]


def with_import(path: Path, text: Document, statement: str, used_on: int) -> Document:
    """Beside the imports above its use that are most like it, or else below the file's head."""
    plain, code = text.plain, masked(path, text.plain)
    use = len("\n".join(text.plain_lines[:used_on]))
    above = [each for each in unconditional(path, text) if each.end <= use and code[each.end] != ";"]
    if above:
        like = max(reversed(above), key=lambda each: Prefix.similarity(plain[each.start : each.end], statement))
        line = plain.count("\n", 0, (above[-1] if like.source == "__future__" else like).end) + 1
    else:
        line = plain.count("\n", 0, next(_HEAD.finditer(code)).end())
    return restyle(text, [*text.plain_lines[:line], statement, *text.plain_lines[line:]])


def unconditional(path: Path, text: Document) -> list[Statement]:
    """An import that is indented is conditional, or runs later."""
    return [statement for statement in statements_in(path, text.plain) if not statement.is_indented]


def located(file: Path, source: str) -> Path:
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
