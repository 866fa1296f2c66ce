"""A full disk and a read-only one, mounted for real in a namespace of the product's own."""

import asyncio
import contextlib
import os
import random
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException

from tests.faults.size import sized
from tests.faults.work import FILES, OPEN, Rounds
from tests.rig.fake_editor import FakeEditor
from tests.rig.killing import working_in
from tests.rig.project import EXECUTABLE, real_program
from tests.rig.samples import bash, edit, patch
from tests.rig.waiting import assert_gone

PAGE = 4096


@pytest.fixture
async def mounted(project):
    """Start the server with these options of bubblewrap. Returns its editor."""
    editors = []

    async def start(*mounts):
        command = [real_program("bwrap"), "--dev-bind", "/", "/", *map(str, mounts), "sh", "-c", 'echo $$ > pid; "$@"']
        editors.append(FakeEditor(project))
        options = {"mode": "yolo", "check_edits": False}
        return await editors[-1].launch(options, [*command, "sh", EXECUTABLE, "serve", "--stdio"])

    yield start
    for editor in editors:
        await editor.quit()
    assert_gone(working_in(project))


def inside(project, path):
    """The path as the server sees it."""
    return Path(f"/proc/{int((project.home / 'pid').read_text())}/root{path}")


@contextlib.contextmanager
def filled(folder, but_for):
    room = os.statvfs(folder)
    (folder / "ballast").write_bytes(bytes(max(room.f_bavail - but_for, 0) * room.f_frsize))
    yield
    (folder / "ballast").unlink()


async def test_a_change_that_does_not_fit_on_the_disk_changes_nothing(project, model, mounted):
    editor = await mounted("--size", 64 * PAGE, "--tmpfs", project.root)
    root, names = inside(project, project.root), ["a", "b", "linked"]
    for name in names:
        (root / name).write_text("old\n")
    os.link(root / "linked", root / "link")
    editor.open("a", "old\n")
    growth = patch(*(line for name in names for line in (f"*** Update File: {name}", " old", "+" + "x" * 2 * PAGE)))
    session = {}
    for pages in range(4):
        model.script(growth, "Done.")
        with filled(root, but_for=pages):
            session = {"sessionId": (await editor.chat(**session))["sessionId"]}
            assert "No space left on device. No file was changed." in model.requests[-1].results[0]
        assert {path.name: path.read_text() for path in root.iterdir()} == dict.fromkeys([*names, "link"], "old\n")
        assert editor.text("a") == "old\n"

    model.script([edit("a", "old", "new"), bash("cat a")], "Done.", growth, "Done.")
    with filled(root, but_for=0):
        await editor.chat(**session)
    assert "Stale on disk" in model.requests[-1].results[1]
    assert ((root / "a").read_text(), editor.text("a")) == ("old\n", "new\n")
    editor.type("a", "new", "old")
    assert (await editor.chat(**session))["changedFiles"] == names


async def test_the_state_folder_fills_up_at_any_point_of_a_turn(project, model, mounted):
    project.write(FILES)
    editor = await mounted("--size", 4096 * PAGE, "--tmpfs", project.home / "state")
    editor.open(OPEN)
    editor.insert(OPEN, 0, "# typed\n")
    model.script(*[rounds := Rounds(project)] * 1000)
    session = {"sessionId": (await editor.chat("Round 0."))["sessionId"]}
    failures = 0
    for number, pages in enumerate(random.Random(0).sample(range(100), sized(12, 100)), 1):
        with filled(inside(project, project.home / "state"), but_for=pages):
            ended = await editor.chat(f"Round {number}.", **session)
        assert ended["status"] == "completed" or "disk is full" in ended["error"], ended
        failures += ended["status"] == "failed"
        assert (await editor.chat("Go on.", **session))["text"] == "Done."
        assert [result for result in rounds.results.values() if "unexpectedly" in result] == []
        rounds.assert_true_to(editor.text(OPEN))
        assert editor.text(OPEN).startswith("# typed\n")
    assert (failures > 3, model.refusals) == (True, [])


async def test_with_a_read_only_state_folder_the_editor_is_served_and_told_why_no_turn_runs(project, model, mounted):
    project.write({"a.py": "x: int = ''\n"})
    model.script("Done.", "Done again.")
    await asyncio.to_thread(project.ask)
    editor = await mounted("--ro-bind", project.home / "state", project.home / "state")
    editor.open("a.py")
    editor.type("a.py", "x", "y")
    assert await editor.problems("a.py")
    with pytest.raises(JsonRpcException, match=r"Read-only file system.* LSP_AGENT_HOME moves it"):
        await editor.chat()
    assert (await asyncio.to_thread(project.ask, "--continue"))["text"] == "Done again."
