"""The `git` tool and `/commit`, on real repositories."""

import json
import re

import pytest

from tests.rig.scripted_model import call

TOKEN = "ghp_" + "a1B2" * 9
pytestmark = pytest.mark.usefixtures("unchecked")


def look(operation, **arguments):
    return call("git", operation=operation, **arguments)


def message(text):
    return json.dumps({"message": text})


def test_each_operation_in_plan_mode(project, git, calls):
    project.write({"a.txt": "one\ntwo\n", "é [1].txt": "new\n"})
    git("add", "-A")
    git("commit", "-qm", "Second\n\nWhy.")
    project.write({"a.txt": "one\ntwo\nthree\n", "loose": "x\n"})
    results = calls(
        [
            look("status"),
            look("diff"),
            look("diff", staged=True),
            look("diff", revision="HEAD~..", path="é [1].txt"),
            look("log", limit=1),
            look("blame", path="a.txt", offset=2),
            look("show", path="a.txt"),
            look("show", revision="HEAD~:a.txt"),
            look("show", revision="HEAD~"),
            look("log", revision="--output=written"),
            look("diff", path="--output=written"),
        ],
        mode="plan",
    )
    assert [re.sub(r"\b[\da-f]{7,8} \d{4}-\d\d-\d\d", "ID DAY", result) for result in results] == [
        "## main\n M a.txt\n?? loose",
        "diff --git a.txt a.txt\n@@ -1,2 +1,3 @@\n one\n two\n+three\n[Untracked, so not shown: loose.]",
        "No differences.",
        "diff --git é [1].txt é [1].txt\nnew file mode 100644\n@@ -0,0 +1 @@\n+new",
        "ID DAY Test: Second (HEAD -> main)\n[There are more, from offset 2.]",
        "ID DAY Test: Second\n2\ttwo\nNot committed\n3\tthree",
        "ID DAY Test (HEAD -> main)\nSecond\n\nWhy.\n\ndiff --git a.txt a.txt\n@@ -1 +1,2 @@\n one\n+two",
        "one",
        "ID DAY Test\nFirst\n\ndiff --git a.txt a.txt\nnew file mode 100644\n@@ -0,0 +1 @@\n+one",
        "Error: '--output=written' names no commit.",
        "No differences.",
    ]
    assert not (project / "written").exists()


@pytest.mark.parametrize("sandbox", ["workspace", "off"])
def test_no_withheld_text_appears_and_the_repository_runs_nothing(project, git, calls, sandbox):
    rules = (
        '[{tool = "read", pattern = "private", action = "deny"}, {tool = "git", pattern = "log *", action = "deny"}]'
    )
    project.configure(f'check_edits = false\nsandbox = "{sandbox}"\npermissions = {rules}')
    project.write({".env": "hush1\n", "old.pem": "hush2\n" * 9, "private/p": "hush3\n", "b": "b\n"})
    git("add", "-A")
    git("commit", "-qm", "Second")
    git("mv", "old.pem", "moved")
    project.write({".env": "hush4\n", "private/p": "hush5\n", "b": "B\n", ".gitattributes": "* filter=a=b diff=x\n"})
    blob = git("rev-parse", "HEAD:.env")
    for name in ("core.fsmonitor", "diff.external", "diff.x.textconv", "filter.a=b.clean", "core.pager"):
        git("config", name, f"touch {project.home}/ran; echo")
    git("config", "blame.ignoreRevsFile", ".env")

    shown = [look("status"), look("diff"), look("show"), look("diff", staged=True), look("blame", path="b")]
    refused = [
        *(look("show", revision=name) for name in ("HEAD:.env", "HEAD:private/p", "HEAD:b/../.env", ":0:.env", blob)),
        look("diff", revision="HEAD:.env..HEAD:b"),
        look("blame", path="old.pem", revision="HEAD"),
        look("diff", path="private"),
        look("log"),
    ]
    results = calls([*shown, *refused], mode="plan")
    assert [result.startswith("Error") for result in results] == [False] * len(shown) + [True] * len(refused)
    assert "-b\n+B\n[Changed too, but withheld or past the limit: .env, old.pem, moved, private/p.]" in results[1]
    assert "hush" not in "".join(results)
    assert not (project.home / "ran").exists()


