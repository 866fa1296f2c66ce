"""The rest of the `lsp` tool, outlines and the project map. Every server's basics are in tests/servers."""

import re

import pytest

from tests.rig.samples import SHOP, fake_server
from tests.rig.scripted_model import call

pytestmark = pytest.mark.usefixtures("unchecked")

SHAPES = """\
    class Shape:
        def area(self) -> int:
            return 0

    class Box(Shape):
        def area(self) -> int:
            return side() ** 2

    def side() -> int:
        return 2

    def report(box: Box) -> int:
        return box.area()
"""


def lsp(operation, **arguments):
    return call("lsp", operation=operation, **arguments)


def test_implementations_and_calls_come_with_their_source(project, calls):
    project.write({"shapes.py": SHAPES})
    implementations, outgoing, both, incomplete = calls(
        [
            lsp("implementation", symbol="Shape.area"),
            lsp("outgoing_calls", symbol="Box.area"),
            lsp("call_hierarchy", symbol="side"),
            lsp("rename", symbol="side"),
        ]
    )
    assert "shapes.py:6\n6\t    def area(self) -> int:\n7\t        return side() ** 2" in implementations
    assert outgoing == "Calls:\nside (shapes.py:9)\n  shapes.py:7:        return side() ** 2"
    assert re.fullmatch(r"Called by:\narea \(shapes.py:6\)\n  shapes.py:7:.*\nCalls:\nnothing.*", both)
    assert incomplete == "Error: rename needs new_name."


def test_a_rename_is_an_ordinary_change(project, model, calls):
    project.write({name: text.replace("\n", "\r\n").encode() for name, text in SHOP.items()})
    rename = lsp("rename", symbol="total", new_name="amount")
    assert calls(rename, mode="plan")[0].startswith("Error: Denied")
    model.script(rename, "Done.")
    assert project.ask()["changed_files"] == ["checkout.py", "prices.py"]
    assert project.read("checkout.py") == SHOP["checkout.py"].replace("total", "amount").replace("\n", "\r\n")


def test_a_quick_fix_is_applied_only_when_it_is_clear_which(project, calls):
    project.write({"a.py": "print(Path)\n", "b.py": "import os\n\nprint(1)\n"})
    choice, chosen, only, none = calls(
        [
            lsp("quick_fix", file_path="a.py", line=1),
            lsp("quick_fix", file_path="a.py", line=1, symbol="import pathlib.Path"),
            lsp("quick_fix", file_path="b.py"),
            lsp("quick_fix", file_path="b.py"),
        ]
    )
    assert "pathlib.Path" in choice
    assert "zipfile.Path" in choice
    assert "ignore" not in choice.lower()
    assert (chosen[:7], only[:7], none) == (
        "Updated",
        "Updated",
        "Error: The language servers offer no fix there. Use edit.",
    )
    assert (project.read("a.py"), project.read("b.py")) == ("from pathlib import Path\nprint(Path)\n", "\nprint(1)\n")


def test_a_fix_that_is_a_servers_command_becomes_a_change_too(project, calls):
    project.configure("check_edits = false\n" + fake_server("good"))
    project.write({"a.fake": "😀 BAD\n"})
    calls(lsp("quick_fix", file_path="a.fake"))
    assert project.read("a.fake") == "😀 good\n"


def test_reading_a_very_large_file_offers_its_outline(project, calls):
    project.write(
        {
            "big.py": "".join(
                f"class C{n}:\n    def method(self):\n" + "        print('padding')\n" * 48 for n in range(200)
            )
        }
    )
    whole, part = calls([call("read", file_path="big.py"), call("read", file_path="big.py", offset=9951, limit=1)])
    assert whole.startswith("1\tclass C0:")
    assert whole.endswith("C199 9951-10000\n  method 9952-10000")
    assert len(whole) < 17_000
    assert part.startswith("9951\tclass C199:\n[Lines")


def test_the_project_map_puts_the_most_used_first_and_keeps_its_budget(project, calls):
    project.write(
        {"zcore.py": "class Engine:\n    def start(self):\n        pass\n\n    def _tune(self):\n        pass\n"}
    )
    project.write(
        {f"use{n}.py": f"from zcore import Engine\n\ndef run{n}():\n    Engine().start()\n" for n in range(80)}
    )
    (result,) = calls(call("use_tool", name="project_map", arguments={"budget": 100}))
    assert result.startswith("zcore.py\n1\tclass Engine:\n2\t    def start(self):\nuse")
    assert result.endswith("of 81 files.]")
    assert len(result) <= 400


def test_a_qualified_name_is_never_taken_for_another_and_a_rename_says_what_it_left(project, calls):
    uses = "from shapes import Box, Shape\n\nShape().area()\narea = Box().area()\n"
    project.write({"shapes.py": SHAPES, "uses.py": uses})
    absent, renamed = calls(
        [
            lsp("rename", symbol=f"{owner}.area", file_path="uses.py", line=4, new_name="size")
            for owner in ("Disc", "Box")
        ]
    )
    assert absent == "Error: `Disc.area` is not in uses.py."
    assert project.read("uses.py").endswith("\narea = Box().size()\n")
    assert "uses.py:4:area = Box().size()" in renamed
