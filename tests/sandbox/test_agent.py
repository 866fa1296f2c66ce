"""The sandbox as the model meets it: through the real command, with the real rules."""

import json
import re

import pytest

from tests.rig.samples import bash
from tests.rig.scripted_model import call
from tests.rig.waiting import assert_gone, fifo
from tests.sandbox.systems import CURL, SECRET, working_in

UNASKED = "nobody can be asked"
WHERE = "sh -c 'echo ${LSP_AGENT_SANDBOX:-outside}'"

pytestmark = pytest.mark.usefixtures("system")


def script(project, text):
    """A call whose doings the policy cannot see, so that only the sandbox holds it."""
    project.write({"work.sh": text})
    return bash("bash work.sh")


def ended_log(request):
    """A call that prints the log of the job just started, once that has ended."""
    log = re.search(r"goes to (\S+)\. ", request.results[0])[1]
    return bash(f"until grep -q 'Exit code' {log}; do sleep 0.01; done; cat {log}", timeout=20)


def stopping(started):
    return call("use_tool", **json.loads(started.partition("call use_tool with ")[2]))


@pytest.mark.parametrize("mode", ["auto", "yolo"])
def test_writes_land_only_in_the_workspace_and_temp(project, backend, calls, mode):
    made, refused = calls(
        [bash(f"touch made && cp made $TMPDIR/made && {WHERE}"), script(project, "touch ~/escaped")], mode=mode
    )
    assert (made, project.read("made"), (project.home / "escaped").exists()) == (backend, "", False)
    assert re.search(r'only in the workspace and \$TMPDIR.*needs="no_sandbox"', refused)


def test_secrets_keys_and_our_sessions_stay_out_of_results(project, model, auto):
    project.write({".env": SECRET, "src/server.key": SECRET, "src/a": "TOKEN is plain\n"})
    (project.home / ".netrc").write_text(SECRET)
    project.environment |= {"OPENAI_API_KEY": "dummy-1", "GH_TOKEN": "dummy-2"}
    reading = "cat .env src/server.key ~/.netrc /proc/$PPID/environ; env; head -c 6 ~/state/sessions.db"
    searched, read = auto(bash("grep -r TOKEN ."), script(project, reading), allow=["bash(bash *)"])
    assert "TOKEN is plain" in searched
    assert "The sandbox hides" in read
    assert not re.search(rf"dummy|{model.key}|SQLite", searched + read)


def test_no_command_copies_a_secret_unasked(project, backend, auto):
    project.write({".env": SECRET, "plain": "TOKEN is plain\n"})
    results = auto(
        script(project, "cp .env copy"), bash("grep -r TOKEN . > found"), bash("grep -r TOKEN . 2>/dev/null")
    )
    asked = ["cannot hide .env" in result for result in results]
    assert asked == [backend == "Landlock", backend == "Landlock", False]
    assert [path.name for path in project.root.iterdir() if SECRET.strip() in path.read_text()] == [".env"]


def test_a_secret_is_blanked_though_it_comes_in_pieces_or_in_the_background(project, git, calls):
    project.write({"test.key": SECRET})
    project.configure('[[permissions]]\ntool = "bash"\npattern = "bash *"\naction = "allow"\n')
    git("add", "-A")
    pieces = script(project, "head -c 12 test.key; sleep 0.1; tail -c +13 test.key")
    results = calls(bash("bash work.sh", background=True), lambda request: [ended_log(request), pieces])
    assert results == ["[secret]\n[Exit code 0.]", "[secret]"]


def test_the_log_of_a_blocked_background_command_explains_it(project, calls):
    script(project, "touch ~/escaped")
    [log] = calls(bash("bash work.sh", background=True), ended_log)
    assert re.search(r'\n\[Exit code 1\. The sandbox allows writing only .*needs="no_sandbox"', log)


def test_a_rule_opens_a_secret(project, auto):
    project.write({".env": SECRET})
    assert UNASKED in auto(bash("cat .env"))[0]
    assert auto(bash("cat .env"), allow=["read(.env)"]) == [SECRET.strip()]


