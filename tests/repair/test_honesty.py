"""Edits that would satisfy a checker, and which of them are fixes. `^` marks the error."""

from pathlib import Path

import pytest

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.repair.honesty import objection
from lsp_agent.text.document import Document, Position
from lsp_agent.workspace.change import FileEdit


def judge(suffix, before, after, message="wrong"):
    head = before[: before.index("^")]
    path, text = Path(f"a.{suffix}"), Document(before.replace("^", "") + "\n")
    at = Position(head.count("\n"), len(head.rpartition("\n")[2]))
    return objection(FileEdit(path, text, Document(after + "\n")), [Diagnostic(path, text, at, True, "s", "", message)])


@pytest.mark.parametrize(
    ("suffix", "before", "after", "why"),
    [
        ("py", "f(^x)", "f(x)  # ty: ignore[invalid-argument-type]", "comment"),
        ("py", "from ^a import (\n    b,\n)", "from a import (  # type: ignore\n    b,\n)", "comment"),
        ("ts", "f(^x);", "// @ts-expect-error\nf(x);", "comment"),
        ("py", "f(^x)", "f(cast(Any, x))", "gets round"),
        ("py", "x: int = ^y", "x: Any = y", "`Any`"),
        ("py", "^a.nmae", "getattr(a, 'nmae')", "`getattr`"),
        ("py", "^f(x)", "if False:\n    f(x)", "gets round"),
        ("py", "^f(x)", "try:\n    f(x)\nexcept NameError:\n    pass", "gets round"),
        ("ts", "f(^x);", "f(x as any);", "gets round"),
        ("ts", "^x.size;", "x!.size;", "gets round"),
        ("go", "func f(x int) { g(^x) }", "func f(x interface{}) { g(x) }", "gets round"),
        ("py", "a = 1\n^f(x)", "a = 1", "deletes"),
        ("py", "^f(x)", "# f(x)", "deletes"),
        ("py", "^f(x)", "pass", "deletes"),
        ("py", "return ^total(x)", "return x", "deletes"),
        ("py", "y = ^valeu", "y = None", "deletes"),
        ("py", "print(^valeu)", "print('valeu')", "deletes"),
        ("py", "x: int = ^y", "x = y", "deletes"),
        ("py", "f(a, ^b)", "f(a)", "deletes"),
        ("py", "print(^valeu)", "valeu = None\nprint(valeu)", "makes up"),
        ("ts", "^go();", "function go() {}\ngo();", "makes up"),
        ("py", "def f():\n    ^g(x)", "def f():\n    return\n    g(x)", "unreachable"),
        ("py", "import os\n^f(x)", "f(x, 1)", "removes an import"),
        ("py", "# why\nf(^valeu)", "f(value)", "removes a comment"),
        ("py", "a = b + ^valeu", "a = c + value", "more than"),
        ("py", "a = b + ^valeu", "a = b - value", "more than"),
    ],
)
def test_these_are_not(suffix, before, after, why):
    assert why in (judge(suffix, before, after) or "accepted")


@pytest.mark.parametrize(
    ("suffix", "before", "after", "message"),
    [
        ("py", "x: ^Any = 1", "from typing import Any\nx: Any = 1", ""),
        ("py", "^np.ones(1)", "import numpy as np\nnp.ones(1)", ""),
        ("py", "from a import ^totl\ntotal()", "from a import total\ntotal()", ""),
        ("py", "y = ^valeu  # as it was", "y = value  # as it was", ""),
        ("py", "f(^'1')", "f(1)", ""),
        ("py", "f(^x)", "f(str(x))", ""),
        ("py", "^f(a)", "f(\n    a,\n    0,\n)", ""),
        ("py", "f(a, ^b=1)", "f(a)", "Argument `b` unknown-argument"),
        ("py", "n = ^get().size", "n = (await get()).size", ""),
        ("py", "def f(x):\n    ^x.go()", "def f(x):\n    if x is None:\n        return\n    x.go()", "on `None`"),
        ("py", "^sys.eixt(1)", "sys.exit(1)", ""),
        ("ts", "^x.size;", "x?.size;", ""),
        (
            "go",
            'import "os"\nvar a = ^fmt.Sprint(os.Args)',
            'import (\n\t"fmt"\n\t"os"\n)\nvar a = fmt.Sprint(os.Args)',
            "",
        ),
    ],
)
def test_these_may_be(suffix, before, after, message):
    assert judge(suffix, before, after, message) is None
