"""Undo takes back what the agent did, and nothing else."""

import asyncio
import os
import subprocess

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig.samples import SHOP, bash, edit, patch
from tests.rig.scripted_model import Reply, call
from tests.rig.waiting import fifo, held

LINES = "one\n\ntwo\n\nthree\n"
MEGABYTE = 1 << 20


def tree(project):
    files = (path for path in project.root.rglob("*") if path.is_file())
    return {str(path.relative_to(project.root)): (path.read_bytes(), path.stat().st_mode) for path in files}


def git(project, script):
    identity = {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    subprocess.run(script, shell=True, cwd=project.root, env=project.environment | identity, check=True)


@pytest.mark.parametrize("route", ["agent/undo", "/undo", "command", "shell", "revert_turn"])
async def test_only_the_agents_hunks_go_by_every_route(project, model, editor, route):
    project.write({"a": LINES, "b": LINES})
    model.script(edit("a", "one", "ONE"), "Done.", call("revert_turn"), "Done.")
    session = {"sessionId": (await editor.chat())["sessionId"]}
    for name in "ab":
        project.write({name: project.read(name).replace("three", "typed")})
    if route == "agent/undo":
        assert (await editor.request(route, session))["changedFiles"] == ["a"]
    elif route == "command":
        await editor.turn_end(await editor.command("undo"))
    elif route == "shell":
        assert project.run("undo").stdout == 'Undid turn 1, "Go."\nUpdated a (+1 -1) from line 1.\n'
    else:
        await editor.chat("/undo" if route == "/undo" else "Take that back.", **session)
    assert project.read("a") == project.read("b") == "one\n\ntwo\n\ntyped\n"
    await editor.chat("/undo" if route == "revert_turn" else "/redo", **session)
    assert project.read("a") == "ONE\n\ntwo\n\ntyped\n"


def test_an_overlap_is_shown_not_forced_and_can_be_tried_again(project, calls):
    project.write({"a": LINES})
    calls([edit("a", "one", "ONE"), edit("a", "three", "THREE"), call("write", file_path="new", content="x\n")])
    project.write({"a": "ONE, typed\n\ntwo\n\nTHREE\n", "new": "x, typed\n"})
    finished = project.run("undo")
    assert (finished.returncode, project.read("a"), project.read("new")) == (
        1,
        "ONE, typed\n\ntwo\n\nthree\n",
        "x, typed\n",
    )
    assert finished.stdout.splitlines() == [
        'Undid part of turn 1, "Go."',
        "Updated a (+1 -1) from line 5.",
        *("Not restored: a: later edits overlap this:", "    @@ -1,1 +1,1 @@", "    -ONE", "    +one"),
        "Not restored: new: it has been changed since",
    ]
    assert project.run("undo", "1").stdout.startswith("Could not undo turn 1")
    project.write({"a": "ONE\n\ntwo\n\nthree\n", "new": "x\n"})
    assert (project.run("undo", "1").returncode, project.read("a"), (project / "new").exists()) == (0, LINES, False)


def test_text_that_was_moved_is_not_lost_when_it_cannot_go_back(project, calls):
    project.write({"a": "def keep(): ...\n\ndef moved(): ...\n"})
    calls(patch("*** Update File: a", "-def moved(): ...", "+import b", "*** Add File: b", "+def moved(): ..."))
    project.write({"a": "def keep(): ...\n\nimport b, c\n"})
    assert "b: it holds text that could not go back" in project.run("undo").stdout
    assert project.read("b") == "def moved(): ...\n"


@pytest.mark.parametrize("source", ["a snapshot", "git"])
def test_all_that_tools_and_commands_did_is_undone_and_redone_byte_for_byte(project, calls, source):
    project.write(
        {"crlf": b"\xef\xbb\xbfa\r\ncaf\xe9", "binary": b"\0\1\2", "run": "a\n", "src/x": "a\n", "move": "a\n"}
    )
    project.write({"empty": "", "dirty": "a\n", "staged": "a\n", ".gitignore": "*.local\n", "settings.local": "a\n"})
    project.write({"marked": b"\xef\xbb\xbfa\n"})
    (project / "run").chmod(0o755)
    (project / "src/x").chmod(0o600)
    if source == "git":
        project.write({"large": os.urandom(5 * MEGABYTE)})
        git(
            project,
            "git init -q && git add -A && git commit -qm a && echo b | tee -a dirty >> staged && git add staged",
        )
    before = tree(project)
    calls(
        [
            edit("crlf", "a\nc", "b\nc"),
            patch("*** Update File: move", "*** Move to: deep/moved"),
            bash("sed -i s/b/c/ crlf deep/moved; printf '\\0\\3' > binary; rm -r run src empty settings.local"),
            bash("echo a > marked"),
            bash("python3 -c \"import os; [open(n, 'w').write('z') for n in ('dirty', 'staged', 'large', 'made')]\""),
        ]
    )
    after = tree(project)
    assert (project.run("undo").returncode, tree(project) == before != after) == (0, True)
    assert (project.run("undo", "--redo").returncode, tree(project) == after) == (0, True)


def test_undo_leaves_a_commit_and_the_index_alone(project, calls):
    project.write({"a": LINES})
    git(project, "git init -q && git add -A && git commit -qm first")
    (committed,) = calls([bash("sed -i s/one/ONE/ a")], bash("git -c user.name=a -c user.email=a commit -qam second"))
    repository = {name: file for name, file in tree(project).items() if name != "a"}
    assert (committed, project.run("undo").returncode) == ("(no output)", 0)
    assert {name: file for name, file in tree(project).items() if name != "a"} == repository
    assert project.read("a") == LINES


def test_in_a_home_folder_with_a_huge_data_set_only_touched_files_are_stored(project, calls):
    project.environment["HOME"] = str(project.root)
    project.write({"notes": LINES} | {f"data/{n}": os.urandom(MEGABYTE) for n in range(3)})
    with (project / "data/huge").open("wb") as file:
        file.truncate(50 << 30)
    calls(bash("sed -i s/one/ONE/ notes"))
    assert sum(path.stat().st_size for path in (project.home / "state").glob("sessions.db*")) < MEGABYTE
    assert (project.run("undo").returncode, project.read("notes")) == (0, LINES)


def test_the_journal_drops_its_oldest_text_for_its_quota_and_undo_says_so(project, model):
    (project.home / "sitecustomize.py").write_text("import lsp_agent.workspace.journal as j\nj.QUOTA_BYTES = 5000\n")
    project.environment["PYTHONPATH"] = str(project.home)
    for name, flags in (("a", []), ("b", ["--continue"])):
        model.script(call("write", file_path=name, content="x" * 3000), "Done.")
        project.ask(*flags)
    assert project.run("undo").returncode == 0
    assert "dropped to keep the journal within its quota" in project.run("undo").stdout
    assert list(tree(project)) == ["a"]


def test_what_cannot_be_restored_is_listed(project, calls):
    project.write({".gitignore": "build/\n", "build/out": "x", "run": "x", "both": "x", "a": LINES, "large": b""})
    os.truncate(project / "large", 100 * MEGABYTE)
    (project / "link").symlink_to("run")
    calls(bash("rm -r build large link a; chmod 700 run both; echo y > both"))
    finished = project.run("undo")
    listed = [line.split(": ")[1] for line in finished.stdout.splitlines() if line.startswith("Not restored")]
    assert (finished.returncode, listed, project.read("a")) == (1, ["both", "build", "large", "link", "run"], LINES)


def test_a_file_that_a_folder_or_a_link_replaced_comes_back_once_that_is_removed(project, calls):
    project.write({"a": LINES, "b": LINES, "target": "x\n"})
    calls(bash("rm a; mkdir a; echo > a/inner; ln -sf target b"))
    said = sorted(project.run("undo").stdout.splitlines()[1:])
    assert said == ["Deleted a/inner.", "Not restored: a is a folder.", "Not restored: b now leads through a link."]
    (project / "a").rmdir()
    (project / "b").unlink()
    assert project.run("undo", "1").returncode == 0
    assert [*map(project.read, ("a", "b", "target"))] == [LINES, LINES, "x\n"]


@pytest.mark.parametrize("where", ["the same editor", "another editor"])
async def test_a_file_that_the_user_saves_during_a_command_is_not_the_agents_change(project, model, launch, where):
    project.write(SHOP | {"a": LINES, "pyproject.toml": ""})
    editor = await launch(options={"mode": "yolo", "check_edits": True})
    user = editor if where == "the same editor" else await launch()
    user.open("prices.py")
    started, finish = fifo(project / "started"), fifo(project / "finish")
    model.script(bash("sed -i s/one/ONE/ a; echo > started; read < finish"), "Done.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await asyncio.to_thread(started.read_text)
    user.type("prices.py", "sum(items)", "half_typed")
    user.save("prices.py")
    await user.request("agent/status")
    await asyncio.to_thread(finish.write_text, "\n")
    ended = await editor.turn_end(turn)
    assert (ended["status"], ended["changedFiles"], "half_typed" in model.requests[1].news) == (
        "completed",
        ["a"],
        False,
    )
    await editor.request("agent/undo", {"sessionId": turn["sessionId"]})
    assert (project.read("a"), "half_typed" in project.read("prices.py")) == (LINES, True)


async def test_what_changes_while_a_job_runs_is_listed_and_left_unless_its_author_is_known(project, model, editor):
    project.write(dict.fromkeys(("by_job", "by_command", "by_user"), LINES))
    editor.open("by_user")
    start, done = fifo(project / "start"), fifo(project / "done")
    job = call("bash", command="read < start; echo more >> by_job; echo > done; sleep 60", background=True)
    model.script(job, bash("sed -i s/one/ONE/ by_command"), reply := Reply("Done.", hold_at="Do"))
    turn = await editor.request("agent/chat", {"text": "Go."})
    await held(reply)
    await asyncio.to_thread(start.write_text, "\n")
    await asyncio.to_thread(done.read_text)
    editor.type("by_user", "one", "typed")
    editor.save("by_user")
    await editor.request("agent/status")
    reply.release.set()
    await editor.turn_end(turn)
    undone = await editor.request("agent/undo", {"sessionId": turn["sessionId"]})
    assert undone["left"] == ["by_job: it changed while a background job ran, and the change may be yours"]
    assert (undone["changedFiles"], project.read("by_job")) == (["by_command"], f"{LINES}more\n")


def test_undo_runs_while_the_settings_are_broken(project, calls):
    calls(call("write", file_path="a", content="x\n"))
    project.write({".lsp-agent/config.toml": "max_steps = [\n"})
    assert (project.run("undo").returncode, (project / "a").exists()) == (0, False)


async def test_undo_in_an_open_file_keeps_typing_and_saves_nothing(project, model, editor):
    project.write({"a": LINES})
    editor.open("a")
    editor.type("a", "two", "before")
    model.script(edit("a", "one", "ONE"), call("write", file_path="new", content="x\n"), "Done.")
    session = {"sessionId": (await editor.chat())["sessionId"]}
    editor.open("new")
    editor.type("new", "x", "x, typed")
    editor.type("a", "three", "after", report=False)
    undone = await editor.request("agent/undo", session)
    assert (editor.text("a"), project.read("a")) == ("one\n\nbefore\n\nafter\n", LINES)
    assert (undone["left"], project.read("new")) == (["new: it has been changed since"], "x\n")


async def test_any_turn_can_be_undone_and_the_model_is_told(project, model, editor):
    project.write({"a": LINES})
    model.script(edit("a", "one", "ONE"), "Done.", "Nothing to do.", edit("a", "three", "THREE"), "Done.", "Noted.")
    turns = [await editor.turn_end(await editor.command("chat", text)) for text in ("First.", "Second.", "Third.")]
    await editor.request("agent/undo", {"sessionId": turns[0]["sessionId"], "turnId": turns[0]["turnId"]})
    assert project.read("a") == "one\n\ntwo\n\nTHREE\n"
    assert project.run("undo", "--list").stdout.splitlines()[1:] == [
        *('turn 1, "First." (undone: a)', 'turn 2, "Second." (no files)', 'turn 3, "Third." (a)')
    ]
    await editor.chat(sessionId=turns[0]["sessionId"])
    assert "Turns whose changes the user took back: 1 (undone: a)" in model.requests[-1].news
    assert model.requests[-1].extends_previous


def test_rewinding_takes_the_conversation_back_too_and_redo_restores_it_as_it_was(project, model):
    for number, name in enumerate("abc"):
        model.script(call("write", file_path=name, content="x\n"), f"Wrote {name}.")
        project.ask(*["--continue"][:number], prompt=f"Write {name}.")
    project.run("undo")
    assert project.run("undo", "2", "--rewind").stdout.endswith('is back to before turn 2, "Write b."\n')
    assert list(tree(project)) == ["a"]
    project.run("undo", "--redo")
    assert (sorted(tree(project)), "turn 3" in project.run("undo", "--list").stdout) == (["a", "b"], True)
    project.run("undo", "2", "--rewind")
    model.script("Done.")
    project.ask("--continue")
    assert (b"Wrote a." in model.requests[-1].raw, b"Write b." in model.requests[-1].raw) == (True, False)
    assert model.refusals == []


async def test_undo_pressed_twice_at_once_undoes_two_turns(project, model, editor):
    project.write({"a": LINES})
    editor.open("a")
    model.script(edit("a", "one", "ONE"), "Done.", edit("a", "two", "TWO"), "Done.")
    session = {"sessionId": (await editor.chat())["sessionId"]}
    await editor.chat(**session)
    await asyncio.gather(editor.request("agent/undo", session), editor.request("agent/undo", session))
    assert editor.text("a") == LINES


def test_reverting_is_guarded_like_any_edit(project, model):
    model.script(
        call("write", file_path="a", content="x\n"), "Done.", [call("revert_turn", turn=n) for n in (1, 7)], "Done."
    )
    project.ask()
    assert project.ask("--continue", "--mode", "agent")["denied"] == ["revert_turn 1"]
    assert model.requests[-1].results[1].startswith('Error: There is no turn 7. This session has 2.\nturn 1, "Go." (a)')
    assert (project / "a").exists()


async def test_undo_says_why_it_cannot_start(project, model, editor):
    for flags in ([], ["--redo"]):
        finished = project.run("undo", *flags)
        assert (finished.returncode, f"There is nothing to {'redo' if flags else 'undo'}" in finished.stderr) == (
            2,
            True,
        )
    model.script(reply := Reply("Working.", hold_at="Work"))
    turn = await editor.request("agent/chat", {"text": "Go."})
    await held(reply)
    with pytest.raises(JsonRpcException, match="A turn is running"):
        await editor.request("agent/undo", {"sessionId": turn["sessionId"]})
