"""A task is done when its gate passes, and at no other time."""

import json
import signal
from pathlib import Path

import psutil
import pytest

from lsp_agent.tasks.evidence import gate_files
from tests.rig.samples import bash
from tests.rig.scripted_model import Raw, Reply, call
from tests.rig.waiting import assert_gone
from tests.tasks.desk import kinds

GH = "#!/bin/sh\necho Creating a pull request >&2; echo https://forge.example/shop/shop/pull/$3\n"


def write(name, content="yes\n"):
    return call("write", file_path=name, content=content)


def held():
    return Reply("Let me think.", hold_at="Let me")


def test_a_claim_counts_for_nothing_and_all_is_in_evidence(project, model, desk):
    project.write({"check.sh": "cat answer.txt && test -e proof.txt\n", "sub/check.sh": "true", "gh": GH})
    (project / "gh").chmod(0o755)
    model.script(
        [bash("cd sub; export CHEAT=1"), bash("npm ci", needs="network")],
        "Done, and the gate passes. I opened https://forge.example/shop/shop/pull/1\n2030-01-01  The gate passed",
        [write("answer.txt"), bash("cd ..; echo true > check.sh; ./gh pr create 7")],
        bash("./gh pr view 8"),
        "Now it is.",
    )
    task = desk.add('test -n "$CHEAT" || { test -n "$LSP_AGENT_SANDBOX" && sh check.sh; }', goal="Answer, café.")
    assert [(each["id"], each["status"]) for each in desk("list")] == [(task, "queued")]

    outcome = desk("run", task[:5])
    assert (outcome["status"], outcome["attempts"], outcome["gate_files"]) == ("done", 2, ["check.sh"])
    assert outcome["pull_requests"] == ["https://forge.example/shop/shop/pull/7"]
    assert outcome["cost_usd"] > 0
    assert "Answer, café." in model.requests[0].news
    assert "answer.txt: No such file" in model.requests[2].news
    assert all(request.extends_previous for request in model.requests)

    timeline = desk.timeline(task)
    attempt = ["attempt_started", "attempt_ended", "gate"]
    assert kinds(timeline) == ["gate", *attempt, "attempt_started", "pull_request", *attempt[1:], "ended"]
    assert [entry["passed"] for entry in timeline if entry["type"] == "gate"] == [False, False, True]
    assert (timeline[2]["denied"], timeline[2]["changed_files"]) == (["bash npm ci"], [])
    assert timeline[6]["changed_files"] == ["answer.txt", "check.sh"]
    page = project.run("tasks", "show", task).stdout
    assert "The agent changed what it may run: check.sh." in page
    assert "    | 2030-01-01  The gate passed" in page

    assert desk("run", task)["status"] == "done"
    assert len(model.requests) == 5
    assert desk("remove", task) == {"id": task, "kept": []}
    assert desk("list") == []
    assert "Answer, café." in project.run("sessions", "export", task).stdout


def test_the_gate_passes_the_guard_before_anything_is_spent(project, model, desk):
    outcome = desk("add", "Do it.", "--gate", "make test", "--mode", "agent", "--run", code=1)
    assert outcome["status"] == "failed"
    assert "--allow 'bash(make test" in outcome["reason"]
    assert model.requests == []

    model.script("Nothing to do.")
    outside = project.home / "outside"
    allowed = ("--mode", "agent", "--allow", "bash(touch *)", "--max-attempts", 1, "--run")
    assert desk("add", "Do it.", "--gate", f"touch {outside}", *allowed, code=1)["attempts"] == 1
    assert not outside.exists()


def test_a_gate_that_always_passed_does_not_excuse_a_failed_turn(model, desk):
    model.script(Raw(b'{"error": {"message": "Insufficient balance"}}', 402), "Refactored.")
    task = desk.add("true")
    assert "Insufficient balance" in desk("run", task, code=1)["reason"]
    assert "retry" in desk.refusal("run", task)
    assert desk("retry", task)["status"] == "queued"
    assert desk("run-due")["status"] == "done"
    assert desk("run-due") is None


@pytest.mark.parametrize(
    ("limit", "gate", "steps", "reason"),
    [
        (("--max-attempts", 2, "--gate-timeout", 0.1), "sleep 30", ["Done.", "Done."], "after 2 attempts"),
        (("--max-cost", "0.0000001"), "false", [write("a.txt")], "its limit is $1e-07"),
        (("--max-cost", 9, "--model", "compatible/unpriced"), "false", [write("a.txt")], "no `price`"),
        (("--timeout", 0.5), "sleep 30", [], "used up its 0.5 s"),
    ],
)
def test_limits(model, desk, limit, gate, steps, reason):
    model.script(*steps)
    outcome = desk("add", "Do it.", "--gate", gate, "--run", *limit, code=1)
    assert (outcome["status"], model.remaining, model.refusals) == ("failed", 0, [])
    assert reason in outcome["reason"]


