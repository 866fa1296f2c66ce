"""Packages from npm that ship their TypeScript: faults to seed in them, and whether a text is the original again."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from eval.repair.faults import Fault, misspelt

SUFFIX = ".ts"
ERROR = re.compile(r"^(.+?)\((\d+),\d+\): error (TS\d+)", re.MULTILINE)
_OPTIONS = {"strict": True, "noEmit": True, "target": "es2022", "module": "esnext", "moduleResolution": "bundler"}
_IMPORT = re.compile(r"""^import (?:type )?\{([^}]*)\} from ['"]([^'"]+)['"];?\n""", re.MULTILINE)
_CALL = re.compile(r"^ +(?:return |const \w+ = )?(\w+)\(([\w, .]+)\)", re.MULTILINE)


def install(requirement: str, folder: Path) -> Path:
    command = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, requirement]
    subprocess.run(command, check=True, stdout=sys.stderr)
    package = folder / "node_modules" / requirement.rpartition("@")[0]
    shutil.copytree(package / "src", folder / "src", ignore=shutil.ignore_patterns("tsconfig*", "*.js"))
    shutil.rmtree(package)
    (folder / "tsconfig.json").write_text(json.dumps({"compilerOptions": _OPTIONS, "include": ["src"]}))
    return folder / "src"


def checkers(programs: Path) -> list[list[str | Path]]:
    return [["tsc", "--pretty", "false"]]


def faults(path: Path, text: str) -> Iterator[Fault]:
    for statement in _IMPORT.finditer(text):
        names = [name.strip() for name in statement[1].split(",") if name.strip()]
        for name in filter(str.isidentifier, names):
            others = ", ".join(other for other in names if other != name)
            rest = others and statement[0].replace(statement[1], f" {others} ")
            yield Fault("dropped import", path, text, *statement.span(), rest, name)
    for call in _CALL.finditer(text):
        if wrong := misspelt(call[1]):
            yield Fault("misspelt name", path, text, *call.span(1), wrong)
        yield Fault("wrong argument", path, text, *call.span(2), call[2].rpartition(",")[0])
    for keyword in re.finditer(r"(?<=[=(] )await |(?<=\()await ", text):
        yield Fault("missing await", path, text, *keyword.span(), "")


def is_restored(fault: Fault, text: str, root: Path) -> bool:
    """The code is the same, and each name comes from the same file."""

    def parts(source: str) -> tuple[str, set[tuple[str, str]]]:
        return "".join(_IMPORT.sub("", source).split()), {
            (name, os.path.normpath(fault.path.parent / statement[2].removesuffix(".js")))
            for statement in _IMPORT.finditer(source)
            for name in re.findall(r"\w+", statement[1])
            if name != "type"
        }

    return parts(fault.original) == parts(text)


def loads(path: Path, root: Path) -> bool:
    """Not tried, as the sources would have to be built."""
    return True
