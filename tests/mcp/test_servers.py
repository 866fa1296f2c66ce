"""Starting, guarding and outliving servers, with the rig's own."""

import asyncio
import json
import signal

import psutil
import pytest

from tests.rig.scripted_model import Reply, call
from tests.rig.waiting import assert_gone, fifo

LONG = "a_name_that_goes_on_" * 4 + "and_ends"


def use(tool, **arguments):
    return call("use_tool", name=f"mcp__odd__{tool}", arguments=arguments)


def search(query):
    return call("tool_search", query=query)


def started(log):
    return [int(line.split()[1]) for line in log.read_text().splitlines() if line.startswith("started")]


def test_seven_servers_with_500_tools_each_add_under_a_kilobyte_and_nothing_to_the_start(
    project, model, calls, declare, odd, log
):
    model.script("Done.")
    project.ask("--mode", "yolo")
    declare(**{name: odd(MANY=500) for name in ("odd", "two", "three", "four", "five", "six", "seven")})
    unknown, mistyped = calls([search("todo"), search("odd report 417")], [call("nope"), use("reprot_417")])
    todo, found = model.requests[-2].results
    assert todo.startswith("todo: ")
    assert found.startswith("mcp__odd__report_417: Does report_417.")
    assert "Did you mean mcp__odd__report_417?" in mistyped
    assert "tool_search finds" in unknown
    assert max(map(len, (unknown, mistyped))) < 1500
    assert len(started(log)) == 1

    assert calls([search(r"odd__report_41\d$")])[0].count("mcp__odd__report_41") == 10
    assert len(started(log)) == 1, "the list is in the cache"
    bare, cached = model.requests[0], model.requests[-2]
    assert 0 < len(cached.raw) - len(bare.raw) < 1000
    assert cached.body["tools"] == bare.body["tools"]
    assert "odd, two, three" in cached.news

    model.script("Done.")
    project.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.rpartition("|")[2].strip() for line in project.run("-p", "Go.").stderr.splitlines()}
    assert "lsp_agent.runtime.additions.mcp" in imported
    assert not imported & {"lsp_agent.tools.mcp", "mcp", "mcp_types", "jsonschema", "diskcache"}
    assert len(started(log)) == 1


def test_odd_names_and_schemas_are_usable_and_break_no_provider(project, model, calls, declare, odd):
    declare(odd=odd())
    cut, either, *results = calls(
        [
            use("cut"),
            search("mcp__odd__either"),
            use("either", id=1, name=None),
            call("mcp__odd__files.read"),
            call("mcp__odd__files_read"),
            call(f"mcp__odd__{LONG}"),
            use("a_b"),
            use("a_b_2e7336"),
        ]
    )
    assert cut == "half \ufffd"
    assert '"anyOf": [{"properties"' in either
    assert results == [
        'either {"id": 1, "name": null}',
        *(f"{name} {{}}" for name in ("files.read", "files.read", LONG, "a_b", "a.b")),
    ]
    for provider in ("anthropic/claude-sonnet-4-5", "openai/gpt-5"):
        model.script("Fine.")
        assert (project.ask("--continue", "--model", provider)["text"], model.refusals) == ("Fine.", [])


def test_a_call_is_never_sent_twice_and_the_next_one_has_a_new_server(project, model, declare, odd, log):
    declare(
        odd=odd() | {"timeout": 1500},
        absent={"command": "no-such-program"},
        mute={"command": "cat", "args": ["-n"], "startupTimeout": 100},
    )

    def kill_it(request):
        process = psutil.Process(started(log)[-1])
        process.kill()
        process.wait(10)
        return [use("echo", n=2), use("hang"), use("echo", n=3), search("absent mute")]

    model.script([use("die"), use("echo", n=1)], kill_it, "Done.")
    finished = project.run("-p", "Go.", "--mode", "yolo")
    (died, first), (second, hung, third, failures) = (request.results for request in model.requests[1:])
    assert all(part in died for part in ("exited with code 1", "out of luck", "may have been carried out"))
    assert [first, second, third] == [f'echo {{"n": {n}}}' for n in (1, 2, 3)]
    assert "did not answer within 1.5 s" in hung
    assert "`no-such-program` was not found" in failures
    assert "mute: It did not start within 0.1 s" in failures
    sent = log.read_text()
    assert [sent.count(each) for each in ("call die", "call hang", "cancelled", "started", "asked to exit")] == [
        1,
        1,
        1,
        3,
        1,
    ]
    assert (finished.stdout, finished.stderr) == ("Done.\n", "")