def test_commit_takes_all_but_secrets_and_says_so(project, model, git):
    project.write({"prod.env": "A=hush-first\n", "gone": "x\n"})
    git("add", "-A")
    git("commit", "-qm", "Second")
    project.write({"prod.env": "A=hush-second\n", "id_rsa": "hush\n", "a.txt": "two\n", "-n é*": "new\n"})
    (project / "gone").unlink()
    model.script(message("Say two; $(touch x)\n\nIt's better."))
    outcome = project.ask(prompt="/commit be brief")
    assert outcome["code"] == 0, outcome
    asked = model.requests[-1].news
    assert all(part in asked for part in ("be brief", "Second\nFirst", "-one\n+two", "+new"))
    assert "hush" not in asked
    assert git("log", "-1", "--format=%B") == "Say two; $(touch x)\n\nIt's better.\n\nAssisted-by: lsp-agent"
    assert git("status", "--short") == " M prod.env\n?? id_rsa"
    assert outcome["text"].startswith(f"Committed {git('rev-parse', '--short', 'HEAD')} (HEAD -> main)\nSay two")
    assert re.search(r"(?s)-n é\* .*a\.txt .*gone .*3 files changed.*Left out.*: prod\.env", outcome["text"])


async def test_commit_keeps_to_what_is_staged_and_refuses_surprises(project, model, git, launch):
    editor = await launch(options={"mode": "yolo", "commit_attribution": "By: {model}"})

    async def refusal():
        return (await editor.chat("/commit"))["error"]

    assert await refusal() == "There is nothing to commit."
    project.write({"a.txt": "two\n", "b.py": f"token = '{TOKEN}'\n", "c.py": f"key = '{model.key}'\n"})
    assert (await refusal()).endswith("looks like a key or a token: b.py, c.py")
    git("add", "c.py")
    assert (await refusal()).endswith("looks like a key or a token: c.py")
    project.write({".env": "A=1\n"})
    git("add", ".env")
    assert (await refusal()).endswith("Unstage them: .env")
    git("reset", "-q")
    git("add", "a.txt")
    editor.open("a.txt")
    editor.type("a.txt", "two", "two, typed")
    assert (await refusal()).endswith("unsaved changes in the editor. Save them: a.txt")
    editor.close("a.txt")

    def meddle(request):
        git("rm", "-qf", "--cached", "a.txt")
        return message("Stale")

    model.script(meddle)
    assert "files changed meanwhile" in await refusal()
    git("add", "a.txt")
    hook = project / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\ntouch {project.home}/ran 2>&-; echo Untidy; exit 1\n")
    hook.chmod(0o755)
    model.script(message("Refused"), message("Say two"))
    assert "nothing was committed. What is staged stays so.\nUntidy" in await refusal()
    assert not (project.home / "ran").exists()
    hook.unlink()
    assert (await editor.chat("/commit"))["status"] == "completed"
    assert git("show", "--name-only", "--format=%B") == "Say two\n\nBy: deepseek/deepseek-flash\n\n\na.txt"


def test_commit_passes_the_guard_and_makes_a_first_commit(project, model, git):
    git("update-ref", "-d", "HEAD")
    model.script(message("Begin"), message("Begin"))
    assert project.ask("--mode", "plan", prompt="/commit")["status"] == "failed"
    assert project.ask("--mode", "agent", prompt="/commit")["denied"]
    assert git("rev-list", "--all") == ""
    assert project.ask("--mode", "agent", "--allow", "bash(git commit *)", prompt="/commit")["code"] == 0
    assert git("log", "--format=%s") == "Begin"


def test_a_workspace_within_a_repository_keeps_to_itself(project, model, git):
    project.write({"sub/b": "b\r\n"})
    git("add", "-A")
    git("commit", "-qm", "Second")
    project.write({"a.txt": "outside\n", "sub/b": "B\r\n", "sub/.env": "hush\n"})
    model.script([look("diff"), look("show", revision="HEAD:b"), look("diff", path="../a.txt")], "Seen.", message("B"))
    project.ask("--cwd", "sub", "--mode", "yolo")
    diff, file, outside = model.requests[-1].results
    assert (diff.partition("\n")[0], "outside" in diff, file) == ("diff --git b b", False, "b")
    assert outside == "Error: ../a.txt is outside the workspace."
    assert project.ask("--cwd", "sub", prompt="/commit")["code"] == 0
    assert git("status", "--short") == " M a.txt\n?? sub/.env"
