"""Hunk review, through a plugin's requests."""

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig.samples import bash, edit, patch
from tests.rig.scripted_model import Reply, call
from tests.rig.waiting import held

LINES = "".join(f"line {number}\n" for number in range(1, 10))
TWO_HUNKS = Reply(calls=[edit("a.txt", "line 2\n", "line 2\nadded\n"), edit("a.txt", "line 7", "seven")])


@pytest.fixture
async def editor(project, model, launch):
    """With two hunks waiting in an open file."""
    project.write({"a.txt": LINES})
    editor = await launch()
    editor.open("a.txt")
    model.script(TWO_HUNKS, "Done.")
    editor.session = (await editor.chat())["sessionId"]
    return editor


async def hunks(editor, name="a.txt"):
    files = (await editor.request("agent/review/list"))["files"]
    return [hunk for file in files if file["uri"] == editor.uri(name) for hunk in file["hunks"]]


def places(hunks):
    return [(hunk["line"], hunk["count"], hunk["removed"]) for hunk in hunks]


async def test_rejecting_one_hunk_keeps_the_other_and_the_model_hears(model, editor):
    first, second = await hunks(editor)
    assert places([first, second]) == [(2, 1, []), (7, 1, ["line 7"])]
    await editor.request("agent/review/reject", {"hunkId": first["id"]})
    assert editor.text("a.txt") == LINES.replace("line 7", "seven")
    assert editor.all("agent/review/changed")[-1]["hunks"] == [second | {"line": 6}]

    model.script("Noted.", "Again.")
    await editor.chat(sessionId=editor.session)
    await editor.chat(sessionId=editor.session)
    assert "rejected these changes" in model.requests[-2].news
    assert "a.txt:3\n+added" in model.requests[-2].news
    assert "rejected" not in model.requests[-1].news

    assert (await editor.request("agent/undo", {"sessionId": editor.session}))["left"] == []
    assert (editor.text("a.txt"), await hunks(editor)) == (LINES, [])


async def test_later_hunks_follow_an_acceptance_and_typing(editor):
    first, second = await hunks(editor)
    await editor.request("agent/review/accept", {"hunkId": first["id"]})
    editor.type("a.txt", "line 1\n", "typed\nabove\nline 1\n")
    version = editor.buffers["a.txt"].version
    moved = await editor.until("agent/review/changed", lambda file: file["version"] == version)
    assert moved["hunks"] == [second | {"line": 9}]
    original = (await editor.request("agent/review/original", {"uri": editor.uri("a.txt")}))["text"]
    await editor.request("agent/review/reject", {"uri": editor.uri("a.txt")})
    assert editor.text("a.txt") == original == "typed\nabove\n" + LINES.replace("line 2\n", "line 2\nadded\n")


async def test_a_hunk_that_holds_typing_is_not_rejected(editor):
    editor.type("a.txt", "seven", "seven and mine")
    assert [hunk["touched"] for hunk in await hunks(editor)] == [False, True]
    told = (await editor.request("agent/review/reject", {}))["text"]
    assert told.startswith("Rejected 1 hunk. Not rejected, as you have typed there: a.txt:8.")
    assert editor.text("a.txt") == LINES.replace("line 7", "seven and mine")


async def test_the_editors_own_undo_and_redo_take_a_hunk_away_and_bring_it_back(editor):
    before = await hunks(editor)
    editor.type("a.txt", "seven", "line 7")
    assert await hunks(editor) == before[:1]
    editor.type("a.txt", "line 7", "seven")
    assert await hunks(editor) == before


async def test_a_later_turn_joins_the_review_and_is_rejected_alone(model, editor):
    earlier = await hunks(editor)
    model.script(edit("a.txt", "line 9", "nine"), edit("a.txt", "nine", "9"), "Done.")
    turn = (await editor.chat(sessionId=editor.session))["turnId"]
    assert places(await hunks(editor))[2:] == [(9, 1, ["line 9"])]
    await editor.request("agent/review/reject", {"turnId": turn})
    assert await hunks(editor) == earlier
    assert editor.text("a.txt").endswith("seven\nline 8\nline 9\n")


