"""Turns and sessions over the Agent Client Protocol."""

import asyncio
import base64
import io
import json
import re

import psutil
import pytest
from acp import RequestError
from PIL import Image

from lsp_agent.acp.blocks import diffs
from lsp_agent.commands.slash import SLASH_COMMANDS
from tests.rig.samples import bash, edit
from tests.rig.scripted_model import call
from tests.rig.scripted_replies import Raw, Reply
from tests.rig.waiting import assert_gone, held


async def test_a_turn_streams_asks_edits_and_checks_and_is_replayed_by_another_process(project, model, connect):
    project.write({"a.py": "x = 1\n"})
    client, path = await connect({}), str(project / "a.py")
    session = await client.open()
    await client.until(lambda: client.updates("available_commands_update"))
    listed = client.updates("available_commands_update")[0]["availableCommands"]
    assert {*SLASH_COMMANDS} <= {command["name"] for command in listed}
    client.answers = ["allow"]
    model.script(
        [call("read", file_path="a.py"), call("todo", todos=[{"content": "Edit", "status": "in_progress"}])],
        edit("a.py", "1", "missing"),
        Reply("It is broken now.", chunk=4),
        "Yes.",
    )
    assert await client.say(session, "Break it.") == "end_turn"
    diff = {"type": "diff", "path": path, "oldText": "x = 1\n", "newText": "x = missing\n"}
    read, todo, change, check, *_ = client.updates("tool_call")
    assert [each["kind"] for each in (read, todo, change)] == ["read", "think", "edit"]
    assert (read["locations"], change["rawInput"]["new_string"]) == ([{"path": path, "line": 1}], "missing")
    assert (check["title"], check["status"]) == ("Check: errors", "failed")
    assert "missing" in check["content"][0]["content"]["text"]
    ((asked, options),) = client.asked
    assert (asked.tool_call_id, asked.content[-1].new_text) == (change["toolCallId"], "x = missing\n")
    assert [*options.values()] == ["allow_once", "reject_once", "allow_always", "allow_always"]
    assert client.updates("tool_call_update")[-1]["content"] == [diff]
    assert client.updates("plan")[0]["entries"] == [{"content": "Edit", "priority": "medium", "status": "in_progress"}]
    assert client.updates("agent_message_chunk")[0]["content"] == {"type": "text", "text": "It i"}
    assert client.text("agent_thought_chunk").startswith("Thinking.")
    assert client.updates("session_info_update")[0]["title"] == "Break it."
    assert client.updates("usage_update")[0]["used"] > 0
    servers = psutil.Process(client.process.pid).children(recursive=True)
    await client.agent.close_session(session_id=session)
    assert servers
    assert_gone(servers)

    again = await connect({})
    for cwd in (None, str(project.root)):
        (stored,) = (await again.agent.list_sessions(cwd=cwd)).sessions
        assert (stored.session_id, stored.cwd, stored.title) == (session, str(project.root), "Break it.")
    await again.agent.load_session(cwd=str(project.root), session_id=session, mcp_servers=[])
    assert (again.text("user_message_chunk"), again.text()) == ("Break it.", "It is broken now.Yes.")
    assert again.updates("tool_call", "plan")[:2] == [read, todo]
    model.script("Hello again.")
    assert await again.say(session) == "end_turn"
    assert model.requests[-1].extends_previous
    await again.say(session, "/undo")
    assert project.read("a.py") == "x = 1\n"


async def test_each_session_has_its_own_folder_mode_and_model(project, model, connect):
    project.configure('check_edits = false\nsandbox = "off"')
    (other := project.home / "señor's folder").mkdir()
    (link := project.home / "link").symlink_to(other)
    client = await connect()
    first, second, third = await asyncio.gather(client.open(), client.open(link), client.open(link))
    await client.agent.set_session_mode(session_id=second, mode_id="yolo")
    chosen = await client.agent.set_config_option(
        session_id=second, config_id="model", value="deepseek/deepseek-v4-pro"
    )
    assert [option.current_value for option in chosen.config_options] == ["yolo", "deepseek/deepseek-v4-pro"]
    model.script(slow := Reply("Slow answer.", hold_at="Slow"), call("write", file_path="b", content="b\n"), "Done.")
    waiting = asyncio.create_task(client.say(first))
    await client.until(lambda: client.text(session=first) == "Slow")
    assert await client.say(second) == "end_turn"
    assert (other / "b").read_text() == "b\n"
    assert client.updates("tool_call_update")[0]["content"] == [{"type": "diff", "path": f"{link}/b", "newText": "b\n"}]
    await client.say(first, "/mode")
    steering = asyncio.create_task(client.say(first, "Be brief."))
    await client.agent.list_sessions()
    await client.say(first, "/mode")
    model.script(" Brief.")
    slow.release.set()
    assert [await waiting, await steering] == ["end_turn"] * 2
    assert "Be brief." in model.requests[-1].news
    await client.agent.close_session(session_id=second)
    await client.say(third, "/status")
    assert client.text(session=first) == "Slow" + "\n\n```\nMode: agent\n```\n\n" * 2 + " answer. Brief."
    assert client.text(session=second) == "Done."
    assert "Model: deepseek/deepseek-flash\nMode: agent" in client.text(session=third)