def test_protected_paths_come_through_unchanged(project, git, calls):
    protected = {".mcp.json": "{}", ".lsp-agent/config.toml": "", ".git/hooks/pre-push": "", ".claude/a.sh": ""}
    project.write(protected)
    protected[".git/config"] = project.read(".git/config")
    [result] = calls(script(project, "".join(f"echo '# x' >> {name}\n" for name in protected)))
    assert "protect" in result
    assert {name: project.read(name) for name in protected} == protected


def test_settings_that_a_command_creates_are_not_trusted(project, backend, auto):
    auto(script(project, "mkdir .lsp-agent; echo 'sandbox = \"off\"' > .lsp-agent/config.toml"))
    assert project.read(".lsp-agent/config.toml") == 'sandbox = "off"\n'
    assert auto(bash(WHERE)) == [backend]


@pytest.mark.parametrize("backend", ["bubblewrap"])
def test_a_copy_that_trips_on_a_hidden_file_is_explained(project, auto):
    project.write({".env": SECRET})
    assert "The sandbox hides .env" in auto(bash("cp -r . $TMPDIR/copy"))[0]


def test_git_commits_by_itself(project, backend, git, auto):
    project.write({"a.txt": "two\n", ".env": SECRET})
    commit = "git add -A && git commit -qm \"$(cat <<'EOF'\nSecond\nEOF\n)\" && git status --short"
    assert auto(bash(commit), allow=["bash(git *)"] * (backend == "Landlock")) == ["(no output)"]
    assert git("show", "--format=%s", "--name-only") == "Second\n\na.txt"


@pytest.mark.parametrize("backend", ["bubblewrap"])
def test_and_not_from_another_program(project, git, auto):
    assert "Run git in a bash call by itself" in auto(script(project, "git commit --allow-empty -m Second"))[0]
    assert git("log", "--format=%s") == "First"


def test_the_other_kinds(project, auto):
    assert "held the workspace read-only" in auto(bash("touch a"), options=["--sandbox", "read-only"])[0]
    assert not (project / "a").exists()
    assert auto(bash(WHERE), options=["--sandbox", "off", "--mode", "yolo"]) == ["outside"]


def test_the_network_takes_approval(outside, auto):
    server = outside("127.0.0.1")
    fetch = f"{CURL} {server.url}/a"
    blocked, asked = auto(bash(fetch), bash(fetch, needs="network", reason="To fetch."))
    assert ('needs="network"' in blocked, UNASKED in asked, server.seen) == (True, True, [])
    given, other = auto(bash(fetch, needs="network"), bash(f"{fetch} && touch a"), allow=["online(curl *)"])
    assert (given, 'needs="network"' in other, len(server.seen)) == ("/a", True, 1)


def test_a_host_rule_can_name_a_protocol_and_a_port(outside, auto):
    server, sibling = outside("127.0.0.2"), outside("127.0.0.2")
    fetches = [f"{CURL} {server.url}/a", f"{CURL} --proxytunnel {server.url}/b", f"{CURL} {sibling.url}/c"]
    plain, *others = auto(*map(bash, fetches), allow=[f"network({server.url})"])
    assert [plain, *("refused the connection" in other for other in others)] == ["/a", True, True]
    assert (len(server.seen), sibling.seen) == (1, [])


def test_a_denied_host_stays_closed_to_a_command_that_has_the_network(project, outside, calls):
    denied, other = outside("127.0.0.2"), outside("127.0.0.3")
    project.configure('check_edits = false\n[[permissions]]\ntool = "network"\npattern = "127.0.0.2"\naction = "deny"')
    refused, given = calls([bash(f"{CURL} {each.url}/a", needs="network") for each in (denied, other)])
    assert ("rules keep the sandbox from reaching 127.0.0.2" in refused, given, denied.seen) == (True, "/a", [])


