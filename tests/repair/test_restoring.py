"""Where and how a dropped import is put back."""

from pathlib import Path

import pytest

from lsp_agent.repair.restoring import is_being_weeded_out, restored
from lsp_agent.text.document import Document

GUARDED = "import os\n\nif TYPE_CHECKING:\n    from a import {}\n\nx = 1\n"
FUTURE = "from __future__ import annotations\n"
GO = "package p\n\n{}func f() {{}}\n"

# The file, its earlier text, its present one, and the result if that is not the earlier one. `N` is what is missing.
CASES = [
    ("a.py", "import a\n\nimport b as N\nimport c\n", "import a\n\nimport c\n", None),
    ("a.py", "from a import (\n    M,\n    N,\n)\n", "from a import M\n", None),
    ("a.py", "from a import M, N, O, P\n", "from a import M, P, Q\n", "from a import M, N, P, Q\n"),
    ("a.py", "from a import M, N, O\n", "from a import (\n    M,\n)\n", "from a import (\n    M,\n    N,\n)\n"),
    ("a.py", "from a import M, N\nx = 1\n", "x = 1\n", "from a import N\nx = 1\n"),
    ("a.py", "import a, N\n", "import b\n", "import N\nimport b\n"),
    ("a.py", "import N  # type: ignore\nx = 1\n", "x = 1\n", "import N\nx = 1\n"),
    ("a.py", "import N\nimport effect\nx = 1\n", "x = 1\n", "import N\nx = 1\n"),
    ("a.py", "import N.a\nimport N.b\nN.b.f()\n", "N.b.f()\n", "import N.b\nN.b.f()\n"),
    ("a.py", '"""Old."""\nimport N\nx = 1\n', '"""New."""\nx = 2\n', '"""New."""\nimport N\nx = 2\n'),
    ("a.py", '"""\nimport N\n"""\n', "x = 1\n", "x = 1\n"),
    ("a.py", f"{FUTURE}x = 1\nimport N\n", f"{FUTURE}N.f()\n", f"{FUTURE}import N\nN.f()\n"),
    ("a.py", "import N\nx=1\n", "x = 1\n", "import N\nx = 1\n"),
    ("a.py", "if a:\n f()\n import N\n g()\n", "if a:\n f()\ng()\n", "if a:\n f()\n import N\ng()\n"),
    ("a.py", "import a\r\nimport N\r\n", "import a\r\n", None),
    ("a.py", "import a\nimport N\n", "import a\r\n", "import a\r\nimport N\r\n"),
    ("a.py", GUARDED.format("M, N"), GUARDED.format("M"), None),
    ("a.py", GUARDED.format("N"), "import os\n\nx = 1\n", "import os\n\nx = 1\n"),
    ("a.py", "def f():\n    import N\n    N.g()\n", "def f():\n    N.g()\n", None),
    ("a.ts", 'import D, { N } from "./a";\n', 'import D from "./a";\n', None),
    ("a.ts", "import type { M, N, O } from 'a'\n", "import type { O } from 'a'\n", "import type { N, O } from 'a'\n"),
    ("a.ts", 'import N, { M } from "a";\nf();\n', "f();\n", 'import N from "a";\nf();\n'),
    ("a.ts", 'import { M, type O as N } from "a";\nf();\n', "f();\n", 'import { type O as N } from "a";\nf();\n'),
    ("a.ts", '"use client";\nimport * as N from "a";\n', '"use client";\n', None),
    ("a.ts", 'import "effect";\nimport N from "a";\nf();\n', "f();\n", 'import N from "a";\nf();\n'),
    ("a.go", GO.format('import (\n\t"a"\n\tN "b"\n)\n\n'), GO.format('import (\n\t"a"\n)\n\n'), None),
    ("a.go", GO.format('import "x.com/go-N/v2"\n\n'), GO.format(""), None),
    (
        "a.go",
        GO.format('import (\n\t"a"\n\t"b"\n\t"c/N"\n)\n\n'),
        GO.format('import (\n\t"a"\n)\n\n'),
        GO.format('import (\n\t"a"\n\t"c/N"\n)\n\n'),
    ),
    (
        "a.go",
        GO.format('import (\n\t"a"\n\t"c/N"\n)\n\n'),
        GO.format('import "a"\n\n'),
        GO.format('import (\n\t"a"\n\t"c/N"\n)\n\n'),
    ),
]


@pytest.mark.parametrize(("name", "earlier", "text", "expected"), CASES)
def test_only_the_missing_name_comes_back_and_in_its_place(name, earlier, text, expected):
    assert restored(Path(name), Document(earlier), Document(text), "N", {"N"}).text == (expected or earlier)


@pytest.mark.parametrize(("text", "expected"), [("N(1)\nN(2)\n", False), ("N(2)\n", True), ("N(3)\n", False)])
def test_uses_that_went_with_the_import_show_that_it_may_be_meant_to_go(text, expected):
    assert is_being_weeded_out(Path("a.py"), Document("import N\nN(1)\nN(2)\n"), Document(text), "N") is expected
