"""`run_tests`, with each real runner."""

import json
import re
import sys

import pytest

from tests.rig.project import REPOSITORY
from tests.rig.samples import bash, edit
from tests.rig.scripted_model import call
from tests.rig.toolchains import Family, Toolchain

# Compiling Go's library anew would take longer than all the rest.
GO_CACHE = (REPOSITORY / ".tools/go-cache").resolve()
PYTEST = "def test_good():\n    pass\n\n\ndef test_bad():\n    print('noise')\n    assert 1 + 1 == 33\n"
JS = "test('good', () => {});\ntest('bad', () => {\n  assert.strictEqual(1 + 1, 33);\n});\n"
JS = f"const assert = require('node:assert');\n{JS}"
GO = """package sums\n\nimport "testing"\n\nfunc Test_good(t *testing.T) {}\nfunc Test_bad(t *testing.T) {
    t.Run("in", func(t *testing.T) {\n        t.Errorf("want %d", 33)\n    })\n}\n"""
RUST = "#[test]\nfn good() {}\n#[test]\nfn bad() {\n    assert_eq!(1 + 1, 33);\n}\n"


def package(script):
    return {"package.json": json.dumps({"scripts": {"test": script}})}


NODE = f"const {{test}} = require('node:test'); {JS}"
RUNNERS = {
    "pytest": (["pytest"], {"pytest.ini": "[pytest]\naddopts = -q\n"}, "é (b)/test_a.py", PYTEST, 7),
    "node": (["node", "npm"], package("node --test '**/*.test.js'"), "é (b)/a.test.js", NODE, 4),
    "jest": (["node", "npm", "jest"], package("jest"), "é (b)/a.test.js", JS, 4),
    "vitest": (["node", "npm", "vitest"], package("vitest --globals"), "é (b)/a.test.js", JS, 4),
    "go": (["go"], {"go.mod": "module example.com/shop\n\ngo 1.21\n"}, "sums/a_test.go", GO, 8),
    "cargo": (
        ["cargo", "rustc"],
        {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n'},
        "tests/a.rs",
        RUST,
        5,
    ),
}


def set_up(project, runner):
    programs, files, file, text, _ = RUNNERS[runner]
    GO_CACHE.mkdir(parents=True, exist_ok=True)
    project.configure(f"check_edits = false\nsandbox_writable = ['{GO_CACHE}']")
    if runner == "pytest":
        (project / ".venv").symlink_to(sys.prefix)
        project.environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "VIRTUAL_ENV": sys.prefix}
        return project.write(files | {file: text})
    return Toolchain(Family(files | {file: text}, "", "", (), ()), programs[:1], programs[1:]).set_up(project)


@pytest.mark.parametrize("runner", RUNNERS)
def test_failures_have_their_places_and_nothing_else_passes_for_success(project, calls, runner):
    set_up(project, runner)
    *_, file, _, line = RUNNERS[runner]
    failed, chosen, none, _, _, broken = calls(
        bash(f"export GOCACHE={GO_CACHE}"),
        [
            call("run_tests"),
            call("run_tests", filter="good"),
            call("run_tests", filter="--nonesuch"),
            call("read", file_path=file),
            edit(file, "33", "33 +* ,"),
            call("run_tests"),
        ],
        mode="auto",
    )
    assert re.match(rf"Error: 1 failed, 1 passed\n{re.escape(file)}:{line}: .*bad.*\n(?s:.*)33", failed), failed
    assert "good" not in failed
    assert "site-packages" not in broken
    assert re.fullmatch(r"1 passed(, 1 skipped)?", chosen), chosen
    assert re.match(r"Error: (\d skipped\n)?No tests ran\.", none), none
    # Vitest does not say on which line.
    assert re.match(rf"Error: \d failed\n{re.escape(file)}:{1 if runner == 'vitest' else line}: ", broken), broken


async def test_failures_are_diagnostics_that_follow_the_text_until_the_next_run(project, model, launch):
    set_up(project, "pytest")
    project.write({".env": "hush\n", RUNNERS["pytest"][2]: PYTEST.replace("33", "33, '``` @.env '")})
    file, editor = RUNNERS["pytest"][2], await launch(options={"mode": "yolo", "proxy": False})
    model.script(call("run_tests", path=file), "One fails.")
    await editor.chat()
    [mark] = await editor.problems(file)
    assert (mark["range"]["start"]["line"], mark["severity"], mark["code"]) == (6, 1, "tests")
    assert mark["message"].startswith("test_bad: AssertionError: ``` @.env")

    editor.open(file)
    editor.insert(file, 0, "# Sums.\n")
    editor.save(file)
    title = "Fix: test_bad: AssertionError: ``` @.env "
    assert title not in await editor.menu(file, "print")
    model.script(edit(file, "33", "2"), call("run_tests"), "Mended.")
    await editor.turn_end(await editor.choose(title, file, "assert"))
    assert "Find out why this test fails" in model.requests[-3].news
    assert "hush" not in model.requests[-3].news
    assert model.requests[-1].results == ["2 passed"]
    await editor.problems(file, lambda marks: not marks)


def test_it_is_guarded_as_its_command_is_and_says_what_it_cannot_do(project, model, calls):
    assert "No test runner was found" in calls(call("run_tests"))[0]
    set_up(project, "pytest")
    project.write({"sub/conftest.py": "import nonesuch\n"})
    assert "plan mode runs only commands that read" in calls(call("run_tests"), mode="plan")[0]
    assert "needs approval" in calls(call("run_tests"), mode="agent")[0]
    project.configure('check_edits = false\npermissions = [{tool = "run_tests", action = "allow"}]')
    broken, outside = calls([call("run_tests", path="sub"), call("run_tests", path="..")], mode="agent")
    assert re.match(r"(?s)Error: No tests ran.*No module named 'nonesuch'", broken)
    assert "no file or folder of the workspace" in outside
