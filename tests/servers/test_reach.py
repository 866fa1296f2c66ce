"""Which files a change to a Python module reaches."""

from pathlib import Path

from lsp_agent.config.settings import Settings
from lsp_agent.language.python_modules import Module
from lsp_agent.language.reach import find_reach
from lsp_agent.runtime.project import Project
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import Workspace

USER = {"b": "from p.a import x"}
# With so many files that name the module, they are searched and not all read.
CROWD = {f"crowd{number}": "from p import a\na.y" for number in range(6)}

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
    ("x = 0\n__all__.append('x1')", {"b": "from p.a import *"}, "b"),
    ("y = (\ndef x(n=1): ...", USER, "b"),
    ("def f():\n    return 1", {"b": "from p.a import f"}, ""),
    ('def x():\n    """1"""\n    # 1', USER, ""),
    ("from q import x, y1", USER, ""),
    ("x = 1", {"p/b": "from .a import (\n  x as y,  # z\n)", "c": "from p.b import y"}, "c p/b"),
    ("x = 1", {"p/__init__": "from .a import *", "p/s/b": "from .. import x"}, "p/__init__ p/s/b"),
    ("x = 1", {"b": "import p.a\ny = f'{p.a.x}'\nz = p.a.z", "c": "from b import y", "d": "from b import z"}, "b c"),
    ("x = 1", {"p/b": "from . import a as m", "c": "from p.b import m\nm.x"}, "c p/b"),
    ("x = 1", {"b": "from p.a import x\ndef g() -> int:\n    return x", "c": "from b import g"}, "b"),
    ("x = 1", {"t/conftest": "from p.a import x\ndef y() -> x: ...", "t/b": "def test(y): ..."}, "t/b t/conftest"),
    ("x = 1", {"b": "from p import a\nm = a", "c": "from b import m\nm.x"} | CROWD, "b c"),
    ("x = 1", {"b": "from p import (\n  a,\n)\nf(a)", "c": "import p.a\nf(p.a, 0)"} | CROWD, "b c"),
    ("x = 1", {"b": "m = import_module('p.a')", "c": "from b import m"} | CROWD, "b c"),
    ("x = 1", {"b": "from p import a", "c": "from b import a  as m"} | CROWD, "c"),
    ("x = 1", {"b": "from p.a \\\n  import x", "c": "from p.a import  *"} | CROWD, "b c"),
    ("x = 1", {"p/lib": "from .a import x", "p/b": "from .lib import x"}, "p/b p/lib"),
    ("x = 1", {"ignored": "from p.a import x", "b": "from ignored import x"}, "b ignored"),
    ("class k: ...\nk.v = 1\nx = k.v", USER, "b"),
    ("x = []\nx.append(1)", USER, "b"),
    ("x = []\ny: list[T1] = x", USER, "b"),
    ("x = 0\ny = x + 1", USER, ""),
    ("from q import x\nif not x:\n    fail1()", USER, "b"),
    ("class x:\n    def f(self):\n        self.y: T1", USER, "b"),
    ("class x:\n    def f(self):\n        z = self.y = 1", USER, "b"),
    ("class x:\n    def f(self):\n        if g(): z, (self.y, w) = h(1)", USER, "b"),
    ("class x:\n    def f(self):\n        g(self.y, z=1)", USER, ""),
    ("class x(Protocol):\n    def f(self):\n        raise NotImplementedError(1)", USER, "b"),
    ("__all__ = ['x1']", {"b": "from p import a\n__all__ = a.__all__"}, None),
    ('def f():\n    """1\nx = 0', USER, "b"),
    ("x = 1", {"__builtins__": "from p.a import x"}, None),
    ('def f():\n    f"{d["("]}"\nx = 1', USER, "b"),
    ("from q1 import *", {}, None),
    ("def __getattr__(name): return 1", {}, None),
]


async def test_a_change_reaches_the_files_whose_types_may_follow_from_it(tmp_path, monkeypatch):
    monkeypatch.setenv("LSP_AGENT_HOME", str(tmp_path / "home"))
    (tmp_path / "project").mkdir()
    (tmp_path / "project/.gitignore").write_text("ignored.py\n")
    project = Project(workspace := Workspace(tmp_path / "project"))
    await project.pool.configure(Settings())
    server, path, wrong = project.pool.serving(workspace.root / "a.py")[0], workspace.root / "p/a.py", []
    try:
        await server.ready()
        for before, others, expected in CASES:
            after = before.replace("1", "2")
            files = {workspace.root / f"{name}.py": text for name, text in others.items()} | {path: after}
            for file, text in files.items():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text + "\n")
            reach = await find_reach(project.search, server, [FileEdit(path, Document(before), Document(after))])
            names = reach and " ".join(sorted(workspace.name(each)[:-3] for each in reach if each != path))
            wrong += [(before, others, names)] if names != expected else []
            for file in files:
                file.unlink()
    finally:
        await project.close()
    assert wrong == []


def test_an_import_that_moves_to_another_branch_differs():
    texts = ("if a:\n  import b\n  import x\nelse:\n  import c", "if a:\n  import b\nelse:\n  import x\n  import c")
    before, after = (Module(Path("a.py"), each, infers_results=False) for each in texts)
    assert before.differing_names(after) == {"x"}


async def test_where_mentions_are_too_many_to_list_a_file_is_given_every_word(tmp_path, monkeypatch):
    monkeypatch.setattr("lsp_agent.workspace.search.MAX_OUTPUT_BYTES", 2000)
    for name, text in {"a.py": "one\n" * 1000, "b.py": "two\n", "c.py": "three\n"}.items():
        (tmp_path / name).write_text(text)
    project = Project(workspace := Workspace(tmp_path))
    try:
        found = await project.search.mentions(["one", "two"], workspace.root, [".py"])
    finally:
        await project.close()
    assert found == {str(workspace.root / name): {"one", "two"} for name in ("a.py", "b.py")}


def test_a_body_matters_to_a_checker_that_infers_results_unless_the_result_is_annotated():
    text = "def f():\n    return 1\ndef g() -> int:\n    return 1\n"
    before, after = (Module(Path("a.py"), each, infers_results=True) for each in (text, text.replace("1", "2")))
    assert before.differing_names(after) == {"f"}