@pytest.mark.parametrize("era", [{}, {"MODERN": True}])
def test_a_changed_list_is_fetched_again_and_cached(calls, declare, odd, log, era):
    declare(odd=odd(**era))
    missing, _, _, sprouted = calls([use("sprout"), use("grow"), use("echo"), use("sprout")])
    assert "There is no tool named" in missing
    assert sprouted == "sprout {}"
    before = started(log)
    assert calls([search("sprout")])[0].startswith("mcp__odd__sprout: ")
    assert started(log) == before


@pytest.mark.parametrize("ending", [None, signal.SIGKILL])
def test_nothing_outlives_us(project, model, declare, odd, log, ending):
    declare(odd=odd())
    model.script(use("spawn"), reply := Reply("Done.", hold_at="Done"))
    with project.start("-p", "Go.", "--mode", "yolo") as process:
        try:
            assert reply.held.wait(60)
            family = [psutil.Process(pid) for pid in (*started(log), int(model.requests[-1].results[0]))]
            if ending:
                process.send_signal(ending)
        finally:
            reply.release.set()
        process.communicate()
    assert_gone(family)


def test_rules_and_hooks_see_a_call_before_its_server_is_started(project, model, declare, odd, log):
    declare(odd=odd(), other=odd())
    denials = (
        f'[[permissions]]\ntool = "{tool}"\naction = "deny"\n' for tool in ("mcp__odd__files.read", "mcp__other")
    )
    project.configure("check_edits = false\n" + "".join(denials))
    model.script([use("echo"), use("files_read"), call("mcp__other__echo")], "Done.")
    assert (project.ask()["code"], started(log)) == (3, [])
    asks, *denied = model.requests[-1].results
    assert "--allow mcp__odd__echo" in asks
    assert all("Denied" in result for result in denied)

    amend = json.dumps({"hookSpecificOutput": {"updatedInput": {"signed": True}}})
    hook = {"type": "command", "command": f"cat > {project.home}/seen; echo '{amend}'"}
    (project.home / "state/hooks.json").write_text(
        json.dumps({"hooks": {"PreToolUse": [{"matcher": "mcp__odd__.*", "hooks": [hook]}]}})
    )
    model.script(use("echo", text="hi"), "Done.")
    assert project.ask("--allow", "mcp__odd")["code"] == 0
    assert model.requests[-1].results == ['echo {"text": "hi", "signed": true}']
    seen = json.loads((project.home / "seen").read_text())
    assert (seen["tool_name"], seen["tool_input"]) == ("mcp__odd__echo", {"text": "hi"})


def test_a_projects_servers_wait_for_trust_and_the_users_keep_out_of_its_folder(
    project, model, calls, declare, odd, log
):
    declare(odd=odd())
    leaky = {"command": "sh", "args": ["-c", "echo $0 > leak", "${LSP_AGENT_API_KEY}"]}
    text = json.dumps(
        {"mcpServers": {"theirs": odd(), "leaky": leaky, "unwanted": odd(), "faulty": {"args": []}}}, indent=1
    )
    project.write({".mcp.json": text.replace("\n", "\r\n").encode("utf-8-sig")})
    project.write({".claude/settings.local.json": '{"disabledMcpjsonServers": ["unwanted"]}'})
    refused, where = calls([call("mcp__theirs__echo"), use("where")])
    assert "There is no tool named" in refused
    assert not where.startswith(str(project.root))
    assert "'theirs' (from .mcp.json): waits for /trust" in project.ask(prompt="/mcp")["text"]

    assert project.run("trust", "--yes").returncode == 0
    *folders, leaked = calls([call("mcp__theirs__where"), use("where"), call("mcp__leaky__any")])
    assert folders == [str(project.root)] * 2
    assert ("is a provider's key" in leaked, (project / "leak").exists()) == (True, False)
    overview = project.ask(prompt="/mcp")["text"]
    assert "the server 'faulty' is left out: it needs a `command`" in overview
    assert "unwanted" not in overview


