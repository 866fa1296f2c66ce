"""A worktree keeps a task's work apart, under the project's rules, and is never removed with work in it."""

import json
from pathlib import Path

import pytest

from lsp_agent.config.trust import is_trusted
from tests.rig.samples import bash
from tests.rig.scripted_model import Reply

RULES = """
    [[permissions]]
    tool = "edit"
    pattern = "{root}/frozen.txt"
    action = "deny"
    [[permissions]]
    tool = "read"
    pattern = "private/"
    action = "deny"
"""


@pytest.fixture
def project(project):
    project.root = project.root.rename(project.root.with_name("café shop"))
    return project


def test_work_is_apart_under_the_projects_rules_and_is_not_lost(project, model, desk):
    desk.commit(
        {"frozen.txt": "cold\n", "private/a.txt": "PRIVATE-tracked-text\n", ".gitignore": "*.log\n__pycache__\n"}
    )
    project.write({".lsp-agent/config.toml": RULES.format(root=project.root), ".env": "KEY=SECRET"})
    project.write({".git/hooks/post-checkout": f"#!/bin/sh\ntouch '{project.home}/hooked'\n", "private/b": "PRIVATE"})
    (project / ".git/hooks/post-checkout").chmod(0o755)
    project.write({"../peek.sh": f"cat '{project.root}/.env' '{project.root}/private/b' private/a.txt; ls ..\n"})
    model.script(
        [
            bash("echo warm > frozen.txt"),
            bash("sh ../../peek.sh"),
            bash("mkdir __pycache__; touch __pycache__/a.pyc notes.log new.txt"),
        ],
        "Done.",
    )
    outcome = desk("add", "Do it.", "--gate", "test -e new.txt", "--worktree", "--run")
    task, folder = outcome["id"], Path(outcome["folder"])
    frozen, peeked, _ = model.requests[-1].results
    assert folder == project.root.with_name("café shop.worktrees") / task
    assert "Denied" in frozen
    assert (task in peeked, "SECRET" in peeked, "PRIVATE" in peeked) == (True, False, False)
    assert not (project / "new.txt").exists()
    assert not (project.home / "hooked").exists()

    assert "not committed: new.txt, notes.log." in desk.refusal("remove", task)
    (folder / "notes.log").unlink()
    for command in (("checkout", "-q", "--detach"), ("add", "new.txt"), ("commit", "-qm", "Add")):
        desk.git(*command, cwd=folder)
    assert "commits that are on no branch" in desk.refusal("remove", task)
    desk.git("checkout", "-qB", outcome["branch"], cwd=folder)
    assert desk("remove", task)["kept"] == [f"the branch lsp-agent/{task}"]
    assert not folder.exists()
    assert desk.git("diff", "--name-only", "HEAD", outcome["branch"]) == "new.txt"


def test_trust_is_the_projects(project, model, desk, monkeypatch):
    monkeypatch.setenv("LSP_AGENT_HOME", project.environment["LSP_AGENT_HOME"])
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh hook.sh"}]}]}}
    desk.commit({"app/.lsp-agent/hooks.json": json.dumps(hooks), "app/hook.sh": "echo HOOKED in $PWD"})
    add = ("add", "Do it.", "--gate", "true", "--worktree", "--run", "--cwd", "app")
    model.script("Done.", "Done.")

    untrusted = desk(*add)
    assert "HOOKED" not in model.requests[0].news
    assert not is_trusted(Path(untrusted["folder"]))
    desk.git("config", "filter.odd.smudge", "cat")
    assert "would run filters" in desk.refusal(*add)

    project.run("trust", "--yes", "--cwd", "app")
    trusted = desk(*add)
    assert f"HOOKED in {project.root}.worktrees/{trusted['id']}/app" in model.requests[1].news
    assert is_trusted(Path(trusted["folder"]))

    project.write({"app/hook.sh": "echo stricter"})
    project.run("trust", "--yes", "--cwd", "app")
    assert "not those that you trusted" in desk(*add, code=1)["reason"]

    assert desk("remove", trusted["id"])["kept"] == []
    assert trusted["branch"] not in desk.git("branch")
    Path(untrusted["folder"], "draft.txt").touch()
    desk("remove", untrusted["id"], "--keep-worktree")
    assert Path(untrusted["folder"], "draft.txt").exists()


def test_the_agent_commits_there_even_after_its_git_was_killed(project, model, desk):
    desk.commit({"a.txt": ""})
    model.script(slow := Reply("Let me think.", hold_at="Let me"))
    task = desk.add("git log -1 --format=%s | grep Work", "--worktree")
    with project.start("tasks", "run", task) as runner:
        assert slow.held.wait(30)
        runner.kill()
    (project / f".git/worktrees/{task}/index.lock").touch()
    model.script(bash("git commit --allow-empty -m Work"), "Done.")
    assert desk("run", task)["status"] == "done"
    assert desk.git("log", "--format=%s", f"HEAD..lsp-agent/{task}") == "Work"
