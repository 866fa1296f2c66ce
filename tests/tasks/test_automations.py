"""An occurrence runs once, whoever starts it. Time is made to pass by moving what is stored into the past."""

import contextlib
import subprocess
import sys
from datetime import UTC, datetime

from tests.rig.samples import bash
from tests.rig.scripted_model import Reply, call

# Its next occurrence is always far off, so none falls due while a test runs.
YEARLY = ("--schedule", "FREQ=YEARLY", "--zone", "Europe/Berlin", "--start", "2090-06-01T09:00")


def fall_due(desk, automation, when):
    desk.stored("UPDATE tasks SET due = ? WHERE id = ?", datetime.fromisoformat(when).timestamp(), automation)


def occurrences(desk, automation):
    runs = desk("show", automation)["runs"]
    return [(datetime.fromisoformat(run["occurrence"]).astimezone(UTC).isoformat()[:16], run["status"]) for run in runs]


def test_racing_runners_run_an_occurrence_once_and_missed_ones_do_not_pile_up(project, model, desk):
    desk.commit({"a.txt": ""})
    month = (datetime.now().month + 5) % 12 + 1
    hourly = ("--schedule", f"FREQ=HOURLY;BYMONTH={month}", "--zone", "Europe/Berlin", "--start", "2020-01-01")
    automation = desk.add("true", "--worktree", *hourly)
    following = desk("show", automation)["next_run"]
    assert following.partition("-")[2].startswith(f"{month:02}-01T00:00:00+0")
    assert desk("run-due") is None

    model.script("Nothing to do.")
    fall_due(desk, automation, "2021-10-31T02:00+02:00")
    with contextlib.ExitStack() as stack:
        runners = [stack.enter_context(project.start("tasks", "run-due")) for _ in range(4)]
        printed = [runner.communicate() for runner in runners]
    assert sorted(bool(stdout) for stdout, _ in printed) == [False, False, False, True], printed
    assert [runner.returncode for runner in runners] == [0] * 4, printed
    assert (occurrences(desk, automation), model.refusals) == ([("2021-10-31T00:00", "done")], [])
    assert desk("show", automation)["next_run"] == following
    assert len(desk.git("worktree", "list").splitlines()) == len(desk.git("branch").splitlines()) == 1


def test_a_run_waits_for_the_last(project, model, desk):
    desk.commit({"a.txt": ""})
    automation = desk.add("true", "--worktree", *YEARLY)
    model.script(slow := Reply("Let me think.", hold_at="Let me"), call("write", file_path="b", content=""), "Done.")
    fall_due(desk, automation, "2020-06-01T07:00Z")
    with project.start("tasks", "run-due"):
        assert slow.held.wait(30)
        fall_due(desk, automation, "2021-06-01T07:00Z")
        assert desk("run-due") is None
        assert occurrences(desk, automation) == [("2020-06-01T07:00", "running")]
        slow.release.set()
    last = desk("run-due")
    assert occurrences(desk, automation) == [("2020-06-01T07:00", "done"), ("2021-06-01T07:00", "done")]
    assert [each["id"] for each in desk("list")] == [automation, last["id"]]

    assert "not committed: b." in desk.refusal("remove", automation)
    assert desk("cancel", automation)["next_run"] is None
    assert desk("retry", automation)["next_run"] == "2090-06-01T09:00:00+02:00"
    assert desk("remove", automation, "--keep-worktree")["kept"] == [f"the worktree {last['folder']}"]
    assert desk.stored("SELECT * FROM tasks") == desk.stored("SELECT * FROM timeline") == []


async def test_a_server_starts_what_is_due_in_its_folder(project, model, desk, launch):
    project.write({"lsp_agent/__init__.py": "raise SystemExit('The project was imported.')"})
    automation, elsewhere = desk.add("test -e a.txt", *YEARLY), desk.add("true", "--cwd", project.home)
    fall_due(desk, automation, "2020-06-01T07:00Z")
    model.script(bash("env > a.txt"), "Done.")
    editor = await launch()
    assert "The gate passed" in (await editor.until("window/showMessage"))["message"]
    assert model.key not in project.read("a.txt")
    assert occurrences(desk, automation) == [("2020-06-01T07:00", "done")]
    assert desk("show", elsewhere)["status"] == "queued"


def test_neither_a_server_nor_a_turn_imports_any_of_it():
    script = "import sys, lsp_agent.cli, lsp_agent.lsp.lifecycle, lsp_agent.terminal.headless; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "lsp_agent.runtime.task_timer" in modules
    assert [name for name in modules if name.startswith(("lsp_agent.tasks", "lsp_agent.cli.tasks", "dateutil"))] == []
