"""What is stored: many sessions, of which the latest is long, and many tasks."""

from eval.scale.front_ends import Headless
from eval.scale.run import Case, Run, Step, expect
from eval.scale.stores import RARE_WORD, fill_with_sessions, fill_with_tasks
from eval.speed.trial import TrialFailed
from tests.rig.scripted_model import call


def _many_sessions(run: Run) -> None:
    run.say("The first search, which indexes them", f"/sessions {RARE_WORD}", f"{RARE_WORD} word")
    if not isinstance(run.front_end, Headless):  # It has `--continue` from its second message on.
        run.say("`/resume` the long one", "/resume", "Resumed")
    run.say("A turn in the long one", "Go on.", "Still here.", "Still here.")
    if len(run.model.requests[-1].messages) <= run.size:
        raise TrialFailed("the long session was not resumed whole")
    run.say("`/context`", "/context", "Tool results:")
    run.say("`/export`", "/export long.md", "Exported")
    expect("`/export`", "Still here.", run.front_end.text_of("long.md"))
    run.say("`/fork`", "/fork", "a copy of")
    run.say("`/compact`", "/compact", "Compacted", "The notes so far.")
    run.turn([Step("`recall`", call("recall", query="word1 word2 word3"), "Found in the earlier conversation")])
    expect("`/compact`", "The notes so far.", run.model.requests[-1].raw.decode())


def _session_commands(run: Run) -> None:
    run.command("", ["sessions", "search", RARE_WORD], f"{RARE_WORD} word")
    run.command("`lsp-agent sessions`", ["sessions"], "word")
    run.command("`lsp-agent sessions search`", ["sessions", "search", RARE_WORD], f"{RARE_WORD} word")
    run.command("`lsp-agent sessions export`", ["sessions", "export"], "word")


def _many_tasks(run: Run) -> None:
    run.turn([Step("`list_tasks`", call("list_tasks"), f"Goal {run.size - 1}")])


def _task_commands(run: Run) -> None:
    run.command("`lsp-agent tasks list`", ["tasks", "list"], f"Goal {run.size - 1}")
    attempt = call("write", file_path="made.txt", content="text\n"), "Done."
    adding = ["tasks", "add", "Make it", "--gate", "test -f made.txt"]
    run.command("`lsp-agent tasks add`", adding, "")
    run.command("`lsp-agent tasks run-due`, with one due", ["tasks", "run-due"], "done", *attempt)
    (run.root / "made.txt").unlink()
    run.command("`lsp-agent tasks add --worktree --run`", [*adding, "--worktree", "--run"], "done", *attempt)


CASES = {
    "sessions": Case(
        "Sessions", "sessions", (10, 100, 1000), _many_sessions, store=fill_with_sessions, commands=_session_commands
    ),
    "tasks": Case("Tasks", "tasks", (10, 100, 10_000), _many_tasks, store=fill_with_tasks, commands=_task_commands),
}
