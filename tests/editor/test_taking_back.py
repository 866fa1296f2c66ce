"""Undo and rejection, amid what else the user does in an editor."""

import pytest

from tests.rig.samples import bash, edit, patch
from tests.rig.scripted_model import Reply, call
from tests.rig.waiting import held


async def test_a_message_sent_during_a_rewind_is_answered_after_it(project, model, editor):
    project.write({"a.txt": "one\n"})
    model.script(edit("a.txt", "one", "two"), "Done.", "Second.", "Third.")
    session = {"sessionId": (await editor.chat("First?"))["sessionId"]}
    undoing = editor.request("agent/undo", session | {"rewind": True})
    assert (await editor.chat("Second?", **session))["text"] == "Second."
    await undoing
    await editor.chat("Third?", **session)
    for request in model.requests[-2:]:
        assert (b"First?" in request.raw, b"Second?" in request.raw) == (False, True)


async def test_typing_does_not_make_a_commands_change_pass_for_a_background_jobs(project, model, editor):
    project.write({"a.txt": "one\n\ntwo\n"})
    editor.open("a.txt")
    job = call("bash", command="sleep 60", background=True)
    model.script(job, bash("sed -i s/one/ONE/ a.txt"), reply := Reply("Done.", hold_at="Do"))
    turn = await editor.request("agent/chat", {"text": "Go."})
    await held(reply)
    editor.type("a.txt", "two", "typed")
    await editor.request("agent/status")
    reply.release.set()
    await editor.turn_end(turn)
    undone = await editor.request("agent/undo", {"sessionId": turn["sessionId"]})
    assert (undone["left"], editor.text("a.txt")) == ([], "one\n\ntyped\n")


@pytest.mark.parametrize("verdict", ["agent/undo", "agent/review/reject"])
async def test_an_open_file_that_was_deleted_comes_back_in_its_own_encoding(project, model, editor, verdict):
    files = {"bom": b"\xef\xbb\xbfone\r\ntwo\r\n", "latin": b"caf\xe9\ntwo\n"}
    project.write(files)
    editor.open("bom", "one\ntwo\n")
    editor.open("latin", "café\ntwo\n")
    model.script(edit("bom", "two", "2"), patch("*** Delete File: bom", "*** Delete File: latin"), "Done.")
    ended = await editor.chat()
    assert not any((project / name).exists() for name in files)
    await editor.request(verdict, {"sessionId": ended["sessionId"]} if verdict == "agent/undo" else {})
    assert {name: (project / name).read_bytes() for name in files} == files
