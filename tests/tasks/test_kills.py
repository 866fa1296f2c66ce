"""One run of an automation, whose runner is killed at 50 seeded points, ends with nothing lost or done twice.

A point is an event of the real work, such as the third write to the database or the fifth file of a patch. The model
makes each edit and command once, and again only if it is told that it did not run. Where it is told that a command
may have run, it looks.
"""

import contextlib
import ctypes
import itertools
import random
import select
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.rig.killing import kill, working_in
from tests.rig.scripted_model import call
from tests.rig.waiting import assert_gone
from tests.tasks.desk import kinds

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The points are found with inotify.")

PIDFD_OPEN = 434  # Conda's Python has no `os.pidfd_open`.
FILES = [f"part{number:02}.txt" for number in range(12)]
GATE = "echo ran >> gate.log; test -e finished"


def kill_points(seed):
    """Each is a kind of event, how many of those to wait for, and then how many more of any kind."""
    pick = random.Random(seed)
    claiming = [("store", pick.randint(1, 6), 0) for _ in range(3)]
    checking_out = [("git", count, 0) for count in pick.sample(range(1, 12), 5)]
    working = [
        *(("store", pick.randint(1, 120), 0) for _ in range(12)),
        *(("edit", pick.randint(1, len(FILES) + 1), pick.choice([0, 0, 3])) for _ in range(12)),
        *(("command", 1, pick.choice([0, 0, 4, 12])) for _ in range(7)),
        *(("gate", 1, pick.choice([0, 4, 12, 20])) for _ in range(6)),
        *(("request", pick.randint(1, 2), 0) for _ in range(5)),
    ]
    return claiming + checking_out + pick.sample(working, len(working))


class Events:
    """What the runner does, as seen from outside."""

    def __init__(self, project):
        from inotify_simple import INotify, flags

        self.notify, self.flags, self.folders = INotify(), flags, {}
        self.requested = project.home / "requests"
        self.state, self.git = project.home / "state", project / ".git"
        self.worktrees = Path(f"{project.root}.worktrees")
        for folder in (self.requested, self.worktrees, self.git / "worktrees", self.git / "refs/heads/lsp-agent"):
            folder.mkdir()
            self.watch(folder)
        self.watch(self.state)

    def watch(self, folder):
        with contextlib.suppress(FileNotFoundError):
            mask = self.flags.MODIFY | self.flags.CREATE | self.flags.MOVED_TO
            self.folders[self.notify.add_watch(folder, mask)] = folder

    def of(self, runner):
        with open(ctypes.CDLL(None).syscall(PIDFD_OPEN, runner.pid, 0)) as exited:
            while self.notify in select.select([self.notify, exited], [], [], 60)[0]:
                yield from self.take()
        raise AssertionError(f"The runner was not killed: {runner.communicate(timeout=1)}")

    def take(self):
        return [kind for event in self.notify.read(timeout=0) if event.name and (kind := self.kind(event))]

    def kind(self, event):
        folder, created = self.folders[event.wd], event.mask & self.flags.CREATE
        if folder in (self.worktrees, self.git / "worktrees"):
            self.watch(folder / event.name)
        if folder == self.state:
            return event.name == "sessions.db-wal" and "store"
        if folder == self.requested:
            return created and "request"
        if folder.parent != self.worktrees:
            return created and "git"
        logs = {} if created else {"gate.log": "gate", "commands.txt": "command"}
        return "edit" if event.mask & self.flags.MOVED_TO else logs.get(event.name, created and "git")