@pytest.mark.parametrize("needs", ["network", "no_sandbox"])
async def test_an_answer_given_in_the_editor_is_remembered(project, model, outside, launch, auto, needs):
    fetch = f"{CURL} {outside('127.0.0.1').url}/a"
    editor = await launch(options={"mode": "auto"})
    editor.answers["agent/ask"] = lambda params: {"answer": "always"}
    model.script(bash(fetch, needs=needs, reason="To fetch."), "Done.")
    await editor.chat()
    [question] = editor.all("agent/ask")
    assert ("The model says: To fetch." in question["reason"], model.requests[-1].results) == (True, ["/a"])
    assert auto(bash(fetch)) == ["/a"]
    assert not any(project.root.iterdir())


def test_leaving_the_sandbox_takes_approval_even_in_yolo(project, backend, auto):
    leave = script(project, WHERE)
    asking = bash("bash work.sh", needs="no_sandbox", reason="To see.")
    assert UNASKED in auto(asking, options=["--mode", "yolo"])[0]
    assert auto(asking, leave, bash(WHERE), allow=["unsandboxed(bash work.sh)"]) == ["outside", "outside", backend]


def test_a_background_server_is_reached_and_stopped_as_the_result_says(project, model, calls):
    fifo(project / "gate")
    serve = "cd site; timeout 500 sleep 500 & setsid sleep 500 & python3 -um http.server -b 127.0.0.1 0 1<> ../gate"
    project.write({"site/page": "hello", "serve.sh": serve})
    stops, processes = [], []

    def fetch(request):
        stops.append(stopping(request.results[0]))
        return script(project, f"read -r _ _ _ _ _ port _ < gate; {CURL} http://127.0.0.1:$port/page")

    def stop(request):
        processes.extend(working_in(project / "site"))
        assert (request.results, len(processes) > 3) == (["hello"], True)
        return [call("stop_job", job="other"), *stops]

    def confirm(request):
        assert request.results[0].startswith("Error: There is no such job. Those that are running: ")
        assert request.results[1] == "Stopped."
        assert_gone(processes)
        return [bash("echo next"), stopping(model.requests[1].results[0])]

    results = calls(bash("bash serve.sh", background=True), fetch, stop, confirm, mode="auto")
    assert results == ["next", "Stopped."]


def test_a_job_outside_the_sandbox_is_stopped_the_same_way(project, model):
    (project / "sub").mkdir()
    fifo(project / "gate")
    script(project, "cd sub; echo > ../gate; sleep 500")

    def stop(request):
        (project / "gate").read_text()
        return stopping(request.results[0])

    def confirm(request):
        assert_gone(working_in(project / "sub"))
        return request.results[0]

    model.script(bash("bash work.sh", background=True, needs="no_sandbox"), stop, confirm)
    assert project.ask("--allow", "unsandboxed(bash work.sh)")["text"] == "Stopped."


def test_a_timeout_ends_the_tree_and_the_sandbox_goes_on(project, backend, calls):
    (project / "sub").mkdir()

    def confirm(request):
        assert request.results == ["Error: The command was stopped, as it ran past 1 s.\nstarted"]
        assert_gone(working_in(project / "sub"))
        return bash(WHERE)

    assert calls(bash("cd sub; setsid sleep 500 & echo started; wait", timeout=1), confirm) == [backend]


@pytest.mark.parametrize("backend", ["none"])
@pytest.mark.parametrize("mode", ["auto", "yolo"])
def test_without_a_sandbox_it_is_explained_once_and_every_command_asks(project, model, mode):
    model.script(bash("touch a"), bash("touch b", background=True), bash("mkdir c"), "Done.")
    finished = project.run("-p", "Go.", "--mode", mode, "--allow", "unsandboxed(mkdir *)")
    assert finished.returncode == 3
    assert [UNASKED in request.results[0] for request in model.requests[1:]] == [True, True, False]
    assert [path.name for path in project.root.iterdir()] == ["c"]
    assert finished.stderr.count("There is no sandbox") == finished.stderr.count("bubblewrap cannot start") == 1
