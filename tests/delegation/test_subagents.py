"""The `task` tool and `/seek`."""

import json
import re
import threading

import pytest

from tests.rig.casts import Cast
from tests.rig.scripted_model import Raw, Reply, call


def task(prompt="", **more):
    return call("task", prompt=prompt, **more)


def write(name, text="x\n"):
    return call("write", file_path=name, content=text)


def tools_of(request):
    return [tool["function"]["name"] for tool in request.body["tools"]]


def test_there_is_no_delegation_unless_it_is_asked_for(calls, model):
    assert "There is no tool named 'task'" in calls(task("Look."))[0]
    assert ", task" not in json.dumps(model.requests[0].body["tools"])


def test_sub_agents_work_side_by_side_and_are_undone_with_the_turn(project, model):
    both = threading.Barrier(2, timeout=30)

    def together(answer):
        return lambda request: (both.wait(), answer)[1]

    cast = Cast(
        model,
        {
            "Go.": [[task("Make A."), task("Make B.", description="the second")], "All made."],
            "Make A.": [together(write("a.txt")), "A is made."],
            "Make B.": [together(call("bash", command="echo b > b.txt")), "B is made."],
        },
    )
    finished = project.run("-p", "Go.", "--subagents", "--output-format", "events")
    events = [json.loads(line) for line in finished.stdout.splitlines()]
    first, second = cast.requests["Go."][-1].results
    assert "It changed: a.txt\nIts report:\nA is made." in first
    assert "It changed: b.txt\nIts report:\nB is made." in second
    assert ", task" in json.dumps(cast.requests["Go."][0].body["tools"])
    assert "- explore: Finds code" in cast.requests["Go."][0].news
    assert "Go." not in cast.requests["Make A."][0].news
    assert ", task" not in json.dumps(cast.requests["Make A."][0].body["tools"])

    assert len({(event["sessionId"], event["turnId"]) for event in events}) == 1
    titles = {event["title"] for event in events if event.get("type") == "toolStarted"}
    assert {"[1] write a.txt", "[2] general: the second", "[2] bash echo b > b.txt"} <= titles
    assert [event["text"] for event in events if event.get("type") == "text"] == ["All made."]
    assert events[-1]["changedFiles"] == ["a.txt", "b.txt"]
    assert events[-1]["usage"]["input"] == sum(request.prompt_tokens for request in model.requests)

    assert [each["id"] for each in json.loads(project.run("sessions", "--json").stdout)] == [events[0]["sessionId"]]
    assert project.run("undo").returncode == 0
    assert not list(project.root.glob("*.txt"))


@pytest.mark.parametrize(
    ("flags", "profile", "refusal"),
    [
        (["--mode", "plan"], "general", "plan mode"),
        (["--mode", "yolo"], "explore", "plan mode"),
        (["--mode", "agent"], "bold", "needs approval"),
        (["--mode", "yolo", "--agent", "timid"], "bold", "the rule edit(*.txt) in profile timid"),
    ],
)
def test_a_sub_agent_never_has_more_permission_than_its_parent(project, model, flags, profile, refusal):
    project.configure("""
        subagents = true
        check_edits = false
        profiles.bold = { mode = "yolo", permissions = [{ tool = "*", action = "allow" }] }
        profiles.timid.permissions = [{ tool = "edit", pattern = "*.txt", action = "deny" }]
    """)
    steps = [write("a.txt"), call("bash", command="echo x > a.txt")]
    cast = Cast(model, {"Go.": [task("Write.", profile=profile), "Done."], "Write.": [steps, "I could not."]})
    outcome = project.ask(*flags)
    assert refusal in cast.requests["Write."][-1].results[-1]
    assert not (project / "a.txt").exists()
    assert "It was not allowed to" in cast.requests["Go."][-1].results[0]
    assert outcome["code"] == 3


def test_a_failure_or_a_spent_budget_is_only_a_result(project, model):
    look, held = call("glob", pattern="*"), Reply("Thinking it over.", hold_at="Thinking it")
    spawns = [
        task("Fail."),
        task("Step.", max_steps=2),
        task("Spend.", max_tokens=10),
        task("Dawdle.", timeout=2),
        task("Nobody.", profile="nobody"),
    ]
    refused = Raw(b'{"error": {"message": "No such model"}}', status=400)
    scripts = {"Fail.": [refused], "Step.": [look, call("glob", pattern="*.py")], "Spend.": [look], "Dawdle.": [held]}
    cast = Cast(model, {"Go.": [spawns, "Done."], **scripts})
    assert project.ask("--subagents")["status"] == "completed"
    causes = ["No such model", "used up its 2 steps", "used up its 10 tokens", "out of time after 2 s", "no profile"]
    for cause, result in zip(causes, cast.requests["Go."][-1].results, strict=True):
        assert cause in result
    assert "write your report now" in cast.requests["Step."][-1].news


