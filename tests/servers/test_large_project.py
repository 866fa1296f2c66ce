"""Past 300 files, ty is asked only about what a change reaches, and about the earlier text only afterwards."""

import json
import re

import pytest

from tests.rig.samples import bash, edit, patch

OLD_ERROR = "old: int = ''\n"
PRICES = "def total(cents: int) -> int:\n    return cents\n"
PROJECT = {
    **{f"filler/m{number}.py": OLD_ERROR for number in range(310)},
    "pyproject.toml": "[tool.ty.rules]\n",
    "shop/__init__.py": "",
    "shop/prices.py": PRICES,
    "shop/api.py": "from .prices import total as add\n",
    "gone/part.py": "PART = 1\n",
    ".gitignore": "local.py\n",
    "shop/rates.py": "RATE = 1\n",
    "local.py": f"from shop import rates\n\nTABLE = rates\n{OLD_ERROR}",
    "late.py": "from local import TABLE\n\nTABLE.RATE\n",
    "text.py": f"import json\n\njson.loads('')\n{OLD_ERROR}",
    "far.py": f"from shop.api import add\n\nadd(1)\n{OLD_ERROR}NEAR = 1\n",
    "user.py": f"from gone.part import PART\n{OLD_ERROR}print(PART / 0)\n",
}
BREAK = edit("shop/prices.py", "cents: int", "cents: int, tax: int")


@pytest.mark.parametrize(
    ("steps", "broken"),
    [
        ([BREAK, edit("far.py", "NEAR = 1", "NEAR: str = 1")], ["far.py:3", "far.py:5"]),
        ([[BREAK, edit("far.py", "NEAR = 1", "NEAR = 2")]], ["far.py:3"]),
        ([bash("sed -i 's/cents: int/&, tax: int/' shop/*.py filler/m1.py")], ["far.py:3"]),
        ([patch("*** Delete File: shop/prices.py")], ["shop/api.py:1"]),
        ([bash("mv filler/m1.py moved.py")], []),
        ([bash("echo 'division-by-zero = \"error\"' >> pyproject.toml")], ["user.py:3"]),
        ([bash("echo OTHER = 1 > shop/rates.py")], ["late.py:3"]),
        ([bash("touch json.py")], ["text.py:3"]),
    ],
    ids=[
        "an edit, and its dependent next",
        "both in one step",
        "a command",
        "a deletion",
        "a move",
        "the configuration",
        "a module as a value, in an ignored file",
        "a new file that hides a library",
    ],
)
def test_each_new_error_is_reported_once_and_no_old_one(project, model, steps, broken):
    project.write(PROJECT)
    model.script(*steps, *["Done."] * 3)
    project.ask("--mode", "yolo")
    checks = [request.news for request in model.requests[1:] if "still there" not in request.news]
    assert sorted(re.findall(r"(\S+:\d+):\d+: error", "".join(checks))) == broken
    assert not re.search("Not checked|may be older", "".join(checks))


def test_after_a_folder_is_removed_the_check_says_what_it_cannot_know(project, model):
    project.write(PROJECT)
    model.script(bash("rm -r gone"), "Done.", "Done.")
    project.ask("--mode", "yolo")
    assert "1 new error:\nuser.py:1:" in model.requests[1].news
    assert "some errors may be older" in model.requests[1].news


def test_an_import_is_refused_for_what_it_breaks_behind_another_module(project):
    uses = "SECOND = timedelta(1)\n"
    project.write(PROJECT | {"a.py": uses, "b.py": "from a import SECOND\n\nWAIT = SECOND\n", "c.py": uses})
    project.write({"d.py": "from b import WAIT\n\nWAIT.absent\n"})
    report = json.loads(project.run("fix", "--output-format", "json", "--max-cost", "0", "a.py", "c.py").stdout)
    assert [each["errors"][0]["file"] for each in report["fixed"]] == ["c.py"]
    assert "breaks another file" in report["left"][0]["reason"]
