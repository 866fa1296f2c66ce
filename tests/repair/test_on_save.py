"""Fixes after a save, with the real ty."""

import asyncio
import os
import subprocess

import psutil
import pytest

from tests.rig.scripted_model import Reply
from tests.rig.toolchains import TOOLCHAINS
from tests.rig.waiting import assert_gone, held

TEXT = "import os\n\n\ndef size(name: str) -> int:\n    return len(name)\n\n\nOLD = defaultdict(int)\n"
IMPORT = "from pathlib import Path\n"
SPELT = "```\ndef size(name: str) -> int:\n    return len(name)\n```"


@pytest.fixture
async def start(project, launch):
    project.write({"a.py": TEXT, "b.py": IMPORT, "probe.py": ""})

    async def start(mode, **options):
        editor = await launch(options={"mode": "agent", "fix_on_save": mode} | options)
        editor.open("a.py")
        editor.open("probe.py")
        return editor

    return start


def save(editor, old, new, *, automatic=False):
    editor.type("a.py", old, new)
    editor.protocol.notify(
        "textDocument/willSave", {"textDocument": {"uri": editor.uri("a.py")}, "reason": 1 + automatic}
    )
    editor.save("a.py")


async def settle(editor, name="timedelta"):
    """The private servers are used in turns, so a later save's fix comes after one error's work for an earlier save."""
    editor.insert("probe.py", 0, f"print({name}())\n")
    editor.save("probe.py")
    await editor.shows("probe.py", f"import {name}")


async def paid(editor):
    while not (await editor.request("agent/status"))["usage"]["input"]:
        await asyncio.sleep(0)
    await settle(editor)


def ready(marks):
    return [
        mark["message"].removeprefix("A verified fix is ready: ") for mark in marks if mark["source"] == "lsp-agent"
    ]


async def test_a_new_error_is_fixed_and_the_backlog_and_unused_code_are_not(project, model, start):
    editor = await start("apply")
    save(editor, "len(name)", "len(Path(name).name)")
    text = await editor.shows("a.py", IMPORT)
    assert text.replace(IMPORT, "") == project.read("a.py")
    assert text.startswith((IMPORT + "import os", "import os\n" + IMPORT))
    ended = await editor.until("agent/event", lambda event: event["type"] == "turnEnded")
    assert ended["text"] == "Fixed on save in a.py: import pathlib.Path"
    assert editor.all("agent/review/changed")[0]["hunks"][0]["turnId"] == ended["turnId"]
    assert "Fixed on save" in (await editor.request("agent/undo", {"sessionId": ended["sessionId"]}))["text"]
    editor.save("a.py")
    await settle(editor)
    assert (IMPORT in editor.text("a.py"), model.refusals) == (False, [])


async def test_a_rejected_fix_does_not_come_back(model, start):
    editor = await start("apply")
    save(editor, "len(name)", "len(Path(name).name)")
    await editor.until("agent/review/changed")
    await editor.request("agent/review/reject", {})
    save(editor, "OLD =", "HERE = Path()\nWAIT = timedelta()\nOLD =")
    assert IMPORT not in await editor.shows("a.py", "import timedelta")


async def test_a_suggestion_is_unseen_by_the_editors_servers_and_applies_at_once(model, start):
    editor = await start("suggest")
    model.script(SPELT)
    save(editor, "len(name)", "len(nmae)")
    marks = await editor.problems("a.py", ready)
    assert ready(marks) == ["return len(name)"]
    published = [
        each["diagnostics"]
        for each in editor.all("textDocument/publishDiagnostics")
        if each["uri"] == editor.uri("a.py")
    ]
    broken = [any("nmae" in mark["message"] for mark in marks) for marks in published]
    assert broken == sorted(broken)
    editor.type("a.py", "import os\n", "import os\nimport sys\n")
    await editor.choose("Verified fix: return len(name)", "a.py", "nmae")
    assert editor.text("a.py") == TEXT.replace("os\n", "os\nimport sys\n")
    assert len(model.requests) == 1
    assert (await editor.request("agent/status"))["usage"]["input"] == model.requests[0].prompt_tokens


async def test_where_two_imports_verify_both_are_offered_and_neither_applied(project, start):
    project.write({"b.py": ""})
    editor = await start("apply")
    save(editor, "len(name)", "len(Path(name).name)")
    assert {"import pathlib.Path", "import zipfile.Path"} <= set(ready(await editor.problems("a.py", ready)))
    await editor.choose("Verified fix: import zipfile.Path", "a.py", "Path(")
    assert "from zipfile import Path" in editor.text("a.py")
    await editor.problems("a.py", lambda marks: not ready(marks))


async def test_a_fix_that_is_typed_over_is_dropped_and_not_paid_for_twice(model, start):
    editor = await start("apply")
    model.script(thinking := Reply(SPELT, hold_at="```"))
    save(editor, "len(name)", "len(nmae)")
    await held(thinking)
    editor.type("a.py", "len(nmae)", "0")
    await editor.request("agent/status")
    thinking.release.set()
    await paid(editor)
    assert "return 0" in editor.text("a.py")
    save(editor, "return 0", "return len(nmae)")
    assert (await editor.shows("a.py", "len(name)"), len(model.requests)) == (TEXT, 1)