async def test_files_on_disk_are_reviewed_and_get_their_bytes_back(project, model, launch):
    files = {
        "crlf.txt": b"\xef\xbb\xbfone\r\ntwo",
        "latin.txt": b"caf\xe9\nx\n",
        "run.sh": b"true\n",
        "sed.txt": b"a\n",
    }
    project.write(files)
    (project / "run.sh").chmod(0o755)
    editor = await launch()
    model.script(
        edit("crlf.txt", "two", "2\n3"),
        patch("*** Delete File: run.sh", "*** Add File: new.txt", "+new"),
        bash("sed -i s/a/b/ sed.txt && sed -i 1d latin.txt && touch empty.txt"),
        "Done.",
    )
    await editor.chat()
    listed = (await editor.request("agent/review/list"))["files"]
    assert {file["uri"].rpartition("/")[2]: file["state"] for file in listed} == {
        **dict.fromkeys(["crlf.txt", "latin.txt", "sed.txt"], "changed"),
        "new.txt": "created",
        "empty.txt": "created",
        "run.sh": "deleted",
    }
    await editor.request("agent/review/reject", {})
    assert {path.name: path.read_bytes() for path in project.root.iterdir()} == files
    assert (project / "run.sh").stat().st_mode & 0o777 == 0o755
    assert await editor.request("agent/review/list") == {"files": []}


async def test_review_does_not_wait_for_the_turn(model, editor):
    model.script(thinking := Reply("Let me look.", [call("glob", pattern="*")], hold_at="Let"), "Done.")
    turn = await editor.request("agent/chat", {"text": "More.", "sessionId": editor.session})
    await held(thinking)
    await editor.request("agent/review/reject", {})
    assert editor.text("a.txt") == LINES
    thinking.release.set()
    await editor.turn_end(turn)
    assert "-line 7\n+seven" in model.requests[-1].news


async def test_a_comment_is_a_message_with_its_hunk(model, editor):
    model.script("Done.", "Done.")
    comment = {"hunkId": (await hunks(editor))[1]["id"], "text": "Use a digit."}
    assert (await editor.turn_end(await editor.request("agent/review/comment", comment)))["sessionId"] == editor.session
    await editor.chat("/comment a.txt:8 Use a digit.", sessionId=editor.session)
    for request in model.requests[-2:]:
        assert "Use a digit.\n\n<context>" in request.news
        assert "a.txt:8\n-line 7\n+seven\n</context>" in request.news


async def test_the_slash_commands(editor):
    assert (await editor.chat("/changes"))["text"] == "a.txt:3 (+1 -0)\na.txt:8 (+1 -1)"
    assert "No change is waiting" in (await editor.chat("/reject a.txt:5"))["error"]
    await editor.chat("/reject a.txt:3")
    assert (await editor.chat("/accept"))["text"] == "Accepted 1 hunk."
    assert (editor.text("a.txt"), await hunks(editor)) == (LINES.replace("line 7", "seven"), [])


async def test_a_deleted_file_can_be_opened_and_still_be_brought_back(project, model, editor):
    project.write({"b.txt": "kept\n"})
    model.script(bash("rm b.txt"), "Done.")
    await editor.chat()
    editor.open("b.txt", "")
    await editor.request("agent/review/reject", {"uri": editor.uri("b.txt")})
    assert editor.text("b.txt") == "kept\n"


async def test_a_later_turn_that_makes_the_same_change_above_does_not_take_the_hunks_place(project, model, launch):
    project.write({"b.txt": "first\nx\nsecond\nx\n"})
    editor = await launch()
    model.script(edit("b.txt", "second\nx", "second\ny"), "Done.", edit("b.txt", "first\nx", "first\ny"), "Done.")
    await editor.chat()
    await editor.request("agent/review/reject", {"turnId": (await editor.chat())["turnId"]})
    assert project.read("b.txt") == "first\nx\nsecond\ny\n"


