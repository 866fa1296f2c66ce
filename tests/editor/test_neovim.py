"""The real Neovim, without the plugin and configured as the docs say, with the real ty."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.rig.project import EXECUTABLE, REPOSITORY, real_program
from tests.rig.samples import SHOP, bash, break_the_caller, edit, patch, repair_the_caller
from tests.rig.scripted_model import call


@pytest.fixture
def neovim(project):
    def run(file, **scenario):
        (config,) = re.findall(r"```lua\n(.*?)```", (REPOSITORY / "docs" / "editors.md").read_text(), re.DOTALL)
        (project.home / "init.lua").write_text(config + Path(__file__).with_name("neovim_user.lua").read_text())
        project.write({"pyproject.toml": ""})
        report = project.home / "report.json"
        environment = project.environment | {
            "PATH": os.pathsep.join([str(Path(EXECUTABLE).parent), project.environment["PATH"]]),
            "LANG": "C.UTF-8",
            "SCENARIO": json.dumps({"report": str(report), "mode": "yolo", **scenario}),
        }
        command = [real_program("nvim"), "--headless", "-n", "-i", "NONE", "-u", project.home / "init.lua", file]
        subprocess.run(command, cwd=project.root, env=environment, stdin=subprocess.DEVNULL, timeout=60, check=True)
        return json.loads(report.read_text())

    return run


def test_the_agent_repairs_an_unopened_caller_while_the_user_types(project, model, neovim):
    project.write(SHOP)

    def read_until_the_typing_shows(request):
        if "unsaved: aé😀" in request.news:
            model.script(repair_the_caller(), "Added the tax.")
            return break_the_caller()
        model.script(read_until_the_typing_shows)
        return call("read", file_path="prices.py")

    project.configure("max_steps = 5000")
    model.script(read_until_the_typing_shows)
    seen = neovim("prices.py", mode="agent", keys="ggO# unsaved: ", keep_typing=True)

    broken, repaired = model.requests[-2:]
    assert "checkout.py:5:12: error: No argument provided for required parameter `tax`" in broken.news
    assert '<check status="clean">' in repaired.news
    assert seen["lines"] == [
        f"# unsaved: {seen['typed']}",
        "def total(items: list[int], tax: int) -> int:",
        "    return sum(items)",
    ]
    assert project.read("prices.py") == SHOP["prices.py"]
    assert project.read("checkout.py").endswith("total([1, 2], 0)\n")
    assert seen["buffers"] == 1
    assert [question.splitlines()[-1].split("?")[0] for question in seen["questions"]] == [
        "lsp-agent: Allow edit prices.py",
        "lsp-agent: Allow edit checkout.py",
    ]
    assert {"prices.py +1 -1", "check: errors", "check: clean"} < set(seen["progress"])
    assert seen["message"] == "Not saved: prices.py. Save with :wall\nAdded the tax."


def test_many_edits_land_once_each_under_continuous_typing(project, model, neovim):
    project.write({"a.py": "first = 0\n\nmiddle = 0\n\nlast = 0\n"})
    model.script(
        *(patch("*** Update File: a.py", " first = 0", "+# top", "@@", " last = 0", "+# end") for _ in range(8)),
        "Done.",
    )
    seen = neovim("a.py", keys="3GA  # ", keep_typing=True)
    assert seen["lines"] == [
        "first = 0",
        *["# top"] * 8,
        "",
        f"middle = 0  # {seen['typed']}",
        "",
        "last = 0",
        *["# end"] * 8,
    ]


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a = 1\r\nb = 2\r\n", "b = 2", "b = 2\nc = 3", b"a = 1\r\nb = 2\r\nc = 3\r\n"),
        (b"a = 1\nb = 2", "b = 2", "b = 2\nc = 3", b"a = 1\nb = 2\nc = 3"),
        (b"a = 1\nb = 2\n", "b = 2\n", "", b"a = 1\n"),
        (b"\xef\xbb\xbfa = 1\n", "a = 1", "b = 2\na = 1", b"\xef\xbb\xbfb = 2\na = 1\n"),
        (b"# caf\xe9\na = 1\n", "a = 1", "a = 2", b"# caf\xe9\na = 2\n"),
        (b"a = 1\r\nb = 2\nc = 3\r\n", "a = 1", "a = 4", b"a = 4\r\nb = 2\nc = 3\r\n"),
        (b"", "", "a = 1\n", b"a = 1\n"),
    ],
    ids=["CRLF", "no final newline", "last line removed", "BOM", "Latin-1", "mixed endings", "empty"],
)
def test_a_command_sees_an_edited_buffer_in_the_files_own_bytes(project, model, neovim, before, old, new, after):
    project.write({"a.py": before})
    model.script([edit("a.py", old, new), bash("cp a.py seen")], "Done.")
    seen = neovim("a.py", afterwards="set nofixeol | wall!")
    assert (project / "seen").read_bytes() == after, model.requests[1].results
    assert (project / "a.py").read_bytes() == after
    assert seen["message"].startswith("Already on disk: a.py. Save with :wall!")


def test_a_buffer_follows_a_command_while_the_user_types(project, model, neovim):
    project.write({"a.py": "a = 1\n\nb = 2\n"})
    model.script(bash("sed -i s/2/3/ a.py"), "Done.")
    seen = neovim("a.py", keys="A  # ", keep_typing=True)
    assert seen["lines"] == [f"a = 1  # {seen['typed']}", "", "b = 3"]
    assert project.read("a.py") == "a = 1\n\nb = 3\n"


def test_the_buffer_of_an_empty_file_follows_a_command(project, model, neovim):
    project.write({"a.py": ""})
    model.script(bash("echo 'a = 1' > a.py"), "Done.")
    assert neovim("a.py")["lines"] == ["a = 1"]
