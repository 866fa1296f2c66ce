"""Find the test runner of a folder, and the command that runs it."""

import contextlib
import json
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_agent.tools.testing.reports import Report, read_cargo, read_go, read_jest, read_pytest, read_tap

Kind = Literal["pytest", "npm", "go", "cargo"]


class Runner(NamedTuple):
    command: Sequence[str]
    """As a person would write it, so that the user's rules for `bash` fit it."""
    read: Callable[[str], Report] | None
    node_options: Sequence[str] = ()
    """Node takes no option after a file's name, which a `test` script may end in."""

    @property
    def script(self) -> str:
        command = shlex.join(self.command)
        options = " ".join(json.dumps(option, ensure_ascii=False) for option in self.node_options)
        return f'NODE_OPTIONS="$NODE_OPTIONS "{shlex.quote(options)} {command}' if options else command


def _pytest(folder: Path, pattern: str, target: str) -> Runner:
    pythons = (f"{name}/{inner}" for name in (".venv", "venv") for inner in ("bin/python", "Scripts/python.exe"))
    python = next((name for name in pythons if (folder / name).exists()), None)
    options = ["--verbosity=0", "--tb=short", "--color=no", *([f"-k={pattern}"] if pattern else [])]
    return Runner([*([python, "-m"] if python else []), "pytest", *options, *filter(None, [target])], read_pytest)


def _npm(folder: Path, pattern: str, target: str) -> Runner:
    script = _test_script(folder)
    chosen = [*([f"--testNamePattern={pattern}"] if pattern else []), *filter(None, [target.removeprefix("./")])]
    if re.search(r"\bvitest\b", script):
        return Runner(["npm", "test", "--", "--run", "--reporter=tap-flat", *chosen], read_tap)
    if re.search(r"\bjest\b|react-scripts test", script):
        return Runner(["npm", "test", "--", "--json", "--watchAll=false", *chosen], read_jest)
    if re.search(r"\s--test\b", script) and "--test-reporter" not in script:
        options = ["--test-reporter=tap", *([f"--test-name-pattern={pattern}"] if pattern else [])]
        files = f"{target}/**/*.test.*" if (folder / target).is_dir() else target
        return Runner(["npm", "test", *(["--", files] if target else [])], read_tap, options)
    return Runner(["npm", "test"], None)


def _go(folder: Path, pattern: str, target: str) -> Runner:
    packages = target.rpartition("/")[0] if (folder / target).is_file() else f"{target or '.'}/..."
    return Runner(["go", "test", "-json", *([f"-run={pattern}"] if pattern else []), packages], read_go)


def _cargo(folder: Path, pattern: str, target: str) -> Runner:
    own_binary = re.fullmatch(r"\./tests/(\w[\w-]*)\.rs", target)
    options = ["--no-fail-fast", "--message-format=short", *([f"--test={own_binary[1]}"] if own_binary else [])]
    return Runner(["cargo", "test", *options, *(["--", "--", pattern] if pattern else [])], read_cargo)


RUNNERS: dict[Kind, Callable[[Path, str, str], Runner]] = {"cargo": _cargo, "go": _go, "pytest": _pytest, "npm": _npm}
_PYTHON_PROJECT = ("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "setup.py", "tox.ini")
_PYTHON_TESTS = ("conftest.py", "test_*.py", "*_test.py", "test*/test_*.py", "test*/*/test_*.py", "test*/*_test.py")


def find_runners(start: Path, root: Path, wanted: Kind | None) -> tuple[Path, list[Kind]]:
    """The nearest folder that has any, from `start` up to the root, and which those are."""
    folders = [folder for folder in (start, *start.parents) if folder.is_relative_to(root) and folder.is_dir()]
    for folder in folders:
        loose_tests = folder == root and any(any(each.glob(name)) for each in folders for name in _PYTHON_TESTS)
        signs: dict[Kind, bool] = {
            "cargo": (folder / "Cargo.toml").exists(),
            "go": (folder / "go.mod").exists(),
            "pytest": loose_tests or any((folder / name).exists() for name in _PYTHON_PROJECT),
            "npm": bool(_test_script(folder)),
        }
        if kinds := [kind for kind, found in signs.items() if found and wanted in (None, kind)]:
            return folder, kinds
    return root, []


def _test_script(folder: Path) -> str:
    """With the scripts that it calls."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        scripts = json.loads((folder / "package.json").read_bytes())["scripts"]
        called = re.findall(r"(?:npm|pnpm|yarn)(?: run)? ([\w:-]+)", scripts["test"])
        if "no test specified" not in scripts["test"]:
            return " ".join([scripts["test"], *(scripts.get(name, "") for name in called)])
    return ""
