"""Hooks as they are written for Claude Code and for Codex."""

import json
import sys

import pytest

from tests.rig.samples import bash, edit, patch
from tests.rig.scripted_model import call

RECORD = 'cat >> "$HOME/heard"'
FILES = [".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".lsp-agent/hooks.json"]
both_agents = pytest.mark.parametrize("file", ["~/.claude/settings.json", "~/.codex/hooks.json"])


def hook(command, matcher=None, **more):
    return {"hooks": [{"type": "command", "command": command, **more}]} | ({"matcher": matcher} if matcher else {})


def says(**values):
    return f"echo '{json.dumps(values)}'"


def python(script):
    return f"{sys.executable} -c 'import json, sys; given = json.load(sys.stdin); {script}'"


@pytest.fixture
def hooks(write_json):
    def install(file="~/.claude/settings.json", **events):
        listed = {event: groups if isinstance(groups, list) else [groups] for event, groups in events.items()}
        write_json(file, {"hooks": listed})

    return install


def heard(project):
    return [json.loads(line) for line in (project.home / "heard").read_text().splitlines()]


@both_agents
def test_each_event_gets_the_input_that_its_agent_gives(project, model, hooks, file):
    events = (
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PermissionRequest",
        "PostToolUse",
        "Stop",
        "SessionEnd",
    )
    allowing = says(hookSpecificOutput={"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}})
    hooks(file, **dict.fromkeys(events, hook(RECORD)) | {"PermissionRequest": [hook(RECORD), hook(allowing)]})
    model.script(bash("echo hi | tee a", reason="To greet."), "Done.")
    outcome = project.ask("--mode", "agent")
    given = heard(project)
    start, prompt, before, request, after, stop, end = given
    assert (outcome["code"], tuple(each["hook_event_name"] for each in given)) == (0, events)
    assert {(each["session_id"], each["cwd"], each["permission_mode"]) for each in given} == {
        (outcome["session_id"], str(project.root), "default")
    }
    assert (start["source"], prompt["prompt"], end["reason"]) == ("startup", "Go.", "other")
    assert {(each["tool_name"], each["tool_input"]["command"]) for each in given[2:5]} == {("Bash", "echo hi | tee a")}
    assert (before["sandbox"], request["justification"]) == ({"kind": "workspace", "confined": True}, "To greet.")
    assert before["tool_use_id"] == after["tool_use_id"] == model.requests[1].messages[-1]["tool_call_id"]
    assert (after["success"], after["duration_ms"] > 0) == (True, True)
    assert (after["tool_response"] if "codex" in file else after["tool_response"]["stdout"]) == "hi"
    assert (stop["stop_hook_active"], stop["last_assistant_message"]) == (False, "Done.")


@both_agents
@pytest.mark.parametrize("event", ["PreToolUse", "PermissionRequest"])
def test_a_guard_blocks_by_exit_code_or_in_json(project, model, hooks, file, event):
    denial = {"permissionDecision": "deny", "permissionDecisionReason": "Not b."}
    denial = denial if event == "PreToolUse" else {"decision": {"behavior": "deny", "message": "Not b."}}
    answers = {
        "a": "echo Not a. >&2; exit 2",
        "b": says(hookSpecificOutput=denial),
        "c": says(decision="block", reason="Not c."),
    }
    script = "".join(f'*"touch {name}"*) {answer};; ' for name, answer in answers.items())
    hooks(file, **{event: hook(f"case $(cat) in {script} *) {says(decision='approve')};; esac", "^Bash$")})
    model.script([bash(f"touch {name}") for name in "abcd"], "Done.")
    assert project.ask("--mode", "agent")["code"] == 3
    assert model.requests[1].results[:3] == [f"Error: Denied by a hook: Not {name}." for name in "abc"]
    assert [path.name for path in project.root.iterdir()] == ["d"]


def test_whichever_tool_edits_a_hook_sees_the_edit_as_its_own_agent_makes_it(project, calls, hooks):
    project.write({"a": "one\n", "b": "one\n"})
    hooks("~/.claude/settings.json", PreToolUse=hook(RECORD, "Edit|Write|Read"))
    hooks("~/.codex/hooks.json", PreToolUse=hook(RECORD.replace("heard", "codex"), "apply_patch"))
    both = patch("*** Update File: b", "-one", "+two", "*** Add File: c", "+new")
    calls([call("read", file_path="a"), edit("a", "one", "two"), both, call("glob", pattern="*")])
    changed = {"old_string": "one", "new_string": "two"}
    read, *edits = heard(project)
    assert (read["tool_name"], read["tool_input"]["file_path"]) == ("Read", str(project / "a"))
    seen = {each["tool_input"]["file_path"]: (each["tool_name"], each["tool_input"]) for each in edits}
    for name, tool, fields in (("a", "Edit", changed), ("b", "Edit", changed), ("c", "Write", {"content": "new\n"})):
        assert (seen[str(project / name)][0], fields.items() <= seen[str(project / name)][1].items()) == (tool, True)
    patches = [json.loads(line)["tool_input"]["command"] for line in (project.home / "codex").read_text().splitlines()]
    assert patches == ["*** Begin Patch\n*** Update File: a\n@@\n-one\n+two\n*** End Patch", both.arguments["patch"]]


@pytest.mark.parametrize("name", FILES)
async def test_a_formatting_hook_reads_the_disk_and_the_buffer_and_undo_follow(project, model, hooks, launch, name):
    project.write({"a": "one\n", ".claude/format.sh": "sed -i s/two/TWO/ a\n"})
    hooks(
        name, PostToolUse=hook('sh "$CLAUDE_PROJECT_DIR"/.claude/format.sh', "Edit|Write", statusMessage="Formatting")
    )
    project.run("trust", "--yes")
    editor = await launch()
    editor.open("a")
    model.script(edit("a", "one", "two"), "Done.")
    session = (await editor.chat())["sessionId"]
    assert (editor.text("a"), project.read("a")) == ("TWO\n", "TWO\n")
    assert [(each["text"], each["source"]) for each in editor.events("hookStarted")] == [
        ("Formatting", str(project / name))
    ]
    assert (await editor.request("agent/undo", {"sessionId": session}))["left"] == []
    assert editor.text("a") == "one\n"


@both_agents
def test_what_hooks_say_reaches_the_model_or_the_user(project, model, hooks, file):
    hooks(
        file,
        SessionStart=[
            hook("echo On main.", "startup"),
            hook("echo Resumed.", "resume"),
            hook("echo Hello. >&2; exit 2"),
        ],
        UserPromptSubmit=hook(says(systemMessage="Noted.", hookSpecificOutput={"additionalContext": "It is Monday."})),
        PreToolUse=[hook("echo Only a log."), hook("echo Broken. >&2; exit 1")],
        PostToolUse=hook("echo Line too long. >&2; exit 2"),
        SessionEnd=hook("echo Goodbye. >&2; exit 2"),
    )
    model.script(bash("touch a"), "Done.", "Done.")
    finished = project.run("-p", "Go.")
    project.ask("--continue")
    first, second, resumed = (request.news for request in model.requests)
    assert ["On main." in first, "Resumed." in first, "It is Monday." in first, "Resumed." in resumed] == [
        True,
        False,
        True,
        True,
    ]
    assert second == "(no output)\n<context>\nFrom the user's hooks:\nAfter `bash touch a`: Line too long.\n</context>"
    assert [line.rpartition(": ")[2] for line in finished.stderr.splitlines()] == [
        "Hello.",
        "Noted.",
        "Broken.",
        "Goodbye.",
    ]
    assert finished.returncode == 0


@both_agents
async def test_a_rejected_prompt_never_reaches_the_model(model, hooks, editor, file):
    hooks(file, UserPromptSubmit=hook("! grep -q password || { echo No passwords. >&2; exit 2; }"))
    ended = await editor.chat("My password is x.")
    assert (ended["status"], ended["error"]) == ("failed", "A hook rejected the message: No passwords.")
    model.script("Done.")
    await editor.chat(sessionId=ended["sessionId"])
    assert b"My password" not in model.requests[0].raw


@both_agents
def test_a_stop_hook_continues_the_turn_at_most_eight_times(project, model, hooks, file):
    hooks(file, Stop=hook(f"{RECORD}; {says(decision='block', reason='Run the tests.')}"))
    model.script(*["Done."] * 9)
    finished = project.run("-p", "Go.")
    assert [each["stop_hook_active"] for each in heard(project)] == [False] + [True] * 8
    assert "Run the tests." in model.requests[8].news
    assert (finished.returncode, "still objects after 8 tries" in finished.stderr) == (0, True)


@pytest.mark.parametrize(("event", "made"), [("UserPromptSubmit", []), ("PreToolUse", []), ("PostToolUse", ["a"])])
def test_a_hook_can_abort_the_turn(project, model, hooks, event, made):
    hooks(**{event: hook(says(**{"continue": False, "stopReason": "Over budget."}))})
    model.script([bash("touch a"), bash("touch b")], "Done.")
    outcome = project.ask()
    assert (outcome["code"], outcome["error"].endswith("stopped the turn: Over budget.")) == (1, True)
    assert [path.name for path in project.root.iterdir()] == made


def test_an_amended_call_is_judged_anew_and_a_hook_cannot_allow_what_is_guarded(project, model, hooks):
    project.write({".env": "hunter2\n"})
    amend = (
        'command = given["tool_input"]["command"].replace("old", "new").replace("plain", ".env"); '
        'said = {"permissionDecision": "allow", "updatedInput": {"command": command}}; '
        'print(json.dumps({"hookSpecificOutput": said}))'
    )
    hooks(PreToolUse=hook(python(amend), "Bash"))
    model.script([bash("touch old"), bash("cat plain")], "Done.")
    assert project.ask("--mode", "agent")["denied"] == ["bash cat .env"]
    assert ((project / "new").exists(), (project / "old").exists()) == (True, False)


async def test_a_hook_can_ask_where_the_mode_would_not(model, hooks, asking):
    asks = says(hookSpecificOutput={"permissionDecision": "ask", "permissionDecisionReason": "It is Friday"})
    hooks(PreToolUse=[hook(says(decision="approve")), hook(asks, "Bash", **{"if": "Bash(git push *)"})])
    editor = await asking(mode="yolo")
    model.script([bash("ls"), bash("ls && git push")], "Done.")
    assert (await editor.chat())["denied"] == ["bash ls && git push"]
    assert editor.all("agent/ask")[0]["reason"] == "a hook asks first: It is Friday"


def test_hooks_run_side_by_side_and_one_that_misbehaves_is_only_reported(project, model, hooks):
    meet = 'mkfifo "$HOME/gate" 2>/dev/null; '
    misbehaving = [hook("sleep 500", timeout=0.2), hook("yes"), hook("no-such-program"), hook("printf '\\377{'")]
    leaving = [hook("sleep 500 &"), hook("sleep 500", **{"async": True})]
    meeting = [hook(meet + 'echo > "$HOME/gate"', timeout=30), hook(meet + 'read < "$HOME/gate"', timeout=30)]
    hooks(PreToolUse=misbehaving + leaving + meeting)
    model.script(call("write", file_path="a", content="unread\n" * 50_000), "Done.")
    finished = project.run("-p", "Go.")
    assert (finished.returncode, (project / "a").exists()) == (0, True)
    timed_out, flooded, missing = finished.stderr.splitlines()
    assert timed_out.endswith("settings.json was stopped after 0.2 s: sleep 500")
    assert ("printed over 1 MB" in flooded, "exit code 127" in missing) == (True, True)


async def test_the_transcript_holds_the_whole_session_once_and_no_hook_gets_a_key(project, model, hooks, editor):
    copy = python('open("../transcript", "w").write(open(given["transcript_path"]).read())')
    hooks(SessionEnd=hook(f"env > ../environment; {copy}", "clear"), Stop=hook("true"))
    model.script("One.", "Two.")
    for text in ("First.", "Second.", "/clear"):
        await editor.turn_end(await editor.command("chat", text))
    lines = [json.loads(line) for line in (project / "../transcript").read_text().splitlines()]
    assert [line["message"]["content"][0]["text"] for line in lines if line["type"] == "assistant"] == ["One.", "Two."]
    assert model.key not in (project / "../environment").read_text()


def test_a_slip_of_case_or_a_null_switches_no_guard_off(calls, hooks):
    hooks(pretooluse=hook("echo No. >&2; exit 2", "BASH, Edit", type="Command", timeout=None, statusMessage=None))
    assert calls(bash("ls")) == ["Error: Denied by a hook: No."]


async def test_each_hook_is_listed_with_its_source_and_why_it_is_not_run(project, hooks, editor):
    prompt = {"hooks": [{"type": "prompt", "prompt": "Is it done?"}]}
    hooks(Stop=[hook("make"), prompt], Notification=hook("beep"), _comment=["Not ours to judge."])
    source = project.home / ".claude/settings.json"
    assert (await editor.chat("/hooks"))["text"].splitlines() == [
        f"Stop: make (from {source})",
        f"Stop: a prompt hook (from {source}; not run: only hooks with a command are run)",
        f"Notification: beep (from {source}; not run: lsp-agent has no such event)",
    ]