class Model:
    """Works through rounds of a patch, a command and an edit, and claims success after each."""

    def __init__(self, requested):
        self.requested, self.requests = requested, itertools.count()
        self.finishing = False

    def __call__(self, request):
        (self.requested / str(next(self.requests))).touch()
        results = {each["tool_call_id"]: each["content"] for each in request.messages if each["role"] == "tool"}
        # A call's id says what it was for, so what the model knows is only what the session has kept.
        latest = {name.rpartition("_")[0]: result for name, result in results.items()}
        for number in itertools.count():
            if f"patch_{number}" not in latest:
                break
            if missing := [each for each in ("patch", "command", "edit") if not self.ran(each, number, results)]:
                return self.go_on(missing, number, results)
        if request.results:
            return "Done."
        if self.finishing:
            return call("write", file_path="finished", content="")
        return [self.step(each, number, len(results)) for each in ("patch", "command", "edit")]

    def last(self, results, *purposes):
        return next((name, results[name]) for name in reversed(results) if name.rpartition("_")[0] in purposes)

    def ran(self, what, number, results):
        name, result = self.last(results, f"{what}_{number}", *([f"look_{number}"] if what == "command" else []))
        if name.startswith("look"):
            return f"command {number}." in result
        assert not result.startswith("Error") or "lsp-agent was stopped" in result, result
        assert what == "command" or "may have run" not in result, result
        return not result.startswith("Error")

    def go_on(self, missing, number, results):
        if "may have run" in self.last(results, f"command_{number}", f"look_{number}")[1]:
            return replace(call("read", file_path="commands.txt"), id=f"look_{number}_{len(results)}")
        return [self.step(each, number, len(results)) for each in missing]

    def step(self, what, number, serial):
        hunks = "".join(f"*** Update File: {name}\n@@\n+patch {number}.\n end\n" for name in FILES)
        calls = {
            "patch": call("apply_patch", patch=f"*** Begin Patch\n{hunks}*** End Patch"),
            "command": call("bash", command=f"sleep 600 >/dev/null 2>&1 & echo command {number}. >> commands.txt"),
            "edit": call("edit", file_path="edits.txt", old_string="end", new_string=f"edit {number}.\nend"),
        }
        return replace(calls[what], id=f"{what}_{number}_{serial}")


@pytest.mark.timeout(600)
def test_fifty_kills(project, model, desk):
    desk.commit({**dict.fromkeys([*FILES, "edits.txt"], "end\n"), "commands.txt": "", ".gitignore": "*.log\n"})
    (project.home / "tmp").mkdir()
    project.environment["TMPDIR"] = str(project.home / "tmp")
    schedule = ("--schedule", "FREQ=YEARLY", "--zone", "UTC", "--start", "2090-01-01")
    automation = desk.add(GATE, "--worktree", "--max-attempts", 1000, *schedule)
    desk.stored("UPDATE tasks SET due = 86400")
    events = Events(project)
    model.script(*[worker := Model(events.requested)] * 10_000)

    points = kill_points(seed=1)
    assert len(points) == 50
    for kind, count, more in points:
        events.take()
        with project.start("tasks", "run-due") as runner, contextlib.closing(events.of(runner)) as happening:
            try:
                # If a kill came late, the checkout is over and its events will not come.
                awaited = (kind, "request") if kind == "git" else (kind,)
                next(itertools.islice((each for each in happening if each in awaited), count - 1, None))
                list(itertools.islice(happening, more))
            finally:
                doomed = kill(runner, project, at_once=kind == "git")
                assert runner.wait() == -signal.SIGKILL
                assert_gone(doomed)
    events.notify.close()
    worker.finishing = True
    outcome = desk("run-due")

    assert (outcome["status"], model.refusals, working_in(project)) == ("done", [], [])
    assert [run["id"] for run in desk("show", automation)["runs"]] == [outcome["id"]]
    assert [path.name for path in events.worktrees.iterdir()] == [outcome["id"]]
    assert len(desk.git("worktree", "list").splitlines()) == len(desk.git("branch").splitlines()) == 2

    folder, rounds = Path(outcome["folder"]), range(outcome["attempts"] - 1)
    assert len(rounds) >= 10
    for what, names, ending in (
        ("patch", FILES, ["end"]),
        ("edit", ["edits.txt"], ["end"]),
        ("command", ["commands.txt"], []),
    ):
        expected = [f"{what} {number}." for number in rounds] + ending
        assert [(folder / name).read_text().splitlines() for name in names] == [expected] * len(names)
    changed = [line.split()[1] for line in desk.git("status", "--short", cwd=folder).splitlines()]
    assert sorted(changed) == sorted([*FILES, "edits.txt", "commands.txt", "finished"])

    timeline = [entry for entry in desk.timeline(outcome["id"]) if entry["type"] != "resumed"]
    attempt = ["attempt_started", "attempt_ended", "gate"]
    assert kinds(timeline) == ["worktree", "gate", *attempt * outcome["attempts"], "ended"]
    for entry in timeline[3:-4:3]:
        assert {*entry["changed_files"], *(["commands.txt"] if entry["unrecorded"] else [])} == {*changed} - {
            "finished"
        }
    assert desk.stored("SELECT id FROM sessions") == [(outcome["id"],)]
    assert desk.stored("SELECT count(*) FROM changes WHERE state = 'applying'") == [(0,)]
    assert desk.stored("PRAGMA integrity_check") == [("ok",)]
    assert all(request.extends_previous for request in model.requests)
