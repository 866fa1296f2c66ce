"""Two editors on one project, each with its own server and session."""

import asyncio
import os

import psutil
import pytest

from tests.faults.size import sized
from tests.faults.work import assert_nothing_is_left
from tests.rig.killing import working_in
from tests.rig.samples import edit, patch
from tests.rig.waiting import assert_gone
from tests.safety.test_instances import STOP_BEFORE_WRITING_D

OPTIONS = {"mode": "yolo", "check_edits": False}


async def test_both_edit_the_same_file_at_once_and_no_edit_is_lost(project, model, launch):
    project.write({"shared": "left.\n\n\n\nright.\n", "left": "", "right": ""})
    editors, count = {"left": await launch(options=OPTIONS), "right": await launch(options=OPTIONS)}, sized(60, 200)
    for side, editor in editors.items():
        editor.open(side)
        editor.insert(side, 0, "typed")
        await editor.request("agent/status")

    def work(request):
        side, other = ("left", "right") if "Be left." in request.news else ("right", "left")
        additions = (edit("shared", f"{side}.", f"{side} {number}\n{side}.") for number in range(count))
        return "Done." if request.results else [*additions, edit(other, "", "overwritten")]

    model.script(*[work] * 4)
    await asyncio.gather(*(editor.chat(f"Be {side}.") for side, editor in editors.items()))
    written = [line for line in project.read("shared").splitlines() if " " in line]
    assert written == [f"{side} {number}" for side in editors for number in range(count)]
    for side, editor in editors.items():
        assert (editor.text(side), project.read(side)) == ("typed", "")
        assert "Another editor has unsaved changes" in editor.events("toolEnded")[-1]["output"]
        await editor.quit()
    assert_gone(working_in(project))
    assert_nothing_is_left(project)


@pytest.mark.skipif(os.name != "posix", reason="It stops a process with a signal.")
async def test_one_takes_over_the_session_of_another_that_died_halfway(project, model, launch):
    project.write(dict.fromkeys("abd", "old\n"))
    survivor = await launch(options=OPTIONS)
    await survivor.request("agent/status")
    (project.home / "sitecustomize.py").write_text(STOP_BEFORE_WRITING_D)
    project.environment["PYTHONPATH"] = str(project.home)
    doomed = await launch(options=OPTIONS)
    del project.environment["PYTHONPATH"]
    change = patch(*(line for name in "abd" for line in (f"*** Update File: {name}", "-old", "+new")))
    model.script(change, change, "Done.", "Done.")
    turn = await doomed.request("agent/chat", {"text": "Go."})
    await asyncio.to_thread(os.waitid, os.P_PID, doomed.process.pid, os.WSTOPPED)
    psutil.Process(doomed.process.pid).kill()
    await doomed.process.wait()

    assert (await survivor.chat(sessionId=turn["sessionId"]))["changedFiles"] == ["a", "b", "d"]
    assert "before this call had any effect" in model.requests[1].news
    await asyncio.to_thread(project.ask)
    assert [project.read(name) for name in "abd"] == ["new\n"] * 3
