"""A dropped import, where the editor or git has an earlier text of the file. The servers are real."""

import json
import subprocess

import pytest

from tests.repair.test_on_save import ready
from tests.rig.toolchains import TOOLCHAINS

MONEY = "class Money:\n    cents = 0\n"
IMPORT = "from money import Money as Cash\n"
PRICE = "\n\ndef price() -> Cash:\n    return Cash()\n"
# Neither error can be seen while `Cash` is unknown.
FAULTY = PRICE + "\n\nprint(price().euros)\n"
DEPENDENT = "from a import price\n\nprint(price().euros)\n"


def git(project, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    subprocess.run(command, cwd=project.root, env=project.environment, check=True, capture_output=True)


def commit(project, files):
    project.write(files)
    for command in ("init", "add --all", "commit --message Work"):
        git(project, *command.split())


def fix(project, *names):
    return json.loads(project.run("fix", "--output-format", "json", "--max-cost", "0", *names).stdout)


def test_git_supplies_the_import_and_settles_which_is_meant(project):
    texts = {
        "committed é.py": "from zipfile import Path\n\nprint(Path('x').name)\n",
        "crlf.py": "import os\r\nimport decimal as dec\r\n\r\nprint(os, dec.Decimal())\r\n",
        "pair.py": "from math import (\n    pi as p,\n    tau as t,\n)\n\nprint(p, t)\n",
        "staged.py": "from json import loads as read\n\nprint(read('1'))\n",
    }
    commit(project, texts | {"staged.py": "from pickle import loads as read\n", "b.py": "from pathlib import Path\n"})
    project.write(texts)
    git(project, "add", "staged.py")
    for name, text in texts.items():
        lines = text.splitlines(keepends=True)
        project.write({name: "".join(line for line in lines if " as " not in line and "zipfile" not in line).encode()})
    project.write({"pair.py": "\nprint(p, t)\n"})
    git(project, "add", "committed é.py")
    assert fix(project)["left"] == []
    assert {name: project.read(name) for name in texts} == texts


def test_errors_that_the_missing_import_hid_are_no_obstacle_and_are_reported(project):
    commit(project, {"money.py": MONEY, "a.py": IMPORT + FAULTY, "b.py": DEPENDENT})
    project.write({"a.py": FAULTY})
    finished = project.run("fix", "a.py")
    assert (project.read("a.py"), finished.returncode) == (IMPORT + FAULTY, 1)
    assert "old errors show again at a.py:8, b.py:3" in finished.stderr


@pytest.mark.parametrize(
    ("since", "reason"),
    [
        ({"a.py": FAULTY}, "adds a problem"),
        ({"b.py": DEPENDENT}, "breaks another file"),
        ({"money.py": "class Money: ...\n"}, "breaks another file"),
        ({"money.py": ""}, "adds a problem"),
    ],
)
def test_what_has_been_broken_since_is_no_old_error(project, since, reason):
    statement, text = "from money import Money\n", PRICE.replace("Cash", "Money")
    commit(project, {"money.py": MONEY, "a.py": statement + text, "b.py": DEPENDENT.replace("euros", "cents")})
    project.write({"a.py": text} | {name: each.replace("Cash", "Money") for name, each in since.items()})
    report = fix(project, "a.py")
    assert (report["fixed"], reason in report["left"][0]["reason"]) == ([], True)


def test_an_import_that_was_removed_on_purpose_is_not_put_back(project):
    uses = {
        "wrong.py": ("from zipfile import Path\n", "print(Path.cwd())\n"),
        "broken.py": ("import decimal as dec\nimport no_such_module\n", "no_such_module.run(dec)\n"),
        "moving.py": ("from old import Coin\n", "print(Coin())\n"),
        "swapped.py": ("import os\nfrom math import sqrt\n\n", "sqrt(1).hex()\n"),
        "weeded.py": ("import glob\nimport shlex\n\nshlex.split('')\n", "\nglob.escape(shlex.quote(''))\n"),
    }
    coins = {"old.py": "class Coin: ...\n", "new.py": "class Coin: ...\n", "moved.py": "from old import Coin\n"}
    commit(project, coins | {name: "".join(parts) for name, parts in uses.items()})
    project.write({name: use for name, (_, use) in uses.items()} | {"moved.py": "from new import Coin\n"})
    project.write({"swapped.py": "from cmath import sqrt\nimport os\n\nsqrt(1).hex()\n"})
    report = fix(project)
    assert [each["title"] for each in report["fixed"]] == [
        "restore import decimal as dec",
        "import new.Coin",
        "restore import glob",
    ]
    choices = {each["errors"][0]["file"]: each["choices"] for each in report["left"]}
    assert (choices["broken.py"], choices["weeded.py"]) == ([], ["restore import shlex"])
    assert {"restore from zipfile import Path", "import pathlib.Path"} <= set(choices["wrong.py"])


@pytest.mark.parametrize(
    ("server", "name", "statement", "text"),
    [
        ("typescript", "a.ts", 'import * as all from "./more";\n', "{}\nexport const two = all.one + 1;\n"),
        ("gopls", "a.go", 'import "text/template"\n\n', 'package shop\n\n{}var page = template.New("page")\n'),
    ],
)
def test_other_languages(project, server, name, statement, text):
    TOOLCHAINS[server].set_up(project)
    commit(project, {name: text.format(statement), "more.ts": "export const one = 1;\n"})
    project.write({name: text.format("")})
    fix(project, name)
    assert project.read(name) == text.format(statement)


async def test_the_editors_earlier_texts_serve_on_save_and_in_the_code_action(project, model, launch):
    project.write({"money.py": MONEY, "a.py": IMPORT + FAULTY, "b.py": DEPENDENT, "c.py": "x = 1\n"})
    editor = await launch(options={"fix_on_save": "suggest"})
    editor.open("a.py")
    editor.type("a.py", IMPORT, "")
    editor.save("a.py")
    assert ready(await editor.problems("a.py", ready)) == [f"restore {IMPORT.strip()}"]
    editor.type("a.py", "print(", "X = 1\nprint(")
    await editor.choose(f"Verified fix: restore {IMPORT.strip()}", "a.py", "Cash:")
    assert editor.text("a.py") == IMPORT + FAULTY.replace("print(", "X = 1\nprint(")

    editor.open("c.py")
    for old, new in (("x = 1", IMPORT + "x = 1"), (IMPORT, "")):
        editor.type("c.py", old, new)
        editor.save("c.py")
    editor.type("c.py", "1", "Cash()")
    (action,) = (await editor.menu("c.py", "x", only=["source.fixAll.lsp-agent"])).values()
    editor.answers["workspace/applyEdit"]({"edit": action["edit"]})
    assert (editor.text("c.py"), model.refusals) == (IMPORT + "x = Cash()\n", [])