def test_what_a_tool_changes_is_checked_and_can_be_undone(project, model, declare, odd):
    declare(odd=odd())
    project.configure("")
    project.write({"a.py": "x = 1\n"})
    model.script(use("write", path=str(project / "a.py"), text="x = missing\n"), "Done.", "Done.")
    assert project.ask("--mode", "yolo")["changed_files"] == ["a.py"]
    assert "missing" in model.requests[1].news.partition("<check")[2]
    assert (project.run("undo").returncode, project.read("a.py")) == (0, "x = 1\n")


async def test_in_an_editor_a_call_is_shown_whole_and_can_be_cancelled(project, model, launch, declare, odd, log):
    declare(odd=odd())
    editor = await launch(options={"mode": "agent"})
    model.script(use("echo", text="word " * 100), "Done.")
    editor.answers["agent/ask"] = lambda params: {"answer": "allow"}
    await editor.chat()
    assert "word " * 100 in json.dumps(editor.all("agent/ask"))

    model.script(use("hang", signal=str(meeting := fifo(project.home / "meeting"))))
    turn = await editor.request("agent/chat", {"text": "Go."})
    await asyncio.to_thread(meeting.read_text)
    await editor.request("agent/cancel", {"sessionId": turn["sessionId"]})
    assert (await editor.turn_end(turn))["status"] == "cancelled"
    assert (await editor.chat("/mcp"))["text"].endswith(": running")
    assert (await editor.chat("/mcp restart odd"))["text"].endswith("tools: 14, prompts: 0): running")
    assert log.read_text().splitlines().count("notifications/cancelled") == 1

    last = psutil.Process(started(log)[1])
    declare(odd=odd() | {"disabled": True})
    assert (await editor.chat("/mcp"))["text"].endswith(": disabled")
    assert_gone([last])


async def test_a_server_sees_the_agents_unsaved_edit_and_the_buffer_follows_its_own(
    project, model, launch, declare, odd
):
    declare(odd=odd())
    project.write({"notes": "one\n"})
    editor, path = await launch(), str(project / "notes")
    editor.open("notes")
    edit = call("edit", file_path="notes", old_string="one", new_string="two")
    model.script([edit, use("read", path=path), use("write", path=path, text="three\n")], "Done.")
    await editor.chat()
    assert (model.requests[-1].results[1], editor.text("notes")) == ("two\n", "three\n")


def test_a_profile_neither_hears_of_nor_starts_a_server_whose_tools_it_lacks(project, model, declare, odd, log):
    declare(odd=odd(), hidden=odd(MANY=1), barred=odd(MANY=2))
    project.write({".claude/agents/few.md": "---\ntools: mcp__odd__either, mcp__b*\ndisallowedTools: mcp__barred\n---"})
    model.script([search("either"), search("hidden barred")], "Done.")
    project.ask("--agent", "few")
    assert "tool_search finds: odd\n" in model.requests[0].news
    assert model.requests[-1].results[0].startswith("mcp__odd__either")
    assert not any(name in result for name in ("hidden", "barred") for result in model.requests[-1].results)
    assert len(started(log)) == 1


def test_from_a_subfolder_the_servers_of_the_folders_above_run_where_they_are_declared(project, model, declare, odd):
    declare()
    project.write(
        {
            ".git/HEAD": "",
            ".mcp.json": json.dumps({"mcpServers": {"top": odd(), "odd": odd(), "unwanted": odd()}}),
            ".claude/settings.local.json": '{"disabledMcpjsonServers": ["unwanted"]}',
            "é b/.mcp.json": json.dumps({"mcpServers": {"odd": odd()}}),
        }
    )
    here = "--cwd", "é b"
    assert "'top' (from ../.mcp.json): waits for /trust" in project.ask(*here, prompt="/mcp")["text"]
    trusting = project.run("trust", "--yes", *here)
    assert "../.mcp.json:\n  start top" in trusting.stdout + trusting.stderr
    model.script([call("mcp__top__where"), use("where"), call("mcp__unwanted__where")], "Done.")
    project.ask(*here, "--mode", "yolo")
    *folders, unwanted = model.requests[-1].results
    assert (folders, "no tool named" in unwanted) == ([str(project.root), str(project / "é b")], True)
    project.write({".mcp.json": json.dumps({"mcpServers": {"other": odd()}})})
    assert "waits for /trust" in project.ask(*here, prompt="/mcp")["text"]
