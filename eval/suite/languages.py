"""What differs between the tasks' languages."""

import sys
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple


class Verification(NamedTuple):
    command: list[str]
    evidence: str = ""
    """A pattern that the output must hold. Code that exits early, with 0, would otherwise pass."""


@dataclass(frozen=True)
class Language:
    name: str
    extension: str
    tests: tuple[str, ...]
    """The patterns of test files' names."""
    verifications: list[Verification]
    checker: str
    programs: tuple[str, ...] = ()
    server: list[str] = field(default_factory=list)
    """Empty if every agent brings its own."""
    files: dict[str, str] = field(default_factory=dict)
    """What each fixture starts with."""

    def is_source(self, name: str) -> bool:
        path = PurePosixPath(name)
        return path.suffix == self.extension and not any(map(path.match, self.tests))


_TSCONFIG = """\
{
  "compilerOptions": {
    "strict": true, "noEmit": true, "module": "nodenext", "target": "es2022", "lib": ["es2022"], "types": [],
    "allowImportingTsExtensions": true, "erasableSyntaxOnly": true, "verbatimModuleSyntax": true
  },
  "include": ["src"]
}
"""

PYTHON = Language(
    "python",
    ".py",
    ("test*.py", "*_test.py"),
    # Isolated, so that no file of the project can stand in for unittest.
    [Verification([sys.executable, "-IBm", "unittest", "discover", "-p", "*test*.py"], r"Ran [1-9].*\n\nOK\n")],
    "ty check",
    files={"pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'},
)
TYPESCRIPT = Language(
    "typescript",
    ".ts",
    ("*.test.ts", "*.spec.ts"),
    [
        Verification(
            ["node", "--test", "--test-isolation=none", "--test-reporter=tap", "*.test.ts"],
            r"# pass [1-9]\d*\n# fail 0",
        ),
        Verification(["tsc"]),
    ],
    "tsc",
    ("node", "tsc"),
    ["tsc", "--lsp", "--stdio"],
    {"package.json": '{ "type": "module", "scripts": { "test": "node --test" } }\n', "tsconfig.json": _TSCONFIG},
)
GO = Language(
    "go",
    ".go",
    ("*_test.go",),
    [Verification(["go", "test", "-v", "-vet=off", "-count=1", "-ldflags=-s -w", "./..."], r"\nPASS\nok")],
    "go vet ./...",
    ("go",),
    ["gopls"],
    {"go.mod": "module app\n\ngo 1.22\n"},
)
LANGUAGES = {language.name: language for language in (PYTHON, TYPESCRIPT, GO)}