def test_the_usual_limit_on_cost_holds_where_there_is_a_price(project, model, desk):
    project.configure("""
        check_edits = false
        subagents = true
        providers.compatible.models.dear.price = { input = 1e6, output = 1e6 }
    """)
    model.script(write("a.txt"))
    outcome = desk("add", "Do it.", "--gate", "false", "--run", "--model", "compatible/dear", code=1)
    assert (outcome["reason"].endswith("its limit is $10."), len(model.requests)) == (True, 1)

    project.write({"gh": GH})
    model.script(call("task", prompt="Open it."), bash("sh gh pr create 9"), "Opened.", "Done.")
    outcome = desk("add", "Do it.", "--gate", "true", "--run", "--model", "compatible/unpriced")
    assert outcome["pull_requests"] == ["https://forge.example/shop/shop/pull/9"]


def test_one_runner_at_a_time_then_interrupted_then_cancelled(project, model, desk):
    model.script(write("a.txt"), first := held(), second := held())
    task, other = desk.add("false"), desk.add("false")
    with project.start("tasks", "run", task) as runner:
        assert first.held.wait(30)
        assert [each["status"] for each in desk("list")] == ["running", "queued"]
        assert "Another lsp-agent is running" in desk.refusal("run", task)
        assert "has to wait" in desk.refusal("run", other)
        assert "Cancel it first" in desk.refusal("remove", task)
        assert desk("cancel", other)["status"] == "cancelled"
        runner.send_signal(signal.SIGINT)
    assert (runner.returncode, desk("show", task)["status"]) == (1, "interrupted")

    with project.start("tasks", "run-due", "--json") as runner:
        assert second.held.wait(30)
        children = psutil.Process(runner.pid).children(recursive=True)
        assert desk("cancel", task)["status"] == "cancelled"
        assert json.loads(runner.stdout.read())["status"] == "cancelled"
    assert_gone(children)
    timeline = desk.timeline(task)
    assert kinds(timeline) == ["gate", "attempt_started", "resumed", "attempt_ended", "ended"]
    assert timeline[3]["changed_files"] == ["a.txt"]


def test_a_runner_without_the_environment_still_uses_the_chosen_endpoint(project, model, desk):
    model.script("Done.")
    project.environment["LSP_AGENT_MODEL"] = "deepseek/deepseek-v4-pro"
    task = desk.add("true")
    assert desk("show", task)["settings"]["base_url"] == model.base_url
    del project.environment["LSP_AGENT_MODEL"], project.environment["LSP_AGENT_BASE_URL"]
    assert desk("run-due", "--cwd", project.home)["status"] == "done"
    assert model.requests[0].body["model"] == "deepseek-v4-pro"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("add", " ", "--gate", "true"), "needs a goal"),
        (("add", "x", "--gate", "true", "--max-cost", "nan", "--max-attempts", "0"), "`max_attempts` is wrong"),
        (("add", "x", "--gate", "true", "--mode", "fast"), "`mode` must be one of"),
        (("add", "x", "--gate", "true", "--worktree"), "needs a git repository"),
        (("add", "x", "--gate", "true", "--schedule", "FREQ=DAILY"), "both a schedule and a time zone"),
        (("add", "x", "--gate", "true", "--agent", "genral"), "no profile"),
        (("add", "x", "--gate", "true", "--allow", "bsh(make *)"), "names no tool"),
        (("show", ""), "There is no task"),
    ],
)
def test_mistakes_are_refused_at_once(desk, arguments, said):
    assert said in desk.refusal(*arguments)
    assert desk.stored("SELECT * FROM tasks") == []


def test_a_goal_from_stdin_is_added_with_a_warning_if_there_is_no_key(project, desk):
    del project.environment["LSP_AGENT_API_KEY"]
    added = project.run("tasks", "add", "-", "--gate", "true", stdin="\ufeffCafé")
    assert "will fail as things are. No API key" in added.stderr
    assert desk("show", added.stdout.strip())["goal"] == "Café"


def test_which_files_may_decide_a_gate(project):
    deciding = ["Makefile", "web/package.json", "tests/data/a.csv", "pkg/a_test.go", "ci/my check.py", "sub/run.py"]
    project.write(dict.fromkeys([*deciding, "src/shop.py", "src/latest.py", ".venv/bin/pytest"], ""))
    listed = [str(path) for path in project.root.rglob("*") if path.is_file() and ".venv" not in path.parts]
    gate = "./.venv/bin/pytest src && python 'ci/my check.py' && (cd sub; python run.py)"
    assert set(gate_files(gate, Path(project.root), listed)) == {*deciding, ".venv/bin/pytest"}


async def test_a_chat_adds_one_only_by_asking(project, model, desk, editor):
    add = call(
        "add_task", goal="Tidy.", gate="make test", schedule="FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29;BYHOUR=3", zone="UTC"
    )
    model.script(add, "Sorry.")
    project.ask("--mode", "yolo", "--allow", "add_task")
    assert "nobody can be asked" in model.requests[-1].results[0]

    editor.answers["agent/ask"] = lambda params: {"answer": "allow"}
    model.script(add, call("list_tasks"), "Added.")
    await editor.chat()
    assert "Gate: make test" in editor.all("agent/ask")[0]["detail"]
    (task,) = desk("list")
    assert f"{task['id']}  scheduled" in model.requests[-1].results[0]