async def test_typing_where_lines_were_removed_keeps_no_hunk_from_being_rejected(model, editor):
    model.script(edit("a.txt", "line 5\n", ""), "Done.")
    await editor.chat()
    editor.type("a.txt", "line 6", "mine\nline 6")
    await editor.request("agent/review/reject", {})
    assert editor.text("a.txt") == LINES.replace("line 5", "mine\nline 5")


async def test_a_hunk_that_holds_typing_outlasts_an_edit_elsewhere(model, editor):
    editor.type("a.txt", "seven", "seven and mine")
    earlier = await hunks(editor)
    model.script(edit("a.txt", "line 9", "nine"), "Done.")
    await editor.chat()
    assert (await hunks(editor))[:2] == earlier
    await editor.request("agent/review/reject", {})
    assert editor.text("a.txt") == LINES.replace("line 7", "seven and mine")


async def test_undoing_an_edit_of_a_hunk_brings_that_hunk_back(model, editor):
    earlier = await hunks(editor)
    model.script(edit("a.txt", "seven", "7"), "Done.")
    await editor.chat(sessionId=editor.session)
    later = await hunks(editor)
    for command, wanted in (("/undo", earlier), ("/redo", later), ("/undo", earlier)):
        await editor.chat(command, sessionId=editor.session)
        assert await hunks(editor) == wanted
    editor.type("a.txt", "line 9", "mine")
    await editor.request("agent/review/reject", {})
    assert editor.text("a.txt") == LINES.replace("line 9", "mine")


@pytest.mark.parametrize(
    ("before", "command", "old", "new"),
    [
        (b"one\ncaf\xe9\nthree\nfour\n", "sed -i 2d b.txt", b"four", b"mine"),
        (b"one\r\ntwo\r\nthree", "sed -i s/three/3/ b.txt", b"one", b"mine"),
        (b"one\ntwo\nthree", "sed -i s/two/2/ b.txt", b"\n", b"\r\n"),
    ],
)
async def test_a_rejection_keeps_what_the_user_did_to_the_rest(project, model, editor, before, command, old, new):
    project.write({"b.txt": before})
    model.script(bash(command), "Done.")
    await editor.chat()
    project.write({"b.txt": (project / "b.txt").read_bytes().replace(old, new)})
    await editor.request("agent/review/reject", {"uri": editor.uri("b.txt")})
    assert (project / "b.txt").read_bytes() == before.replace(old, new)


async def test_a_file_that_cannot_be_put_back_does_not_hold_up_the_others(project, model, editor):
    project.write({"0.txt": "kept\n"})
    model.script(bash("rm 0.txt"), "Done.")
    await editor.chat()
    (project / "0.txt").mkdir()
    assert "0.txt is a folder" in (await editor.request("agent/review/reject", {}))["text"]
    assert editor.text("a.txt") == LINES


async def test_changes_that_are_gone_leave_room_for_others(project, model, editor):
    model.script(bash("seq -f new%g 500 | xargs touch"), "Done.", patch("*** Add File: b.txt", "+b"), "Done.")
    await editor.chat()
    for path in project.root.glob("new*"):
        path.unlink()
    await editor.chat()
    assert places(await hunks(editor, "b.txt")) == [(0, 1, [])]


async def test_a_verdict_on_a_nameless_file_is_not_on_all(editor):
    assert (await editor.chat("/reject :3"))["status"] == "failed"
    with pytest.raises(JsonRpcException, match="No change is waiting"):
        await editor.command("review", "reject", "")
    assert len(await hunks(editor)) == 2


@pytest.mark.parametrize(
    "step",
    [bash("mv old.txt new.txt"), patch("*** Update File: old.txt", "*** Move to: new.txt", "@@", "-line 2", "+2")],
)
async def test_rejecting_a_moved_file_moves_it_back(project, model, launch, step):
    project.write({"old.txt": LINES})
    editor = await launch()
    model.script(step, "Done.")
    await editor.chat()
    await editor.request("agent/review/reject", {"uri": editor.uri("new.txt")})
    assert {path.name: path.read_text() for path in project.root.iterdir()} == {"old.txt": LINES}