@pytest.mark.parametrize("meanwhile", ["renamed", "closed"])
async def test_a_fix_that_is_overtaken_is_dropped(project, model, start, meanwhile):
    editor = await start("apply")
    model.script(thinking := Reply(SPELT, hold_at="```"))
    save(editor, "len(name)", "len(nmae)")
    await held(thinking)
    editor.type("a.py", "name: str", "nmae: str") if meanwhile == "renamed" else editor.close("a.py")
    await editor.request("agent/status")
    thinking.release.set()
    await paid(editor)
    assert (len(editor.all("workspace/applyEdit")), "len(nmae)" in project.read("a.py")) == (1, True)


async def test_a_slip_like_an_old_one_is_fixed_and_like_fixes_can_be_told_apart(project, model, start):
    def function(name, word):
        return f"def {name}(name: str) -> int:\n    return len({word})\n"

    project.write({"a.py": (old := function("old", "nmae"))})
    editor = await start("suggest")
    model.script(*(f"```\n{function(name, 'name')}```" for name in "fg"))
    save(editor, old, old + function("f", "nmae") + function("g", "naem"))
    await editor.problems("a.py", lambda marks: len(ready(marks)) == 2)
    await editor.choose("Verified fix: return len(name) (line 6)", "a.py", "naem")
    assert editor.text("a.py") == old + function("f", "nmae") + function("g", "name")


async def test_the_private_servers_stop_when_idle(start):
    editor = await start("apply", proxy=False, server_idle_timeout=1)
    await settle(editor)
    servers = [child for child in psutil.Process(editor.process.pid).children() if child.name() == "ty"]
    assert servers
    await asyncio.to_thread(assert_gone, servers)


@pytest.mark.parametrize(("typed", "automatic"), [("len(Path(name).name)", True), ("len(Path(name).name", False)])
async def test_half_typed_code_is_left_alone(model, start, typed, automatic):
    editor = await start("apply")
    save(editor, "len(name)", typed, automatic=automatic)
    await settle(editor)
    await settle(editor, "dataclass")
    assert (IMPORT in editor.text("a.py"), model.refusals) == (False, [])
    editor.type("a.py", typed + "\n", "len(Path(name).name)\n")
    save(editor, "OLD", "NEW", automatic=True)
    await editor.shows("a.py", IMPORT)


async def test_it_pauses_during_a_turn_and_a_switch_of_branch(project, model, start):
    subprocess.run(["git", "init", "-q"], cwd=project.root, env=project.environment, check=True)
    os.utime(project / ".git/HEAD", (0, 0))
    editor = await start("apply")
    model.script(thinking := Reply("Done.", hold_at="Do"))
    turn = await editor.request("agent/chat", {"text": "Go."})
    await held(thinking)
    save(editor, "len(name)", "len(Path(name).name)")
    await editor.menu("probe.py", "", only=["source.fixAll.lsp-agent"])
    (project / ".git/rebase-merge").mkdir()
    thinking.release.set()
    await editor.turn_end(turn)
    editor.save("a.py")
    await editor.menu("probe.py", "", only=["source.fixAll.lsp-agent"])
    (project / ".git/rebase-merge").rmdir()
    await settle(editor)
    assert IMPORT not in editor.text("a.py")
    editor.save("a.py")
    await editor.shows("a.py", IMPORT)


async def test_saving_cannot_run_up_a_bill(model, start):
    editor = await start("apply")
    model.script(*["No idea."] * 40)
    for number in range(11):
        save(editor, editor.text("a.py").splitlines()[4], f"    return missing_{number}")
        await asyncio.to_thread(model.wait_for_requests, min(3 * number + 3, 30))
    await settle(editor)
    await settle(editor, "dataclass")
    assert len(model.requests) == 30


async def test_fix_all_needs_no_setting_and_asks_no_model(model, start):
    editor = await start("off", proxy=False)
    editor.type("a.py", "len(name)", "len(Path(nmae).name)")
    assert await editor.menu("a.py", "def", only=["source.fixAll"]) == {}
    (action,) = (await editor.menu("a.py", "def", only=["source.fixAll.lsp-agent"])).values()
    editor.answers["workspace/applyEdit"]({"edit": action["edit"]})
    assert (IMPORT in editor.text("a.py"), model.refusals) == (True, [])


@pytest.mark.parametrize(
    ("server", "typed", "imported"),
    [
        ("typescript", "export const more = double(2);\n", 'import { double } from "./more"'),
        ("gopls", 'var loud = strings.ToUpper("a")\n', 'import "strings"'),
    ],
)
async def test_other_languages(project, launch, server, typed, imported):
    name = TOOLCHAINS[server].set_up(project).library
    project.write({"more.ts": "export const double = (n: number) => 2 * n;\n"})
    editor = await launch(options={"fix_on_save": "apply"})
    editor.open(name)
    editor.type(name, "}\n", "}\n\n" + typed)
    editor.save(name)
    await editor.shows(name, imported)


def test_in_helix(project, helix):
    project.write({"a.py": TEXT, "b.py": IMPORT})
    project.configure('fix_on_save = "apply"')
    helix = helix("a.py")
    helix.wait_for("used when not defined")
    helix.type("geoHERE = Path.cwd()")
    helix.wait_for("HERE = Path.cwd()")
    helix.press("Escape")
    helix.wait_for(" NOR ")
    helix.type(":write\n")
    helix.wait_for(IMPORT.strip(), "Fixed on save in a.py")


async def test_it_can_be_switched_on_in_the_settings_file_with_no_restart(project, launch):
    project.write({"probe.py": ""})
    editor = await launch()
    editor.open("probe.py")
    editor.save("probe.py")
    await editor.menu("probe.py", "")
    project.configure('fix_on_save = "apply"')
    await settle(editor)
