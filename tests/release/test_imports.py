"""Whatever a system can come to import is there: in its Python, or among the dependencies declared for it.

The source is read and not run, so that imports inside functions count, as does code for other systems.
"""

import ast
import functools
import sys
import tomllib
from importlib.metadata import packages_distributions
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.rig.project import REPOSITORY

_WINDOWS_ONLY = {"msvcrt", "winreg", "winsound", "_winapi"}
_UNIX_ONLY = {"curses", "fcntl", "grp", "posix", "pty", "pwd", "readline", "resource", "syslog", "termios", "tty"}
_MISSING = {"linux": _WINDOWS_ONLY, "darwin": _WINDOWS_ONLY, "win32": _UNIX_ONLY}
_RUNS_IN_ANOTHER_ENVIRONMENT = "lsp_agent.language.multilspy_script"


@functools.cache
def modules():
    return {
        ".".join(path.relative_to(REPOSITORY).with_suffix("").parts): ast.parse(path.read_bytes())
        for path in (REPOSITORY / "lsp_agent").rglob("*.py")
    }


@functools.cache
def providers():
    return {name: set(map(canonicalize_name, found)) for name, found in packages_distributions().items()}


def declared(system):
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = [line for extra, lines in project["optional-dependencies"].items() if extra != "dev" for line in lines]
    wanted = map(Requirement, [*project["dependencies"], *extras])
    return {
        canonicalize_name(each.name)
        for each in wanted
        if not each.marker or each.marker.evaluate({"sys_platform": system})
    }


def holds(test, system):
    """None unless the system decides it."""
    if not (isinstance(test, ast.Compare) and ast.unparse(test.left) == "sys.platform"):
        return None
    return eval(ast.unparse(test), {"sys": SimpleNamespace(platform=system)})


def is_for(tree, system):
    """A module for one system asserts so."""
    return all(holds(node.test, system) is not False for node in tree.body if isinstance(node, ast.Assert))


def imports(nodes, system):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.If) and (taken := holds(node.test, system)) is not None:
            yield from imports(node.body if taken else node.orelse, system)
        elif not isinstance(node, ast.expr):
            yield from imports(ast.iter_child_nodes(node), system)


@pytest.mark.parametrize("system", _MISSING)
def test_every_import_is_there(system):
    foreign = {name for name, tree in modules().items() if not is_for(tree, system)}
    dependencies = declared(system)
    packages = {name for name, found in providers().items() if found & dependencies}
    # A distribution may only gather others, one of which holds the package of its name.
    packages |= {name for name in providers() if canonicalize_name(name) in dependencies}
    present = {"lsp_agent", *packages, *sys.stdlib_module_names} - _MISSING[system]
    absent = {
        f"{name} imports {imported}"
        for name, tree in modules().items()
        if name not in {*foreign, _RUNS_IN_ANOTHER_ENVIRONMENT}
        for imported in imports(tree.body, system)
        if imported in foreign or imported.partition(".")[0] not in present
    }
    assert not absent, "\n".join(sorted(absent))
