"""The agent and the user in the same text."""

import asyncio
import os

import pytest

from tests.rig.fake_editor import CLIENTS
from tests.rig.samples import bash, edit, patch
from tests.rig.scripted_model import Reply, call
from tests.rig.waiting import fifo, held

TEN_LINES = "".join(f"line {n}\n" for n in range(1, 11))
UNCHECKED = {"mode": "yolo", "check_edits": False}


@pytest.fixture
async def editor(launch):
    return await launch(options=UNCHECKED)


async def test_every_reader_sees_unsaved_text(project, model, editor):
    project.write({"a.py": "def saved(): ...\n", "b.txt": "saved\n", "built.txt": "", ".ignore": "built.txt"})
    editor.open("a.py")
    editor.type("a.py", "saved", "typed")
    editor.open("built.txt", "typed\n")
    editor.open("new.txt", "\ntyped, never saved\n")
    model.script(
        [
            call("read", file_path="a.py"),
            call("grep", pattern="typed|saved"),
            call("glob", pattern="*.txt"),
            call("lsp", operation="definition", symbol="typed"),
        ],
        "Done.",
    )
    await editor.chat()
    assert "Open in the editor: a.py (unsaved)" in model.requests[0].news
    assert model.requests[1].results == [
        "1\tdef typed(): ...",
        "a.py:1:def typed(): ...\nb.txt:1:saved\nnew.txt:2:typed, never saved",
        "b.txt\nnew.txt",
        "a.py:1\n1\tdef typed(): ...",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_positions_after_an_emoji_or_a_form_feed(project, model, launch, encoding):
    editor = await launch(options=UNCHECKED, encoding=encoding)
    project.write({"a.txt": "\f\u2028\r\n😀é one 😀 two\r\n".encode()})
    editor.open("a.txt")
    editor.type("a.txt", "one", "😀1")
    model.script(edit("a.txt", "😀1 😀 two", "😀1 😀 2\nthree"), "Done.")
    await editor.chat()
    assert editor.encoding == encoding
    assert editor.text("a.txt") == "\f\u2028\r\n😀é 😀1 😀 2\r\nthree\r\n"


@pytest.mark.parametrize("client", CLIENTS)
async def test_typing_that_we_have_not_heard_of_yet_survives_an_edit(project, model, launch, client):
    editor = await launch(client, options=UNCHECKED)
    project.write({"a.txt": TEN_LINES})
    editor.open("a.txt")
    editor.type("a.txt", "line 1\n", "typed\nline 1\n", report=False)
    model.script(edit("a.txt", "line 9", "line 9\nadded"), "Done.")
    await editor.chat()
    assert editor.text("a.txt") == "typed\n" + TEN_LINES.replace("line 9", "line 9\nadded")
    assert len(editor.all("workspace/applyEdit")) == 2
    assert model.requests[1].results == ["Updated a.txt (+1 -0) from line 11."]
    assert project.read("a.txt") == TEN_LINES


async def test_typing_in_the_same_line_wins_and_the_other_file_is_put_back(project, model, editor):
    project.write({"a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n"})
    editor.open("a.txt")
    editor.open("b.txt")
    editor.type("b.txt", "b", "typed", report=False)
    model.script(
        patch(*(line for name in "cab" for line in (f"*** Update File: {name}.txt", f"-{name}", "+agent"))), "Done."
    )
    ended = await editor.chat()
    assert "changed the same lines of b.txt. Read it again. No file was changed." in model.requests[1].results[0]
    assert (editor.text("a.txt"), editor.text("b.txt"), project.read("c.txt")) == ("a\n", "typed\n", "c\n")
    assert ended["changedFiles"] == []


async def test_a_block_that_the_user_changed_after_it_was_read_is_refused(project, model, editor):
    project.write({"a.txt": TEN_LINES})
    editor.open("a.txt")
    reply = Reply(
        calls=[edit("a.txt", "line 4\nline 5\nline 6", "new"), call("write", file_path="a.txt", content="x")],
        hold_at="new",
    )
    model.script(call("read", file_path="a.txt"), reply, "Done.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await held(reply)
    editor.type("a.txt", "line 5", "line five")
    await editor.request("agent/status")
    reply.release.set()
    await editor.turn_end(turn)
    edited, written = model.requests[2].results
    assert "4\tline 4\n5\tline five\n6\tline 6" in edited
    assert "changed since you read it" in written
    assert editor.all("workspace/applyEdit") == []


@pytest.mark.parametrize("claim", [True, False])
async def test_an_edit_that_the_editor_never_makes_is_not_reported_as_made(project, model, editor, claim):
    project.write({"a.txt": "a\n"})
    editor.open("a.txt")
    editor.answers["workspace/applyEdit"] = lambda params: {"applied": claim}
    model.script(edit("a.txt", "a", "b"), "Done.")
    await editor.chat()
    assert model.requests[1].results[0].startswith("Error: The editor did not apply the edit to a.txt")
    assert project.read("a.txt") == "a\n"


async def test_a_workspace_behind_a_link_and_an_oddly_spelled_uri_are_one_document(project, model, launch):
    link = project.home / "link"
    link.symlink_to(project.root)
    project.write({"a b@.txt": "saved\n"})
    editor = await launch(options={"mode": "auto"}, root=link)
    editor.open("a b@.txt", "typed\n", uri=f"{link.as_uri()}/%61%20b@.txt")
    model.script(
        edit(str(project / "a b@.txt"), "typed", "edited"),
        call("write", file_path=str(link / "new"), content="x"),
        "Done.",
    )
    ended = await editor.chat()
    assert (editor.text("a b@.txt"), ended["denied"]) == ("edited\n", [])
    assert {progress["uri"] for progress in editor.all("agent/patchProgress")} == {
        editor.uri("a b@.txt"),
        (link / "new").as_uri(),
    }


async def test_a_file_with_typing_in_it_is_not_deleted_and_one_without_stays_deleted(project, model, editor):
    project.write({"typed": "x\n", "clean": "x\n"})
    editor.open("typed", "x and more\n")
    editor.open("clean")
    model.script(
        [patch("*** Delete File: typed"), patch("*** Delete File: clean"), call("read", file_path="clean")], "Done."
    )
    await editor.chat()
    refused, _, reading = model.requests[1].results
    assert "holds the user's unsaved typing" in refused
    assert "does not exist" in reading
    assert os.listdir(project.root) == ["typed"]
    assert editor.events("notice")[0]["text"].startswith("Deleted, but still open: clean.")


async def test_a_command_sees_the_agents_edits_and_never_the_users_typing(project, model, editor):
    project.write({"agent": b"\xef\xbb\xbfcaf\xe9\r\nold\n", "both": "old\n\nsaved\n"})
    editor.open("agent", "café\nold\n")
    editor.open("both")
    editor.type("both", "saved", "typed")
    model.script([edit("agent", "old", "new"), edit("both", "old", "new"), bash("tail -qn1 agent both")], "Done.")
    await editor.chat()
    assert model.requests[1].results[2] == "new\nsaved\n[Stale on disk, as the editor holds unsaved changes: both]"
    assert (project / "agent").read_bytes() == b"\xef\xbb\xbfcaf\xe9\r\nnew\n"
    assert (project.read("both"), editor.text("both"), editor.text("agent")) == (
        "old\n\nsaved\n",
        "new\n\ntyped\n",
        "café\nnew\n",
    )
    assert [notice["text"].split(".")[0] for notice in editor.events("notice")] == [
        "Already on disk: agent",
        "Not saved: both",
    ]


async def test_an_editor_that_can_save_is_asked_to(project, model, editor):
    project.write({"a": "old\n"})
    editor.open("a")
    editor.answers["agent/save"] = lambda params: editor.save("a") or {"saved": True}
    model.script([edit("a", "old", "new"), bash("cat a")], "Done.")
    await editor.chat()
    assert editor.all("agent/save") == [{"uri": editor.uri("a"), "version": 2}]
    assert (model.requests[1].results[1], editor.events("notice")) == ("new", [])


@pytest.mark.parametrize(
    ("typed_over", "expected", "said"),
    [
        ("line 1\n", "typed\n" + TEN_LINES[7:].replace("9", "nine"), "(no output)"),
        ("line 9\n", TEN_LINES.replace("line 9", "typed"), "could not follow: a"),
    ],
    ids=["elsewhere", "in the same line"],
)
async def test_a_buffer_follows_a_command_and_keeps_the_typing(
    project, model, editor, tmp_path, typed_over, expected, said
):
    project.write({"a": TEN_LINES})
    editor.open("a")
    gate = fifo(tmp_path / "gate")
    model.script(bash(f"sed -i s/9/nine/ a; cat {gate}"), "Done.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await editor.until("agent/event", lambda event: event["type"] == "toolStarted")
    editor.type("a", typed_over, "typed\n", report=False)
    gate.write_text("")
    await editor.turn_end(turn)
    assert editor.text("a") == expected
    assert said in model.requests[1].results[0]
    assert editor.events("notice")[0]["text"].startswith("Changed on disk" if "follow" in said else "Not saved")
    assert project.read("a") == TEN_LINES.replace("9", "nine")


async def test_a_reloaded_buffer_is_not_taken_for_typing(project, model, editor):
    project.write({"a": "one\n"})
    editor.open("a")
    await editor.request("agent/status")
    project.write({"a": "two\n"})
    editor.type("a", "one", "two")
    model.script([edit("a", "two", "three"), bash("cat a")], "Done.")
    await editor.chat()
    assert model.requests[1].results[1] == "three"


@pytest.mark.parametrize(
    ("client", "how"), [("neovim", ":wall"), ("helix", ":write-all"), ("vscode", "File > Save All"), ("emacs", "C-x s")]
)
async def test_a_turn_ends_by_saying_how_to_save(project, model, launch, client, how):
    editor = await launch(client, options=UNCHECKED, extended=False)
    project.write({"a": "old\n"})
    editor.open("a")
    model.script(edit("a", "old", "new"), "Changed it.")
    await editor.command("chat", "Go.")
    message = (await editor.until("window/showMessage"))["message"]
    assert message.replace(" | ", "\n") == f"Not saved: a. Save with {how}\nChanged it."
    assert editor.all("agent/event") + editor.all("agent/patchProgress") == []

    model.script(bash("true"), "Ran it.")
    await editor.command("chat", "Run it.")
    assert (await editor.until("window/showMessage", after=1))["message"].startswith("Already on disk: a.")


@pytest.mark.parametrize("reloaded", [True, False])
async def test_a_command_does_not_replay_an_older_change_on_disk(project, model, editor, reloaded):
    project.write({"a": "import a\nrest\n"})
    editor.open("a")
    await editor.request("agent/status")
    project.write({"a": "import a\nimport b\nrest\n"})
    if reloaded:
        editor.type("a", "rest", "import b\nrest", report=False)
    editor.type("a", "import a", "import a  # typed")
    typed = editor.text("a")
    model.script(bash("true"), "Done.")
    await editor.chat()
    assert editor.text("a") == typed


async def test_typing_between_a_save_and_the_news_of_it_is_still_typing(project, model, editor):
    project.write({"a": "one\n\ntwo\n"})
    editor.open("a")
    editor.type("a", "one", "typed")
    editor.protocol.notify("textDocument/didSave", {"textDocument": {"uri": editor.uri("a")}})
    model.script([edit("a", "two", "2"), bash("true")], "Done.")
    await editor.chat()
    assert (project.read("a"), editor.all("agent/save")) == ("one\n\ntwo\n", [])


async def test_an_open_file_moves_with_its_bytes_and_not_if_the_disk_is_newer(project, model, editor):
    project.write({"a": b"\xef\xbb\xbfcaf\xe9\r\nold\r\n", "b": "old\n"})
    editor.open("a", "café\nold\n")
    editor.open("b")
    await editor.request("agent/status")
    project.write({"b": "old\nappended\n"})
    model.script([patch(f"*** Update File: {name}", f"*** Move to: {name}2", "-old", "+new") for name in "ab"], "Done.")
    await editor.chat()
    assert (project / "a2").read_bytes() == b"\xef\xbb\xbfcaf\xe9\r\nnew\r\n"
    assert "newer text on disk" in model.requests[1].results[1]
    assert project.read("b") == "old\nappended\n"


async def test_a_buffer_speaks_again_for_a_file_that_comes_back(project, model, editor):
    project.write({"a": "old\n"})
    editor.open("a")
    moves = [patch(f"*** Update File: {old}", f"*** Move to: {new}") for old, new in ("ab", "ba")]
    model.script([*moves, edit("a", "old", "new")], "Done.")
    await editor.chat()
    assert (editor.text("a"), project.read("a")) == ("new\n", "old\n")


async def test_an_edit_that_a_busy_editor_applies_too_late_is_reversed(project, model, editor):
    project.write({"a": "old\n"})
    editor.open("a")
    apply, answer = editor.answers["workspace/applyEdit"], asyncio.Future()
    editor.answers["workspace/applyEdit"] = lambda params: answer
    model.script(edit("a", "old", "new"), "Done.")
    await editor.chat()
    editor.answers["workspace/applyEdit"] = apply
    answer.set_result(apply(editor.all("workspace/applyEdit")[0]))
    assert editor.text("a") == "new\n"
    await editor.until("workspace/applyEdit", after=1)
    await editor.request("agent/status")
    assert editor.text("a") == "old\n"


async def test_thousands_of_replacements_reach_the_editor_as_a_few_edits(project, model, editor):
    project.write({"a": "old\nkeep\n" * 3000})
    editor.open("a")
    model.script(edit("a", "old", "new", replace_all=True), "Done.")
    await editor.chat()
    assert editor.text("a") == "new\nkeep\n" * 3000
    assert len(editor.all("workspace/applyEdit")[0]["edit"]["documentChanges"][0]["edits"]) <= 50


async def test_a_command_is_blamed_for_a_file_that_the_editor_reloads_and_not_for_a_save(
    project, model, launch, tmp_path
):
    editor = await launch()
    project.write({"a.py": "x: int = 1\n", "b.py": "y: int = 1\n"})
    editor.open("a.py")
    editor.open("b.py")
    gate, resume = fifo(tmp_path / "gate"), fifo(tmp_path / "resume")
    model.script(bash(f"sed -i s/1/None/ a.py; echo > {gate}; cat {resume}"), "Done.", "It stays.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await asyncio.to_thread(gate.read_text)
    editor.type("a.py", "1", "None")
    editor.type("b.py", "1", "None")
    editor.save("b.py")
    await editor.request("agent/status")
    resume.write_text("")
    assert (await editor.turn_end(turn))["changedFiles"] == ["a.py"]
    assert "1 new error:\na.py:1" in model.requests[1].news
    assert "theirs unless your change caused them:\nb.py:1" in model.requests[1].news
