"""Python packages from PyPI: faults to seed in them, and whether a text is the original again."""

import ast
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from eval.repair.faults import Fault, misspelt

SUFFIX = ".py"
ERROR = re.compile(r"^(.+?):(\d+):\d+: (error\[[\w-]+\]|F821|invalid-syntax)", re.MULTILINE)
_SAME_OBJECT = """
import sys
package, name, *statements = sys.argv[1:]
scopes = [{"__package__": package, "__name__": package + ".probe"} for _ in statements]
for statement, scope in zip(statements, scopes):
    exec(statement, scope)
sys.exit(scopes[0][name] is not scopes[1][name])
"""


def install(requirement: str, folder: Path) -> Path:
    """With its dependencies in `.venv`. Returns the folder of its sources."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / ".venv/bin/python", "install", "-q", "--no-compile"]
    subprocess.run([*pip, requirement], check=True, stdout=sys.stderr)
    (package,) = folder.glob(f".venv/lib/*/site-packages/{requirement.partition('==')[0]}")
    return Path(shutil.move(package, folder))


def checkers(programs: Path) -> list[list[str | Path]]:
    """ruff also reads the code that ty skips as meant for another platform."""
    return [
        [programs / "ty", "check", "--output-format", "concise"],
        [programs / "ruff", "check", "--isolated", "--no-cache", "--select", "F821", "--output-format", "concise"],
    ]


def faults(path: Path, text: str) -> Iterator[Fault]:
    tree, lines = ast.parse(text), text.splitlines(keepends=True)

    def offset(line: int, byte: int) -> int:
        return sum(map(len, lines[: line - 1])) + len(lines[line - 1].encode()[:byte].decode())

    def replacing(kind: str, node: ast.AST, new: str, name: str = "") -> Fault:
        start, end = offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)
        return Fault(kind, path, text, start, end, new, name)

    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for statement in tree.body if path.name != "__init__.py" else ():
        for alias in statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else ():
            if _bound(alias) in used:
                others = [other for other in statement.names if other is not alias]
                rest = ast.unparse(type(statement)(**vars(statement) | {"names": others})) if others else ""
                yield replacing("dropped import", statement, rest, _bound(alias))
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and (wrong := misspelt(node.id)):
            yield replacing("misspelt name", node, wrong)
        elif isinstance(node, ast.keyword) and node.arg and (wrong := misspelt(node.arg)):
            yield replacing("wrong argument", node, f"{wrong}={ast.get_source_segment(text, node.value)}")
        elif isinstance(node, ast.Call) and node.args and not node.keywords and node.lineno == node.end_lineno:
            yield replacing("wrong argument", node, ast.unparse(ast.Call(node.func, node.args[:-1], [])))
        elif isinstance(node, ast.Await):
            yield replacing("missing await", node, ast.get_source_segment(text, node).removeprefix("await").lstrip())


def is_restored(fault: Fault, text: str, root: Path) -> bool:
    """The code is the same, and a dropped name is the same object at run time, by whichever import."""
    trees = [ast.parse(each) for each in (fault.original, text)]
    code = [[ast.dump(node) for node in tree.body if not _is_import(node)] for tree in trees]
    if code[0] != code[1] or not fault.name:
        return code[0] == code[1]
    statements = [
        "\n".join(ast.unparse(node) for node in tree.body if _is_import(node) and fault.name in map(_bound, node.names))
        for tree in trees
    ]
    return _runs(root, _SAME_OBJECT, ".".join(fault.path.relative_to(root).parts[:-1]), fault.name, *statements)


def loads(path: Path, root: Path) -> bool:
    """No checker sees an import that closes a cycle."""
    return _runs(root, f"import {'.'.join(path.relative_to(root).with_suffix('').parts)}")


def _runs(root: Path, code: str, *arguments: str) -> bool:
    command = [root / ".venv/bin/python", "-B", "-c", code, *arguments]
    return subprocess.run(command, cwd=root, env={}, capture_output=True, timeout=60).returncode == 0


def _is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]
