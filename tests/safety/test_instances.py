"""What one process leaves to the next, and to another that runs beside it."""

import asyncio
import contextlib
import os
import sqlite3
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig.samples import bash, edit, patch
from tests.rig.scripted_model import Reply
from tests.rig.waiting import fifo, held

STOP_BEFORE_WRITING_D = """
import signal, sys

@sys.addaudithook
def stop(event, arguments):
    if event == "os.rename" and arguments[1].endswith("/d"):
        signal.raise_signal(signal.SIGSTOP)
"""


def contents(project):
    return {path.name: path.read_text() for path in project.root.iterdir() if path.is_file()}


@pytest.fixture
def halfway(project, model):
    """A process that has changed three files of four, and stands still."""
    project.write(dict.fromkeys("abd", "old\n"))
    (project.home / "sitecustomize.py").write_text(STOP_BEFORE_WRITING_D)
    a, b, d = ([f"*** Update File: {name}", "-old", "+new"] for name in "abd")
    model.script(patch(*a, *b, "*** Add File: c", "+new", *d))
    project.environment["PYTHONPATH"] = str(project.home)
    with project.start("-p", "Go.") as process:
        del project.environment["PYTHONPATH"]
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        yield process
        process.kill()


def test_a_change_that_is_killed_halfway_is_rolled_back_where_the_text_still_matches(project, model, halfway):
    model.script("Done.", "Done.", "Done.")
    assert (project.run("-p", "Go.").stderr, project.read("a")) == ("", "new\n")
    halfway.kill()
    halfway.wait()
    project.write({"b": "new, typed\n"})
    assert project.run("-p", "Go.").stderr.splitlines() == [
        "lsp-agent: A change that was interrupted was rolled back in a, c.",
        "lsp-agent: A change that was interrupted may remain in b.",
    ]
    assert contents(project) == {"a": "old\n", "b": "new, typed\n", "d": "old\n"}
    assert project.run("-p", "Go.").stderr == ""


async def test_an_editor_rolls_it_back_as_it_starts(project, halfway, launch):
    halfway.kill()
    halfway.wait()
    assert "rolled back in a, b, c" in (await (await launch()).until("window/showMessage"))["message"]
    assert contents(project) == dict.fromkeys("abd", "old\n")


def test_undo_says_that_it_does_not_know_what_a_killed_command_changed(project, model):
    project.write({"a": "old\n"})
    gate = fifo(project / "gate")
    model.script([edit("a", "old", "new"), bash("echo > gate; sleep 500")])
    with project.start("-p", "Go.") as process:
        gate.read_text()
        process.kill()
    finished = project.run("undo")
    assert (finished.returncode, project.read("a")) == (1, "old\n")
    assert "Not restored: whatever a command had changed when lsp-agent was stopped" in finished.stdout


async def test_nothing_is_written_under_another_editors_unsaved_buffer(project, model, editor):
    project.write({"a": "old\n\nend\n"})
    model.script(edit("a", "old", "new"), "Done.")
    await asyncio.to_thread(project.ask)
    editor.open("a")
    editor.type("a", "end", "typed")
    await editor.request("agent/status")
    model.script([edit("a", "new", "newer"), bash("echo x >> a"), bash("sed -i s/new/newer/ a")], "Done.")
    await asyncio.to_thread(project.ask)
    edited, *commands = model.requests[-1].results
    assert "Another editor has unsaved changes in a." in edited
    assert all("another editor holds unsaved changes: a]" in result for result in commands)
    assert "Another editor has unsaved changes in a." in project.run("undo").stderr
    assert project.read("a") == "new\n\nend\n"
    editor.save("a")
    await editor.request("agent/status")
    assert (project.run("undo").returncode, project.read("a")) == (0, "old\n\ntyped\n")


async def test_a_dead_editor_holds_no_file(project, model, launch):
    project.write({"a": "old\n"})
    editor = await launch()
    editor.open("a", "typed\n")
    await editor.request("agent/status")
    editor.process.kill()
    await editor.process.wait()
    model.script(edit("a", "old", "new"), "Done.")
    assert project.ask()["changed_files"] == ["a"]


async def test_two_instances_never_drive_one_session(project, model, launch):
    first, second = await launch(), await launch()
    model.script(reply := Reply("Working.", hold_at="Work"), "Done.")
    turn = await first.request("agent/chat", {"text": "Go."})
    await held(reply)
    for arguments in (["-p", "Go.", "--continue"], ["undo", "--rewind"]):
        assert "Another lsp-agent is working in session" in project.run(*arguments).stderr
    with pytest.raises(JsonRpcException, match="Another lsp-agent is working"):
        await second.chat(sessionId=turn["sessionId"])
    reply.release.set()
    await first.turn_end(turn)
    assert (await second.chat(sessionId=turn["sessionId"]))["text"] == "Done."
    assert model.requests[1].extends_previous


def test_a_database_of_version_1_opens_whole(project, model):
    dump = Path(__file__).with_name("version1.sql").read_text().replace("/project", str(project.root))
    with contextlib.closing(sqlite3.connect(project.home / "state/sessions.db")) as database:
        database.executescript(dump.replace(b"/project".hex().upper(), bytes(project.root).hex()))
        (session,) = database.execute("SELECT id FROM sessions WHERE title = 'First.'").fetchone()
    project.write({"a": b"two\r\ncaf\xe9\r\n", "b": "new\n"})
    model.script("Done.", "Done.")
    project.ask("--continue")
    project.ask("--resume", session)
    assert b"Other done." in model.requests[0].raw
    assert all(text in model.requests[1].raw for text in (b"First done.", b"Deleted gone.", b"Second done."))
    assert [project.run("undo").returncode for _ in range(3)] == [0, 0, 2]
    assert {path.name: path.read_bytes() for path in project.root.iterdir()} == {
        "a": b"one\r\ncaf\xe9\r\n",
        "gone": b"bye\n",
    }
    assert model.refusals == []
