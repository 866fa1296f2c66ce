import re
import signal

import psutil
import pytest

from tests.rig.samples import bash
from tests.rig.scripted_model import call
from tests.rig.waiting import assert_gone, fifo
from tests.sandbox.systems import working_in

pytestmark = pytest.mark.usefixtures("unchecked")


def test_output_is_interleaved_and_a_failure_gives_its_code(calls):
    assert calls([bash("echo out; echo err >/dev/stderr; echo more"), bash("echo no; exit 3"), bash("true")]) == [
        "out\nerr\nmore",
        "Error: Exit code 3.\nno",
        "(no output)",
    ]


def test_nothing_waits_for_stdin_a_pager_or_an_editor(project, calls):
    project.environment |= {"GIT_EDITOR": "sleep 500", "PAGER": "sleep 500"}
    conflict = """
        git init -qb main && git config user.name test && git config user.email test@example.com
        echo 1 > f && git add f && git commit -qm base && git checkout -qb side
        echo 2 > f && git commit -qam side && git checkout -q main
        echo 3 > f && git commit -qam main && git rebase side; echo 4 > f && git add f
    """
    cat, _, rebase, log = calls(
        [bash("cat"), bash(conflict), bash("git rebase --continue"), bash("git -p log --format=%s")]
    )
    assert (cat, log) == ("(no output)", "main\nside\nbase")
    assert "Successfully rebased" in rebase


@pytest.mark.parametrize("sandbox", ["workspace", "off"])
def test_no_key_reaches_a_command(project, model, calls, sandbox):
    project.environment |= {"DEEPSEEK_API_KEY": "dummy-1", "OPENAI_API_KEY": "dummy-2", "ORDINARY": "kept"}
    project.configure(f'check_edits = false\nsandbox = "{sandbox}"')
    environment, parent = calls([bash("env"), bash("tr '\\0' ' ' < /proc/$PPID/environ")])
    # Only without the sandbox is the parent the agent itself.
    assert ("LSP_AGENT_API_KEY=[key]" in parent, model.key in parent) == (sandbox == "off", False)
    assert "ORDINARY=kept" in environment
    assert "dummy" not in environment
    assert model.key.encode() not in b"".join(path.read_bytes() for path in project.home.glob("state/sessions.db*"))


def test_a_command_that_leaves_a_child_returns_and_the_child_ends_with_us(project, model):
    (project / "sub").mkdir()
    children = []

    def note_them(request):
        children.extend(working_in(project / "sub"))
        return "Done."

    model.script(bash("cd sub; echo done; sleep 500 &"), note_them)
    assert project.ask("--mode", "yolo")["code"] == 0
    assert len(children) == 1
    assert_gone(children)


def test_a_timeout_ends_the_whole_tree_and_keeps_the_output(project, calls):
    (project / "sub").mkdir()

    def is_it_gone(request):
        assert request.results == ["Error: The command was stopped, as it ran past 1 s.\nstarted"]
        assert_gone(working_in(project / "sub"))
        return bash("echo next")

    assert calls(bash("cd sub; timeout 500 sleep 500 & echo started; wait", timeout=1), is_it_gone) == ["next"]


def test_a_background_command_logs_to_a_file(project, calls):
    fifo(project / "gate")

    def read_log(request):
        log = re.search(r"goes to (\S+)\. ", request.results[0])[1]
        return [bash(f"cat gate; until grep -q ready {log}; do :; done"), call("read", file_path=log)]

    assert calls(bash("echo ready; echo > gate; sleep 500", background=True), read_log)[1] == "1\tready"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_killed_between_a_call_and_its_result(project, model, how):
    gate = fifo(project / "gate")
    project.write({"a": "x\n"})
    # The output fills the pipe, so the gate opens only once we are reading it. `timeout` leaves the process group.
    model.script(
        [
            call("read", file_path="a"),
            bash("echo ran >> count; seq 99999; timeout 500 sleep 500 & echo > gate; wait"),
            bash("touch never"),
        ]
    )
    with project.start("-p", "Go.", "--mode", "yolo") as process:
        gate.read_text()
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(how)
        assert process.wait() == (-how if how == signal.SIGKILL else 1)
    assert len(children) >= 3
    assert_gone(children)

    model.script("Carrying on.")
    assert project.ask("--continue")["code"] == 0
    resumed = model.requests[-1]
    assert resumed.extends_previous
    assert [result.startswith("Error: ") for result in resumed.results] == [False, True, True]
    assert project.read("count") == "ran\n"
    assert not (project / "never").exists()
