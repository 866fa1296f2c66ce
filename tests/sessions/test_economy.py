import pytest

from tests.rig.long_sessions import musing
from tests.rig.samples import bash, edit
from tests.rig.scripted_model import call

TEXT = "".join(f"line {n} of the file\n" for n in range(100))
READ = call("read", file_path="a")


def results(worker):
    return [result for request in worker.worked for result in request.results]


def test_a_repeated_read_costs_a_line_while_the_first_is_in_view(project, worker):
    project.write({"a": TEXT, "twin": TEXT})
    worker.script(READ, READ, call("read", file_path="twin"), edit("a", "line 7 ", "LINE 7 "), READ, READ)
    worker.script(call("compact", notes="Read a."), call("write", file_path="a", content=""), READ, "Done.")
    project.ask()
    first, again, twin, _, changed, once_more, _, blind_write, after = results(worker)
    assert (
        again
        == once_more
        == "[Lines 1-100 are unchanged since you read them above. If that has been cut, read them again.]"
    )
    assert (twin, after) == (first, changed)
    assert "LINE 7" in changed
    assert "compacted away" in blind_write


async def test_snip_cuts_old_results_with_no_model_call(project, editor, worker):
    project.write({"a": TEXT, "b": TEXT.upper()})
    worker.script(READ, call("read", file_path="b"), "Done.", READ, "Done.")
    session = (await editor.chat())["sessionId"]
    assert "no long tool result" in (await editor.chat("/snip", sessionId=session))["text"]
    assert "takes the number" in (await editor.chat("/snip all", sessionId=session))["error"]
    assert "Trimmed old tool results" in (await editor.chat("/snip 2", sessionId=session))["text"]
    await editor.chat(sessionId=session)
    cut, kept, again = [m["content"] for m in worker.worked[-1].messages if m["role"] == "tool"]
    assert (cut, "LINE 99" in kept) == ("[2,281 characters were cut to make room. recall has them as #3.]", True)
    assert (again, worker.summaries) == (worker.worked[1].results[0], [])


def reading(project, worker, steps, size):
    project.write({f"f{n}": f"{n:019}\n" * (size // 24) for n in range(steps)})
    worker.script(*(call("read", file_path=f"f{n}") for n in range(steps)), "Done.")


def test_old_results_stay_until_the_prefix_restarts_anyway(project, worker, cold_start):
    reading(project, worker, 12, 6000)
    worker.script("Same.", "Other.")
    project.ask("--context-budget", 40_000)
    project.ask("--context-budget", 40_000, "--continue")
    assert all(request.extends_previous for request in worker.worked)
    project.ask("--context-budget", 40_000, "--continue", "--model", "deepseek/deepseek-v4-pro")
    assert worker.worked[-1].prompt_tokens < worker.worked[-2].prompt_tokens * 0.6


@pytest.mark.parametrize(("name", "trimmed"), [("deepseek/deepseek-flash", True), ("compatible/unpriced", False)])
def test_old_results_go_early_only_when_that_pays_for_the_cache(project, worker, name, trimmed):
    reading(project, worker, 62, 4800)
    project.ask("--context-budget", 110_000, "--model", name)
    assert max(request.prompt_tokens for request in worker.worked) < 110_000 * 0.8
    assert (not all(request.extends_previous for request in worker.worked)) == trimmed


def test_at_the_threshold_trimming_spares_a_summary(project, worker):
    reading(project, worker, 20, 6000)
    assert "Trimmed old tool results" in project.run("-p", "Go.", "--context-budget", 20_000).stderr
    assert worker.summaries == []
    assert all(len(request.results[0]) > 5000 for request in worker.worked[1:])


@pytest.mark.parametrize("circle", [[bash("exit 1")], [edit("a", "1", "2"), edit("a", "2", "1")]])
def test_a_circle_is_interrupted_and_then_stopped(project, worker, circle):
    project.write({"a": "1\n"})
    worker.script(*circle * 6, "Free.")
    outcome = project.ask()
    assert (outcome["status"], outcome["steps"]) == ("failed", 6 * len(circle))
    assert "same calls with the same results 6 times" in outcome["error"]
    assert [step for step, request in enumerate(worker.worked) if "another way" in request.news] == [3 * len(circle)]
    assert project.ask("--continue")["text"] == "Free."


def test_waiting_and_progress_are_no_circle(project, worker):
    tests = [step for n in range(7) for step in (musing(n, 0), bash("exit 1"))]
    worker.script(*[bash("sleep 0; echo pending")] * 7, *[bash("echo x >> n; wc -l n")] * 7, *tests)
    worker.script(*[call("task", action="wait")] * 7, "Done.")
    assert project.ask()["status"] == "completed"
    assert "another way" not in str(worker.worked[-1].messages)


async def test_trimming_keeps_the_users_answers(project, editor, worker):
    project.write({"a": TEXT})
    editor.answers["agent/ask"] = lambda _: {"answer": "reject", "feedback": "Keep the table. " * 40}
    worker.script(call("question", question="Which?"), READ, "Done.", "Done.")
    session = (await editor.chat())["sessionId"]
    assert "Trimmed" in (await editor.chat("/snip 1", sessionId=session))["text"]
    await editor.chat(sessionId=session)
    assert worker.worked[-1].raw.count(b"Keep the table.") == 40
