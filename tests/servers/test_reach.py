"""Which files a change to a Python module reaches."""

from types import SimpleNamespace

import pytest

from lsp_agent.language.reach import find_reach
from lsp_agent.system.processes import Processes
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.search import Search

SEALED = "def f() -> int:\n    return 1\n"
USER = {"b": "from p.a import x"}

# `p/a.py` before its 1 becomes a 2, the other files, and those that are reached. None is for any file.
CASES = [
    ("x = 1\ny = 0", USER | {"c": "from p.a import y", "d": "from q import x, a"}, "b"),
    ("y = 1\n(x, z) = [\ny, 0]", USER, "b"),
    ("y = 1\n@wrap(y)\ndef x(): ...", USER, "b"),
    ("y = 1\nclass x:\n    z: 'y'", USER, "b"),
    ("x = 0\ndef f() -> None:\n    global x\n    x = 1", USER, "b"),
    ("class x:\n    def f(self) -> None:\n        self.y = 1", USER, "b"),
    ("if 1:\n    pass\nelse:\n    from q import x", USER, "b"),
    ("x = f()\nassert x is 1", USER, "b"),
    ("x = 0\n__all__ = ['x1']", {"b": "from p.a import *"}, "b"),
    ("y = (\ndef x(n=1): ...", USER, "b"),
    (SEALED, {"b": "from p.a import f"}, ""),
    ("def f():\n    return 1", {"b": "from p.a import f"}, "b"),
    ('def x():\n    """1"""\n    # 1', USER, ""),
    ("from q import x, y1", USER, ""),
    ("x = 1", {"p/b": "from .a import (\n  x as y,  # z\n)", "c": "from p.b import y"}, "c p/b"),
    ("x = 1", {"p/__init__": "from .a import *", "p/s/b": "from .. import x"}, "p/__init__ p/s/b"),
    ("x = 1", {"b": "import p.a\ny = f'{p.a.x}'\nz = p.a.z", "c": "from b import y", "d": "from b import z"}, "b c"),
    ("x = 1", {"p/b": "from . import a as m", "c": "from p.b import m\nm.x"}, "c p/b"),
    ("x = 1", {"b": "from p.a import x\ndef g() -> int:\n    return x", "c": "from b import g"}, "b"),
    ("x = 1", {"t/conftest": "from p.a import x\ndef y(): return x", "t/b": "def test(y): ..."}, "t/b t/conftest"),
    ("from q1 import *", {}, None),
    ("def __getattr__(name): return 1", {}, None),
]


@pytest.mark.parametrize(("before", "others", "expected"), CASES)
async def test_a_change_reaches_the_files_whose_types_may_follow_from_it(tmp_path, before, others, expected):
    workspace, processes, after = Workspace(tmp_path), Processes(()), before.replace("1", "2")
    root = workspace.root
    for name, text in (others | {"p/a": after}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.py").write_text(text + "\n")
    server = SimpleNamespace(
        workspace=workspace,
        launch=SimpleNamespace(root=root),
        spec=SimpleNamespace(extensions=(".py",)),
        owns=lambda path: path.stem != "a",
    )
    edit = FileEdit(root / "p/a.py", Document(before), Document(after))
    reach = await find_reach(Search(workspace, processes), server, [edit])
    await processes.close()
    assert (reach if reach is None else " ".join(sorted(workspace.name(path)[:-3] for path in reach))) == expected
