"""The chat on piped lines, which is also the cheapest way to the slash commands."""

import json
import signal
import subprocess

import pytest

from tests.rig.project import EXECUTABLE
from tests.rig.samples import bash, edit
from tests.rig.scripted_model import Raw, Reply, call
from tests.tasks.desk import Desk

pytestmark = pytest.mark.usefixtures("unchecked")


def write(name, content):
    return call("write", file_path=name, content=content)


def answers(project, *lines):
    done = project.run("--output-format", "json", stdin="\n".join(lines))
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_lines_are_successive_messages_and_nobody_is_asked(project, model):
    project.write({"é a.txt": "quoted", ".env": "A=1"})
    model.script(write("b.txt", "b"), "One.", call("read", file_path=".env"), "Two.")
    done = project.run(stdin='\ufeffSee @"é a.txt"\r\n\r\n/mode\r\ny\r\n/exit\r\nNever\r\n')
    assert (done.returncode, done.stdout) == (3, "One.\nMode: auto\nTwo.\n")
    assert "quoted" in model.requests[0].news
    assert "nobody can be asked" in model.requests[3].results[0]
    assert model.requests[2].extends_previous


def test_a_failure_or_a_missing_key_ends_the_run(project, model):
    model.script(Raw(b'{"error": {"message": "No credit."}}', 402))
    done = project.run(stdin="One\nTwo\n")
    assert (done.returncode, len(model.requests)) == (1, 1)
    del project.environment["LSP_AGENT_API_KEY"]
    done = project.run(stdin="One\n")
    assert (done.returncode, "lsp-agent setup" in done.stderr) == (2, True)


def test_each_line_is_answered_as_it_comes_and_a_signal_ends_the_run(project, model):
    model.script("One.", held := Reply("Two and on", hold_at="Two"))
    with project.start() as process:
        print("First", file=process.stdin, flush=True)
        assert process.stdout.readline() == "One.\n"
        print("Second", file=process.stdin, flush=True)
        assert held.held.wait(30)
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (1, "lsp-agent: Interrupted.\n")


def test_closed_streams_count_as_empty_ones(project):
    command = ["sh", "-c", '"$0" <&- && "$0" sessions >&- 2>&-', EXECUTABLE]
    assert subprocess.run(command, cwd=project.root, env=project.environment).returncode == 0


def test_diff_shows_what_stands_and_never_the_users_own_edits(project, model):
    def user_edits(request):
        project.write({"a.txt": "3\nmine\n"})
        return edit("a.txt", "3", "4")

    project.write({"a.txt": "1\n"})
    model.script(bash("echo 2 > a.txt; echo > gone"), "Done.", bash("echo 3 > a.txt; rm gone"), "Done.")
    model.script(call("read", file_path="a.txt"), user_edits, "Done.")
    lines = ["/diff", "One", "Two", "/diff", "/diff 1", "Three", "/diff", "/undo", "/diff 3", "/diff 9"]
    nothing, _, _, session, first, _, mixed, _, undone, unknown = answers(project, *lines)
    assert nothing["text"] == "No change of this session stands."
    assert session["text"] == "```diff\n--- a/a.txt\n+++ b/a.txt\n@@ -1,1 +1,1 @@\n-1\n+3\n```"
    assert "-1\n+2\n--- /dev/null\n+++ b/gone" in first["text"]
    assert ("-3\n+4\n mine" in mixed["text"], "+mine" in mixed["text"]) == (True, False)
    assert undone["text"] == "No change of turn 3 stands."
    assert unknown["error"] == "There is no turn 9. This session has 3."


def test_thinking_shows_the_reasoning_and_sets_the_effort(project, model):
    model.script(*(Reply("Done.", reasoning=f"Thought {number}.") for number in (1, 2, 3)))
    done = project.run(stdin="One\n/thinking show max\nTwo\n/thinking hide default\nThree\n/thinking hard\n")
    assert done.stderr.startswith("Thought 2.\nlsp-agent: /thinking does not take 'hard'.")
    assert "Reasoning: shown\nEffort: max\n" in done.stdout
    assert [request.body.get("reasoning_effort") for request in model.requests] == [None, "max", None]


async def test_in_an_editor_thinking_hides_the_reasoning_and_exit_ends_the_session(editor, model):
    model.script(Reply("Done.", reasoning="Seen."), held := Reply("And on", reasoning="Unseen.", hold_at="And"))
    session = (await editor.chat())["sessionId"]
    await editor.chat("/thinking hide", sessionId=session)
    running = await editor.request("agent/chat", {"text": "Again", "sessionId": session})
    await editor.until("agent/event", lambda event: event.get("text") == held.hold_at)
    assert (await editor.chat("/exit", sessionId=session))["sessionId"] != session
    assert (await editor.turn_end(running))["status"] == "cancelled"
    assert [event["text"] for event in editor.events("reasoning")] == ["Seen."]


def test_a_durable_tasks_session_is_not_the_one_to_go_on_with(project, model):
    model.script("Mine.", call("write", file_path="done", content=""), "Done.")
    mine, desk = project.ask()["session_id"], Desk(project)
    assert desk("run", task := desk.add("test -e done"))["status"] == "done"
    listed = project.ask("--continue", prompt="/sessions")
    assert (listed["session_id"], listed["text"].split()[0]) == (mine, task)
    assert project.ask(prompt="/resume")["session_id"] == mine
