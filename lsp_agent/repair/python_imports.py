"""The imports that Python's servers do not offer: aliases, submodules, and whatever is in a private module."""

import os
import re
import sys
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

from rapidfuzz.distance import Prefix

from lsp_agent.language.lexing import COMMENT, STRING, masked
from lsp_agent.repair.imports import Statement, statements_in
from lsp_agent.text.document import Document
from lsp_agent.text.restyle import restyle
from lsp_agent.workspace.files import Workspace

CUSTOMARY_ALIASES = {
    "ET": "xml.etree.ElementTree",
    "jnp": "jax.numpy",
    "mpl": "matplotlib",
    "np": "numpy",
    "npt": "numpy.typing",
    "nx": "networkx",
    "pd": "pandas",
    "pl": "polars",
    "plt": "matplotlib.pyplot",
    "px": "plotly.express",
    "sa": "sqlalchemy",
    "sns": "seaborn",
    "tf": "tensorflow",
    "tk": "tkinter",
}
# A shebang, a licence and a docstring.
_HEAD = re.compile(rf"(?:\n*{COMMENT}+\n)*(?:\n*[rRuU]?{STRING}+.*\n)?")


def project_imports(workspace: Workspace, path: Path, name: str, texts: Mapping[Path, Document]) -> list[str]:
    """Statements that bind the name in `path`: as those files import it, or else from where one defines it."""
    imported, defined = dict[str, None](), dict[str, None]()
    definition = re.compile(rf"^(?:(?:class|def|async def|type) {name}\b|{name}\s*(?::[^=\n]*)?=(?!=))", re.MULTILINE)
    is_relative = _imports_relatively(workspace, path)
    for file, text in ((file, text.plain) for file, text in texts.items() if file != path):
        for source, clauses, *_ in statements_in(file, text):
            for clause in (clause for clause in clauses if clause.rpartition(" ")[2] == name):
                if not source.startswith("."):
                    imported[f"from {source} import {clause}" if source else f"import {clause}"] = None
                elif (target := located(file, source)) != path.with_suffix(""):
                    imported[f"from {_spelled(target, path, is_relative=True)} import {clause}"] = None
        if not imported and definition.search(masked(file, text)) and _top(file) == _top(path):
            module = file.parent if file.stem == "__init__" else file.with_suffix("")
            defined[f"from {_spelled(module, path, is_relative=is_relative)} import {name}"] = None
    return list(imported or defined)


def module_imports(workspace: Workspace, path: Path, use: str) -> list[str]:
    """For text that starts as `json.loads`, `urllib.parse.quote`, `np.array` or `_sibling.name` does."""
    if not (dotted := re.match(r"(\w+)\.(\w+)(\.)?", use)):
        return []
    name, statements = dotted[1], []
    for package in takewhile(lambda folder: folder != _top(path), path.parents):
        files = (package / f"{name}.py", package / name / "__init__.py")
        if path not in files and any(map(os.path.isfile, files)):
            source = _spelled(package, path, is_relative=_imports_relatively(workspace, path))
            statements.append(f"from {source} import {name}")
    if name in sys.stdlib_module_names:
        statements += [f"import {name}", *([f"import {name}.{dotted[2]}"] if dotted[3] else [])]
    if name in CUSTOMARY_ALIASES:
        statements.append(f"import {CUSTOMARY_ALIASES[name]} as {name}")
    return statements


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


def _imports_relatively(workspace: Workspace, path: Path) -> bool:
    return any(each.source.startswith(".") for each in unconditional(path, workspace.read_or_empty(path)))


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
