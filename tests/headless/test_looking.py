"""read, grep, glob, lsp and the deferred tools."""

import re

import pytest

from tests.rig.samples import SHOP, bash
from tests.rig.scripted_model import call
from tests.rig.waiting import fifo

pytestmark = pytest.mark.usefixtures("unchecked")


def test_read_pages_through_a_file(project, calls):
    project.write({"a.txt": "".join(f"line {n}\n" for n in range(1, 5001)), "empty": "", "sub/b": ""})
    middle, first, empty, folder = calls(
        [
            call("read", file_path="a.txt", offset=10, limit=2),
            *(call("read", file_path=name) for name in ("a.txt", "empty", ".")),
        ]
    )
    assert middle == "10\tline 10\n11\tline 11\n[Lines 10-11 of 5000. Continue with offset 12.]"
    last, following = re.search(r"line (\d+)\n\[.* offset (\d+)", first).groups()
    assert int(following) == int(last) + 1
    assert (empty, folder) == ("(empty file)", "a.txt\nempty\nsub/")


def test_read_explains_what_it_cannot_show(project, calls):
    project.write({"image": b"\x89PNG\0\0", "short": "x\n"})
    fifo(project / "pipe")
    results = calls(
        [
            *(call("read", file_path=name) for name in ("image", "absent", "pipe", "a\0b")),
            call("read", file_path="short", offset=5),
        ]
    )
    for result, said in zip(
        results, ["binary", "does not exist", "not a regular file", "not a file name", "only 1 lines"], strict=True
    ):
        assert result.startswith("Error: ")
        assert said in result


def spilled(request):
    return re.search(r"All of it is in (\S+): read on from offset (\d+)", request.results[0]).groups()


def test_long_output_is_spilled_whole_and_needs_no_approval_to_read(project, model):
    model.script(bash("seq 6000000"), "Done.")
    project.ask("--mode", "yolo")
    shown = model.requests[1].results[0]
    path, offset = spilled(model.requests[1])
    assert shown.startswith("1\n2\n")
    assert shown.endswith("\n6000000")
    assert f"\n{int(offset) - 1}\n\n[" in shown
    assert len(shown) < 20_000

    model.script(
        [call("read", file_path=path, offset=5_000_000, limit=1), call("grep", pattern="^424242$", path=path)], "Done."
    )
    assert project.ask("--continue", "--mode", "plan")["denied"] == []
    assert model.requests[-1].results[0].startswith("5000000\t5000000\n")
    assert model.requests[-1].results[1].endswith(":424242:424242")


def test_a_line_longer_than_a_page_can_be_read_to_its_middle(project, calls):
    project.write({"min.js": "x" * 50_500 + "NEEDLE" + "y" * 50_000})
    (page,) = calls(
        call("read", file_path="min.js"), lambda request: call("read", file_path=spilled(request)[0], offset=20)
    )
    assert "NEEDLE" in page


def test_grep_and_glob_respect_ignore_files(project, calls):
    project.write(
        dict.fromkeys(
            ["a.py", "src/b.py", "src/c.ts", "built.py", "out/d.py", ".github/e.yml", ".git/f.py"], "needle\n"
        )
    )
    project.write({".gitignore": "built.py\nout/\n", "crlf.txt": b"needle\r\n", "app/[id]/page": ""})
    assert calls(
        [
            call("grep", pattern="need.e$"),
            call("grep", pattern="needle", glob="*.py"),
            call("grep", pattern="needle", glob="src/*.{ts,js}"),
            call("grep", pattern="needle", path="built.py"),
            call("grep", pattern="--absent"),
            call("glob", pattern="**/*.py"),
            call("glob", pattern="*.ts", path="src"),
            call("glob", pattern="src/*.py", path="src"),
            call("glob", pattern="app/[id]/*"),
            call("glob", pattern="*.rs"),
        ]
    ) == [
        ".github/e.yml:1:needle\na.py:1:needle\ncrlf.txt:1:needle\nsrc/b.py:1:needle\nsrc/c.ts:1:needle",
        "a.py:1:needle\nsrc/b.py:1:needle",
        "src/c.ts:1:needle",
        "built.py:1:needle",
        "No matches.",
        "a.py\nsrc/b.py",
        "src/c.ts",
        "src/b.py",
        "app/[id]/page",
        "No files match.",
    ]


def test_a_bad_pattern_is_explained(calls):
    (result,) = calls(call("grep", pattern="f("))
    assert "unclosed group" in result


def test_lsp_finds_symbols_by_name(project, calls):
    project.write(
        SHOP
        | {
            "shapes.py": "class Box:\n    def area(self):\n        return 1\n\n"
            "class Disc:\n    def area(self):\n        return '😀' + 2, Box().area()\n"
        }
    )
    by_name, from_use, references, qualified, ambiguous, by_line, absent, problems = calls(
        [
            call("lsp", operation="definition", symbol="total"),
            call("lsp", operation="definition", symbol="total", file_path="checkout.py"),
            call("lsp", operation="references", symbol="total"),
            call("lsp", operation="references", symbol="Box.area"),
            call("lsp", operation="definition", symbol="area"),
            call("lsp", operation="definition", symbol="area", file_path="shapes.py", line=7),
            call("lsp", operation="references", symbol="nothing"),
            call("lsp", operation="diagnostics"),
        ]
    )
    assert by_name == from_use == "prices.py:1\n1\tdef total(items: list[int]) -> int:\n2\t    return sum(items)"
    assert [line.rsplit(":", line.count(":") - 1)[0] for line in references.splitlines()] == [
        "checkout.py:1",
        "checkout.py:5",
        "prices.py:1",
    ]
    assert re.findall(r"shapes.py:(\d)", qualified) == ["2", "7"]
    assert "declared at shapes.py:2, shapes.py:6" in ambiguous
    assert by_line.startswith("shapes.py:2\n")
    assert "`nothing` is not in the project" in absent
    assert problems.startswith("shapes.py:7:16: error: ")


def test_a_deferred_tool_is_found_and_called_without_changing_the_prompt(project, model, calls):
    todos = [{"content": "Look", "status": "completed"}, {"content": "Leap"}]
    calls(call("tool_search", query="plan checklist"), call("use_tool", name="todo", arguments={"todos": todos}))
    assert "todo" not in [tool["function"]["name"] for tool in model.requests[0].body["tools"]]
    assert '"enum": ["completed", "in_progress", "pending"]' in model.requests[1].results[0]
    model.script(call("todo"), "Done.")
    project.ask("--continue")
    assert model.requests[2].results == model.requests[-1].results == ["[x] Look\n[ ] Leap"]
    assert all(request.extends_previous for request in model.requests)
