"""Rules about files hold for what a command does, also where its text does not show it."""

import asyncio
import json
import os
import re
from pathlib import Path

import pytest

from tests.rig.samples import bash
from tests.rig.waiting import fifo

pytestmark = pytest.mark.usefixtures("system")


@pytest.fixture
def rules(project):
    """Each is a text such as "deny edit *.lock". `bash *` is allowed, so that Landlock asks about no secret."""

    def configure(*texts, more=""):
        entries = (text.split() for text in ("allow bash *", *texts))
        tables = ", ".join(f'{{ action = "{a}", tool = "{t}", pattern = "{p}" }}' for a, t, p in entries)
        project.configure(f"check_edits = false\npermissions = [{tables}]\n{more}")

    return configure


def files(project):
    found = (path for path in project.root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(project.root)): path.read_text() for path in found}


def test_a_new_file_that_a_rule_forbids_is_taken_out_and_kept(project, rules, auto):
    rules("deny edit *.lock", "ask edit new/**", "deny edit .claude/a", "allow edit own.lock")
    project.write({"old.lock": "old"})
    made = "sub/a.lock new/a .claude/a own.lock plain"
    [result] = auto(bash(f"mkdir sub new .claude; printf made | tee {made} > /dev/null"))
    assert files(project) == {"old.lock": "old", "own.lock": "made", "plain": "made"}
    kept = Path(re.search(r"made .claude/a, new/a, sub/a.lock, .* moved to (\S+)\. ", result)[1])
    assert [(kept / name).read_text() for name in made.split()[:3]] == ["made"] * 3
    assert "was moved to" in auto(bash("mv plain plain.lock"))[0]
    assert (project.run("undo").returncode, project.read("plain")) == (0, "made")


def test_a_folder_whose_contents_are_denied_is_closed_whole_but_for_an_exception(project, rules, auto):
    rules("deny edit node_modules/**", "deny edit src/**", "allow edit src/*.md")
    before = {f"node_modules/{number}": "old" for number in range(250)} | {"src/a.py": "old"}
    project.write(before)
    auto(bash("printf made | tee node_modules/new src/a.py src/b.py src/c.md"))
    assert files(project) == before | {"src/c.md": "made"}


def test_what_git_or_a_build_makes_stays_and_is_reported(project, git, rules, auto):
    rules("ask edit *.lock", "deny edit dist/**")
    project.write({"a.lock": "tracked", "build.sh": "mkdir dist; touch dist/out b.lock"})
    git("add", "-A")
    (project / "a.lock").unlink()
    restored, built = auto(bash("git restore a.lock"), bash("sh build.sh # not sub.b.lock"))
    assert sorted(files(project)) == ["a.lock", "a.txt", "b.lock", "build.sh", "dist/out"]
    assert ("restricts edits: a.lock." in restored, "restricts edits: b.lock, dist." in built) == (True, True)


def test_a_rule_against_all_edits_leaves_nothing_to_take_out(project, rules, auto):
    rules("deny edit *")
    assert (auto(bash("touch new"))[0].startswith("Error"), files(project)) == (True, {})


async def test_an_approved_file_or_the_users_own_stays_and_a_jobs_is_reported(project, model, rules, launch):
    rules("ask edit *.lock")
    started, finish = fifo(project / "started"), fifo(project / "finish")
    editor = await launch()
    editor.answers["agent/ask"] = lambda params: {"answer": "allow"}

    def meanwhile(request):
        project.write({"between.lock": ""})
        return bash("ls -d .")

    waiting = "echo > approved.lock; tee started < /dev/null; read < finish; ls users.lock > /dev/null"
    model.script(bash(waiting), meanwhile, "Done.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await asyncio.to_thread(started.read_text)
    editor.open("users.lock", "typed")
    editor.save("users.lock")
    project.write({"elsewhere.lock": "by another program"})
    await editor.request("agent/status")
    await asyncio.to_thread(finish.write_text, "\n")
    await editor.turn_end(turn)
    assert sorted(files(project)) == ["approved.lock", "between.lock", "elsewhere.lock", "users.lock"]
    reported = [re.findall(r"\w+\.lock", request.results[0]) for request in model.requests[1:]]
    assert reported == [["elsewhere.lock"], ["between.lock"]]


@pytest.mark.parametrize("backend", ["bubblewrap"])
def test_moving_its_folder_takes_no_file_out_of_a_rule(project, rules, auto):
    rules("deny read a/deep/private", "deny edit b/fixed", more='sandbox_hidden = ["c/customers"]')
    before = {"a/deep/private": "hunter2", "b/fixed": "", "c/customers/list": "hunter2", "d/.env": "hunter2"}
    project.write(before | {"a/plain": ""})
    moving = f"python3 -c 'import os; os.rename(*{json.dumps(['a/plain', 'plain'])})'"
    moved, found = auto(bash(f"for a in a/deep a b c d; do mv $a $a-2; done; {moving}"), bash("grep -rs hunter2 ."))
    assert sorted(os.listdir(project.root)) == ["a", "b", "c", "d-2", "plain"]
    assert ("The sandbox holds a in place" in moved, "hunter2" in found) == (True, False)


def test_in_a_hidden_folder_git_excuses_only_what_it_tracks_and_only_for_reading(project, git, rules, calls):
    rules("deny read data", "deny read prod.yml", "deny edit prod.yml")
    project.write({"data/.gitkeep": "", "prod.yml": "old"})
    git("add", "-A")

    def look(names):
        project.write(dict.fromkeys(names, "hunter2"))
        return bash("grep -rsh hunter2 . | wc -l")

    counts = []

    def then(step):
        return lambda request: counts.append(request.results[0].split()[0]) or step()

    calls(
        look(["data/first"]),
        then(lambda: look(["data/later"])),
        then(lambda: look([f"data/many/{number}" for number in range(250)])),
        then(lambda: bash("python3 -c \"open('prod' '.yml', 'a').write('x')\"")),
    )
    assert (counts, project.read("prod.yml")) == (["0"] * 3, "old")


def test_in_a_subfolder_what_the_repositorys_rules_hide_is_not_committed_as_gone(project, git, rules, auto):
    rules()
    denials = {"permissions": {"deny": ["Read(./keys/**)", "Read(*.crt)"]}}
    project.write({".claude/settings.json": json.dumps(denials), "app/b": "old"})
    project.write(dict.fromkeys(["keys/a", "app/test.crt"], "hunter2-0123456789"))
    git("add", "-A")
    git("commit", "-qm", "Keys")
    project.write({"app/b": "new", "keys/untracked": "hunter2", "top.crt": "hunter2"})
    search = bash("sh -c 'grep -rs hunter2 $(dirname $PWD)'")
    _, found = auto(bash("git commit -qam Second"), search, options=["--cwd", "app", "--mode", "yolo"])
    assert (git("show", "--format=%s", "--name-only"), "hunter2" in found) == ("Second\n\napp/b", False)
    assert "keys/a:[secret]" in found


def test_the_settings_open_and_hide_just_what_they_name(project, rules, auto):
    for name in ("cache-1", "other"):
        (project.home / name).mkdir()
    (project.home / "other/private").write_text("hunter2")
    project.write({"data/a.lock": "hunter2-0123456789"})
    rules("deny edit *.lock", more='sandbox_writable = ["~/cache-*"]\nsandbox_hidden = ["data", "~/other/private"]')
    [found] = auto(bash("touch ~/cache-1/a ~/other/a; grep -rs hunter2 . ~/other"), options=["--mode", "yolo"])
    assert ([path.parent.name for path in project.home.glob("*/a")], "hunter2" in found) == (["cache-1"], False)