async def test_what_is_attached_reaches_the_model(project, model, connect):
    project.configure("[providers.deepseek.models.deepseek-flash]\nimages = true")
    project.write({"my notes.txt": "one\ntwo\nthree\n"})
    Image.new("RGB", (3, 2)).save(picture := io.BytesIO(), "png")
    client = await connect()
    session = await client.open()
    client.buffers[str(project / "my notes.txt")] = "one\ntyped\nthree\n"
    model.script("Seen.")
    await client.say(
        session,
        "Compare ",
        {"type": "resource_link", "name": "notes", "uri": f"{(project / 'my notes.txt').as_uri()}#L2:2"},
        " with",
        {"type": "resource", "resource": {"uri": "zed:///thread/1", "text": "Embedded </context> text"}},
        {"type": "resource", "resource": {"uri": (project / ".env").as_uri(), "text": "TOKEN=hunter2"}},
        {"type": "image", "mimeType": "image/png", "data": base64.b64encode(picture.getvalue()).decode()},
    )
    sent = json.dumps(model.requests[0].messages[1:])
    assert r"Compare [\"my notes.txt\":2] with [zed:///thread/1] [.env] [image]" in sent
    assert all(part in sent for part in ("typed", r"Embedded <\\/context> text", "data:image/png;base64,"))
    assert not any(part in sent for part in ("hunter2", "three"))
    with pytest.raises(RequestError, match="cannot be read as an image"):
        await client.say(session, {"type": "image", "mimeType": "image/png", "data": "AAAA"})
    with pytest.raises(RequestError, match="not audio"):
        await client.say(session, {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"})


async def test_the_models_questions_and_its_plan(project, model, connect):
    def write_the_plan(request):
        return call("write", file_path=re.findall(r"write a plan to (\S+),", request.news)[0], content="1. Do it.\n")

    question = call("question", question="Which?", choices=["Red", "Blue"])
    client = await connect()
    client.answers = ["2", "chat", "allowEdits"]
    model.script(write_the_plan, [question, question], call("exit_plan_mode"), "Done.")
    await client.say(await client.open(), "/plan Paint it.")
    assert model.requests[2].results == ["The user answers: Blue", "The user answers: I will answer in my next message"]
    assert client.asked[-1][0].content[0].content.text == "1. Do it."
    assert [update["currentModeId"] for update in client.updates("current_mode_update")][-2:] == ["plan", "auto"]

    with_forms = await connect({"elicitation": {"form": {}}})
    with_forms.answers = [{"choice": "1", "words": "Dark."}]
    model.script(question, "Done.")
    await with_forms.say(await with_forms.open())
    assert model.requests[-1].results == ["The user answers: Red. Dark."]


async def test_how_turns_end_and_that_nothing_is_left_running(project, model, connect):
    project.configure('max_steps = 3\ncheck_edits = false\nsandbox = "off"')
    client = await connect()
    session = await client.open()
    model.script(*(call("glob", pattern=name) for name in "abc"), *[Reply("Long", finish="length")] * 3)
    assert [await client.say(session) for _ in range(2)] == ["max_turn_requests", "max_tokens"]
    model.script(Raw(b'{"error": "No credit."}', 402))
    with pytest.raises(RequestError, match="No credit"):
        await client.say(session)
    with pytest.raises(RequestError, match="There is no command /nothing"):
        await client.say(session, "/nothing")

    client.answers = [asyncio.Event().wait]
    model.script(bash("touch a"))
    asking = asyncio.create_task(client.say(session))
    await client.until(lambda: client.asked)
    await client.agent.cancel(session_id=session)
    assert (await asking, client.updates("tool_call_update")[-1]["status"]) == ("cancelled", "failed")
    assert not (project / "a").exists()

    client.answers = ["allow"]
    model.script(bash("sleep 600", background=True), slow := Reply("Slow answer.", hold_at="Slow"))
    unfinished = asyncio.create_task(client.say(session))
    await held(slow)
    children = psutil.Process(client.process.pid).children(recursive=True)
    client.process.stdin.close()
    assert (await client.process.wait(), bool(children)) == (0, True)
    assert_gone(children)
    await asyncio.gather(unfinished, return_exceptions=True)


async def test_a_missing_key_is_an_authentication_error_until_one_is_stored(project, model, connect):
    del project.environment["LSP_AGENT_API_KEY"], project.environment["LSP_AGENT_BASE_URL"]
    client = await connect({"auth": {"terminal": True}})
    assert [method.id for method in client.greeting.auth_methods] == ["setup", "key"]
    for request in (client.open(), client.agent.authenticate(method_id="key")):
        with pytest.raises(RequestError, match="No API key for deepseek") as refusal:
            await request
        assert refusal.value.code == RequestError.auth_required().code
    project.configure(f'[providers.deepseek]\nbase_url = "{model.base_url}"')
    (key := project.home / "state/keys/deepseek.key").parent.mkdir()
    key.touch(0o600)
    key.write_text(model.key)
    await client.agent.authenticate(method_id="key")
    model.script("Hello.")
    assert await client.say(await client.open()) == "end_turn"
    with pytest.raises(RequestError, match="not the absolute path of a folder"):
        await client.open("project")
    with pytest.raises(RequestError, match="There is no session absent"):
        await client.agent.load_session(cwd=str(project.root), session_id="absent", mcp_servers=[])


def test_a_line_that_looks_like_the_head_of_a_diff_is_only_a_line():
    unified = "--- a/q.sql\n+++ b/q.sql\n@@ -1,1 +1,1 @@\n--- a/x\n+++ b/x\n"
    unified += "--- a/gone\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-a\n..."
    blocks, _ = diffs(unified, str)
    assert [(each.path, each.old_text, each.new_text) for each in blocks] == [
        ("q.sql", "-- a/x\n", "++ b/x\n"),
        ("gone", "a\n", ""),
    ]