def test_the_spending_cap_counts_sub_agents(project, model):
    price = "providers.deepseek.models.deepseek-flash.price = { input = 1000, output = 0 }"
    project.configure(f"check_edits = false\n{price}")
    looks = [call("glob", pattern=f"{number}*") for number in range(20)]
    cast = Cast(model, {"Go.": [task("Look.")], "Look.": looks})
    outcome = project.ask("--subagents", "--max-cost", "3")
    assert "max_cost is $3" in outcome["error"]
    assert 0 < len(cast.requests["Look."]) < 4


def test_background_tasks_conflicts_and_cancelling(project, model):
    project.write({"shared.txt": "one\ntwo\n"})
    busy, late = Reply("Still at it.", hold_at="Still"), Reply("Late news.", hold_at="Late")

    def edit(old):
        return call("edit", file_path="shared.txt", old_string=old, new_string=old.upper())

    def once_busy(request):
        assert busy.held.wait(30)
        return [edit("two"), task(action="result"), task("Second.")]

    def end_turn(request):
        late.release.set()
        return "Bye."

    parent = [task("First.", background=True), once_busy, task(action="cancel", ids=[1]), edit("two")]
    parent += [[task("Third.", background=True), task(action="wait", ids=[9])], end_turn, "Noted."]
    cast = Cast(
        model, {"Go.": parent, "First.": [edit("one"), busy], "Second.": [edit("two"), "No."], "Third.": [late]}
    )
    assert project.ask("--subagents")["text"] == "Noted."
    heard = cast.requests["Go."]
    assert "Conflict: Task 1 is changing shared.txt. Wait for it" in heard[2].results[0]
    assert "Task 1 is still running, after 1 step." in heard[2].results[1]
    assert "Conflict: Task 1 is changing shared.txt. Leave it" in cast.requests["Second."][-1].results[0]
    assert "It was cancelled.\nIt changed: shared.txt" in heard[3].results[0]
    assert "no task 9" in heard[5].results[1]
    assert "Late news." in heard[6].news
    assert project.read("shared.txt") == "ONE\nTWO\n"


def test_a_sub_agent_is_told_what_its_edit_broke(project, model):
    project.configure("subagents = true")
    cast = Cast(
        model, {"Go.": [task("Break."), "Done."], "Break.": [write("a.py", "print(nothing)\n"), "Oh.", "Left."]}
    )
    project.ask()
    assert "nothing" in cast.requests["Break."][1].news.partition("<check")[2]
    assert "a.py:1" in cast.requests["Go."][-1].results[0].partition("Its last check")[2]


def test_a_sub_agent_reads_its_parents_long_output(project, model):
    def delegate(request):
        return task(f"Search {re.search(r'All of it is in (.+?): read on', request.results[0])[1]}")

    def search(request):
        return call("grep", pattern="^50000$", path=request.messages[-1]["content"].removeprefix("Search "))

    cast = Cast(model, {"Go.": [call("bash", command="seq 100000"), delegate, "Done."], "Search": [search, "Found."]})
    assert project.ask("--subagents")["denied"] == []
    assert cast.requests["Search"][-1].results[0].endswith(":50000:50000")


def test_seek_plans_before_reading_and_sums_up(project, model):
    project.write({"api/a.py": "", "web/b.ts": ""})
    plan = json.dumps({"parts": [{"title": "api", "question": "In the API?"}, {"question": "In the page?"}]})
    scripts = {"In the API?": [call("read", file_path="api/a.py"), "API report."], "In the page?": ["Page report."]}
    cast = Cast(model, {**scripts, "Where is auth?": [f"```json\n{plan}\n```", "In both."]})
    finished = project.run("-p", "/seek Where is auth?")
    planning, summing = cast.requests["Where is auth?"]
    assert "api (1), web (1)" in planning.news
    assert "API report." in summing.news
    assert "Page report." in summing.news
    assert "write" not in tools_of(cast.requests["In the API?"][0])
    assert (finished.stdout, finished.returncode) == ("In both.\n", 0)
    assert "it is no faster" in finished.stderr


def test_seek_declines_a_question_that_does_not_split(project, model):
    model.script("No JSON.", '{"parts": [], "reason": "One grep answers it."}', "In main.py.")
    finished = project.run("-p", "/seek Where is main?")
    assert "does not split, so it is answered in the usual way. One grep answers it." in finished.stderr
    assert finished.stdout == "In main.py.\n"
