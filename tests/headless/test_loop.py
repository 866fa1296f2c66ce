import json
from pathlib import Path

import pytest

from tests.rig.samples import bash, edit
from tests.rig.scripted_model import Call, Reply, call

pytestmark = pytest.mark.usefixtures("unchecked")

GOLDEN = Path(__file__).with_name("prompt.golden.json")


def test_the_prompt_is_frozen_and_small(project, model, cold_start):
    """A change to it loses every user's cache and may change how models behave. If meant, update the file."""
    model.script("Hello.")
    project.ask()
    sent = {"system": model.requests[0].messages[0]["content"], "tools": model.requests[0].body["tools"]}
    assert sent == json.loads(GOLDEN.read_text())
    assert len(sent["tools"]) == 10
    assert len(json.dumps(sent, separators=(",", ":"))) < 7000


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (Call("read", '{"file_path": "a",}'), ["not valid JSON", '"a",}', 'read takes {"type":"object"']),
        (Call("read", '["a"]'), ["must be a JSON object"]),
        (Call("write", '{"file_path": "a", "content": "\\ud800"}'), ["not valid JSON"]),
        (call("read", path="a"), ["`file_path` is required", "`path` is not known"]),
        (call("read", file_path="a", limit="many"), ["`limit` is wrong"]),
        (call("Read", file_path="a"), ["no tool named 'Read'", "Did you mean read?"]),
        (call("functions.read file", file_path="a"), ["The tools are: read, write"]),
        (call("use_tool", name="todo", arguments={"todos": [{}]}), ["`todos[0].content` is required", "todo takes"]),
    ],
)
def test_a_mistake_comes_back_as_an_error_and_spoils_no_other_call(project, calls, mistake, said):
    project.write({"a": "text\n"})
    error, neighbour = calls([mistake, call("read", file_path="a", offset=None)])
    assert [part for part in said if part not in error] == []
    assert neighbour == "1\ttext"


def test_reads_run_side_by_side_and_the_rest_in_order(project, model):
    project.write({"a": "1\n"})
    look = [call("grep", pattern="."), call("read", file_path="a")]
    model.script([*look, edit("a", "1", "2"), bash("echo 3 >> a"), call("read", file_path="a")], "Done.")
    lines = project.run("-p", "Go.", "--mode", "yolo", "--output-format", "events").stdout.splitlines()
    order = [(e["type"][4:], e["tool"]) for e in map(json.loads, lines) if e["type"].startswith("tool")]
    assert order[:4] == [("Started", "grep"), ("Started", "read"), ("Ended", "read"), ("Ended", "grep")]
    assert order[4:] == [(edge, tool) for tool in ("edit", "bash", "read") for edge in ("Started", "Ended")]
    assert model.requests[1].results == ["a:1:1", "1\t1", "Updated a (+1 -1) from line 1.", "(no output)", "1\t2\n2\t3"]


def test_a_truncated_response_runs_none_of_its_calls(project, calls):
    results = calls(Reply(calls=[bash("touch whole"), Call("bash", '{"command": "touch cu')], finish="length"))
    assert [result.startswith("Error: Not run: your response was cut off") for result in results] == [True, True]
    assert list(project.root.iterdir()) == []


def test_an_answer_that_is_cut_off_is_continued_but_not_for_ever(project, model):
    model.script(Reply("The first ha", finish="length"), "lf.")
    assert project.ask()["text"] == "The first half."
    model.script(*[Reply("More", finish="length")] * 3)
    assert "cut off 3 times" in project.ask()["error"]


def test_the_step_limit_stops_a_turn_that_can_then_go_on(project, model):
    model.script(*[call("glob", pattern="*") for _ in range(2)], "Done.")
    stopped = project.ask("--max-steps", 2)
    assert (stopped["status"], stopped["steps"], stopped["code"]) == ("step_limit", 2, 1)
    assert project.ask("--continue")["status"] == "completed"


def test_a_timeout_cancels_the_turn(project, model):
    model.script(Reply("Thinking for ever", hold_at="for"))
    outcome = project.ask("--timeout", 1)
    assert (outcome["status"], outcome["code"], outcome["error"]) == ("cancelled", 1, "Stopped by --timeout after 1 s.")


def test_every_request_extends_the_last_across_resumes_and_modes(project, model):
    project.write({"a": "".join(f"line {n}\n" for n in range(100))})
    model.script(
        *[Reply(calls=[call("read", file_path="a", offset=n)], reasoning=f"é{n}" * (n % 3)) for n in range(50)], "Done."
    )
    first = project.ask()
    assert first["usage"]["cached"] / first["usage"]["input"] > 0.95
    assert first["usage"]["input"] == sum(request.prompt_tokens for request in model.requests)
    assert first["cost_usd"] > 0

    model.script("Again.", "Fresh.", "Older.")
    assert project.ask("--continue", "--mode", "plan")["session_id"] == first["session_id"]
    assert model.requests[-1].news.startswith("<context>\nMode: plan")
    bodies = [request.raw.removesuffix(b"]}") for request in model.requests]
    assert all(map(bytes.startswith, bodies[1:], bodies))

    assert project.ask()["session_id"] != first["session_id"]
    project.ask("--resume", first["session_id"])
    assert model.requests[-1].raw.startswith(bodies[-1])


def test_there_may_be_nothing_to_resume(project, model):
    model.script("Done.")
    session = project.ask()["session_id"]
    for arguments, said in [
        (["--continue"], "no session in"),
        (["--resume", "x"], "no session x"),
        (["--resume", session], "belongs to"),
    ]:
        finished = project.run("-p", "Go.", "--cwd", project.home, *arguments)
        assert finished.returncode == 2
        assert said in finished.stderr


def test_text_output_is_only_the_answer(project, model):
    model.script(Reply("Looking.", calls=[call("glob", pattern="*")]), Reply("The answer.", reasoning="Hmm."))
    finished = project.run("-p", "-", "--thinking", "--verbose", stdin="From a pipe")
    assert finished.stdout == "The answer.\n"
    assert "> glob *\n  No files match.\nHmm.\n" in finished.stderr
    assert model.requests[0].messages[-1]["content"] == "From a pipe"


def test_slash_commands_call_no_model(project, model):
    model.script("Done.", "A path.")
    spent = project.ask()
    cost = project.ask("--continue", prompt="/cost")["text"]
    assert f"{spent['usage']['input']:,} tokens in" in cost
    assert f"${spent['cost_usd']:.4f}" in cost
    assert "/mode: " in project.ask(prompt="/help")["text"]
    assert project.ask(prompt="/nope")["error"].startswith("There is no command /nope. /help lists them.")
    assert project.ask(prompt="/etc/hosts is odd")["text"] == "A path."
