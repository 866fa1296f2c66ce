"""Programs that keep running, and what may be typed into them."""

import json
import re

import pytest

from lsp_agent.guard.actions import Action, Stance
from lsp_agent.guard.courses import Typed
from lsp_agent.guard.sandbox.grant import Grant
from tests.rig.samples import bash
from tests.rig.scripted_model import call
from tests.rig.waiting import assert_gone, fifo
from tests.safety.test_policy import Judge
from tests.sandbox.conftest import system  # noqa: F401
from tests.sandbox.systems import working_in

RUNNING = "[It is still running.]"


def job_of(request):
    return re.search(r'job(?: |": ")([\da-f]{8})', request.results[0])[1]


@pytest.mark.parametrize("backend", ["bubblewrap", "Landlock"])
@pytest.mark.usefixtures("system")
def test_a_python_repl_is_typed_into_interrupted_and_left(calls):
    def typing(request):
        assert request.results[0].endswith(f">>> \n{RUNNING}")
        job = job_of(request)
        return [
            call("write_job", job=job, text="import time; time.sleep(0.4); 6 * 7"),
            call("write_job", job=job, text="print('é'.upper()); time.sleep(500)", until="É"),
            call("write_job", job=job, key="ctrl-c", until=">>>"),
            call("write_job", job=job, text="open('/usr/x', 'w')", until=">>>"),
            call("write_job", job=job, text="1\b2"),
            call("write_job", job=job, key="ctrl-d", until="never"),
            call("write_job", job=job, text="1"),
        ]

    results = calls(call("start_job", command="python3 -q", until=">>>"), typing, mode="auto")
    answer, busy, interrupted, confined, edited, left, late = results
    assert answer.endswith(f"\n42\n>>> \n{RUNNING}")
    assert busy.endswith(f"É\n{RUNNING}")
    assert interrupted.endswith(f"KeyboardInterrupt\n>>> \n{RUNNING}")
    assert re.search("Read-only file system|Permission denied", confined)
    assert "control character" in edited
    assert "[Exit code 0." in left
    assert late == "Error: Nothing was typed, as the job has ended."


@pytest.mark.parametrize("sandbox", ["workspace", "off"])
def test_a_program_asks_for_input_and_is_stopped_with_all_that_it_started(project, calls, sandbox):
    project.configure(f'check_edits = false\nsandbox = "{sandbox}"')
    asking = 'read -p "Name? " name < /dev/tty; echo "$GREETING, $name" > out; (nohup sleep 500 &) &>/dev/null'
    project.write({"sub/ask.sh": f"{asking}; echo saved; sleep 500"})
    jobs, processes = [], []

    def answer(request):
        jobs.append(job_of(request))
        assert request.results[0].endswith(f"Name? \n{RUNNING}")
        return call("write_job", job=jobs[0], text="Zoë", until="saved")

    def stop(request):
        processes.extend(working_in(project / "sub"))
        return [call("stop_job", job=jobs[0]), call("read_job", job=jobs[0])]

    def confirm(request):
        assert request.results == ["Stopped.", "[Stopped, as stop_job was called.]"]
        assert len(processes) >= 2
        assert_gone(processes)
        return bash("cat out")

    steps = bash("cd sub; export GREETING=Hello"), call("start_job", command="bash ask.sh"), answer, stop, confirm
    assert calls(*steps) == ["Hello, Zoë"]


def test_reading_waits_for_output_or_the_end_and_gives_each_part_once(project, calls):
    project.configure("check_edits = false")
    fifo(project / "gate")

    def read(request):
        job = job_of(request)
        return [
            call("read_job", job=job),
            bash("true"),
            call("read_job", job=job, until="two", timeout=0.05),
            call("write_job", job=job, text="y"),
            bash("echo > gate"),
            call("read_job", job=job, until="never"),
        ]

    work = bash(r"sleep 0.3; printf '1%%\rone\n'; read < gate; echo two; sleep 0.3; exit 4", background=True)
    first, _, nothing, typed, _, last = calls(work, read)
    assert (first, last) == (f"one\n{RUNNING}", "two\n[Exit code 4.]")
    assert nothing == "[It is still running, and has not printed 'two'.]"
    assert "no terminal" in typed


@pytest.mark.parametrize(
    ("started", "grant", "text", "mode", "rules", "answer"),
    [
        ("python3", Grant(), "print(1)", "auto", "", "allow"),
        ("python3", Grant(), "print(1)", "agent", "allow bash(python3)", "ask"),
        ("python3", Grant(), "print(1)", "agent", "allow write_job(python3: *)", "allow"),
        ("python3", Grant(), "print(1)", "plan", "allow write_job", "deny"),
        ("python3", Grant(), "print(1)", "yolo", "deny write_job", "deny"),
        ("python3", Grant(), "rm -r a", "yolo", "deny bash(rm *)", "deny"),
        ("python3", None, "print(1)", "yolo", "allow unsandboxed(python3); allow write_job", "ask"),
        ("python3", Grant(network=True), "print(1)", "auto", "allow online(python3)", "ask"),
        ("bash", None, "docker ps", "yolo", "deny unsandboxed(docker *)", "deny"),
        ("git add -p", Grant(git=True), "y", "auto", "", "ask"),
        ("python3", None, "<ctrl-c>", "plan", "", "allow"),
        ("bash", Grant(), "make", "auto", "", "allow"),
        ("bash", Grant(), "make", "agent", "allow bash(bash); allow write_job", "ask"),
        ("bash", Grant(), "cat .env", "yolo", "", "ask"),
        ("bash", Grant(), "true\ngit push", "yolo", "deny bash(git push *)", "deny"),
        *(
            ("env bash -i", Grant(), text, "yolo", "deny bash(git push *)", "ask")
            for text in (
                "git \\",
                "cat <<E",
                "git 'pu",
                "alias g=git",
                "git !$",
                "^pull^push",
                "<up>",
                "<tab>",
                "git $verb",
            )
        ),
    ],
)
def test_what_may_be_typed(tmp_path, started, grant, text, mode, rules, answer):
    judge, key = Judge(tmp_path), text.strip("<>") if text.startswith("<") else ""
    action = Action("write_job", "command", text, text, course=Typed(started, grant, key))
    assert judge.policy(rules).judge(action, Stance(mode, tmp_path / "plan.md")).answer == answer


async def test_the_user_and_hooks_are_shown_where_it_runs_and_what_is_typed(project, model, launch):
    log = project.home / "hooked"
    hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": f"cat >> {log}"}]}
    (project.home / ".claude").mkdir()
    (project.home / ".claude/settings.json").write_text(json.dumps({"hooks": {"PreToolUse": [hook]}}))
    (project / "sub").mkdir()
    editor = await launch(options={"mode": "agent", "check_edits": False})
    editor.answers["agent/ask"] = lambda params: {"answer": "allow"}
    model.script(
        bash("cd sub; export NAME='a b'"),
        call("start_job", command="python3 -q"),
        lambda request: call("write_job", job=job_of(request), text="6 * 7", until="42"),
        "Done.",
    )
    await editor.chat()
    assert [question["detail"] for question in editor.all("agent/ask")][1:] == [
        f"cd {project / 'sub'}\nexport NAME='a b'\npython3 -q",
        "python3 -q\n# It is running, and this is typed:\n6 * 7",
    ]
    _, started, typed = map(json.loads, log.read_text().splitlines())
    assert (started["cwd"], typed["tool_input"]) == (str(project / "sub"), {"command": "6 * 7"})


def test_a_sub_agent_cannot_type_into_its_parents_job(project, model):
    project.configure("""
        check_edits = false
        subagents = true
        profiles.blind.permissions = [{ tool = "read", pattern = "private.txt", action = "deny" }]
    """)
    project.write({"private.txt": "Hush.\n"})

    def typing(request):
        return call("write_job", job=job_of(model.requests[1]), text="print(open('private.txt').read())", until="Hush")

    starting = call("start_job", command="python3 -q", until=">>>")
    model.script(starting, call("task", prompt="Look.", profile="blind"), typing, "No luck.", typing, "Done.")
    project.ask()
    assert model.requests[3].results == ["Error: There is no such job. Those that are running: none."]
    assert "Hush." in model.requests[5].results[0]


def test_only_the_latest_jobs_to_end_are_kept(project, model, calls):
    project.configure('check_edits = false\nsandbox = "off"')

    def read_the_first_and_the_last(request):
        first, *_, last = (re.search(r'job": "(\w+)', said)[1] for said in model.requests[1].results + request.results)
        return [call("read_job", job=name, until="never") for name in (last, first)]

    job = bash("echo hi", background=True)
    last, first = calls(job, [job] * 55, read_the_first_and_the_last)
    assert (last, "no such job" in first) == ("hi\n[Exit code 0.]", True)
