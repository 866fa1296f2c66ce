import asyncio

import psutil
import pytest
from pygls.exceptions import JsonRpcException

from tests.rig.fake_editor import CLIENTS
from tests.rig.samples import SHOP, bash, break_the_caller, edit, patch, repair_the_caller
from tests.rig.scripted_model import Call, Reply, call
from tests.rig.waiting import assert_gone, fifo, held

FIRST_LINE = {"start": {"line": 0, "character": 0}, "end": {"line": 1, "character": 0}}


@pytest.mark.parametrize("client", CLIENTS)
async def test_the_main_job(project, model, launch, client):
    editor = await launch(client, options={"mode": "auto"})
    project.write(SHOP)
    editor.open("prices.py")
    editor.type("prices.py", "sum(items)\n", "sum(items)\n# half typed:\nTAX = nonsen\n", report=False)
    model.script(break_the_caller(), repair_the_caller(), "Both changed.")
    ended = await editor.chat("Add a tax.")
    assert (ended["status"], ended["text"]) == ("completed", "Both changed.")
    assert [check["status"] for check in editor.events("checked")] == ["errors", "clean"]
    assert "1 new error:\ncheckout.py:5" in model.requests[1].news
    assert editor.text("prices.py").startswith("def total(items: list[int], tax: int)")
    assert editor.text("prices.py").endswith("TAX = nonsen\n")
    assert (project.read("prices.py"), "[1, 2], 0" in project.read("checkout.py")) == (SHOP["prices.py"], True)
    assert [event["seq"] for event in editor.all("agent/event")] == list(range(1, ended["seq"] + 1))
    await editor.until(
        "$/progress", {"token": ended["turnId"], "value": {"kind": "end", "message": "completed"}}.__eq__
    )
    assert {"edit prices.py", "check: errors"} < {params["value"].get("message") for params in editor.all("$/progress")}


@pytest.mark.parametrize(
    ("edit_call", "streaming", "final"),
    [
        (call("write", file_path="new", content="1\n2\nHOLD\n4\n"), [("new", 3, 0)], [("new", "applied", 4, 0)]),
        (edit("a", "a\nb", "a\nHOLD\nc"), [("a", 2, 2)], [("a", "applied", 2, 1)]),
        (edit("a", "absent", "HOLD"), [("a", 1, 1)], [("a", "failed", 1, 1)]),
        (
            patch("*** Update File: a", "-a", "+1", "+2", "*** Add File: new", "+1", "+HOLD"),
            [("a", 2, 1), ("new", 1, 0)],
            [("a", "applied", 2, 1), ("new", "applied", 2, 0)],
        ),
    ],
    ids=["write", "edit", "a failed edit", "apply_patch"],
)
async def test_progress_arrives_while_the_arguments_do(project, model, editor, edit_call, streaming, final):
    project.write({"a": "a\nb\n"})
    reply = Reply(calls=[Call(edit_call.name, edit_call.arguments, "call_1")], hold_at="HOLD", chunk=3)
    model.script(reply, "Done.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    for name, added, removed in streaming:
        expected = turn | {
            "callId": "call_1",
            "uri": editor.uri(name),
            "state": "streaming",
            "added": added,
            "removed": removed,
        }
        await editor.until("agent/patchProgress", expected.__eq__)
    assert project.read("a") == "a\nb\n"
    reply.release.set()
    await editor.turn_end(turn)
    settled = [p for p in editor.all("agent/patchProgress") if p["state"] != "streaming"]
    assert [(p["uri"].rpartition("/")[2], p["state"], p["added"], p["removed"]) for p in settled] == final


async def test_a_message_during_a_turn_steers_it_even_at_its_last_step(model, editor):
    reply = Reply("That is all.", hold_at="all")
    model.script(reply, "And that too.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await held(reply)
    assert await editor.request("agent/chat", {"text": "One more thing.", "sessionId": turn["sessionId"]}) == turn
    reply.release.set()
    assert (await editor.turn_end(turn))["text"] == "And that too."
    assert model.requests[1].news == "One more thing."


async def test_the_editor_is_served_while_the_model_stalls_and_can_cancel_it(project, model, editor):
    project.write(SHOP)
    editor.open("checkout.py")
    model.script(Reply(calls=[call("write", file_path="new", content="a\nHOLD\n")], hold_at="HOLD"), "Fine.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await editor.until("agent/patchProgress")
    assert await editor.request("textDocument/hover", editor.at("checkout.py", "total(["))
    await editor.request("agent/chat", {"text": "Too late.", "sessionId": turn["sessionId"]})
    await editor.request("agent/cancel", {"sessionId": turn["sessionId"]})
    assert editor.events("turnEnded")[0]["status"] == "cancelled"
    assert editor.all("agent/patchProgress")[-1]["state"] == "failed"
    assert (await editor.chat("Again.", sessionId=turn["sessionId"]))["status"] == "completed"
    assert "Go.\nToo late.\n<context>The user cancelled that turn.</context>\nAgain." in model.requests[1].news
    assert not (project / "new").exists()


@pytest.mark.parametrize("by", ["request", "command", "progress bar"])
async def test_cancelling_a_command_ends_it_and_answers_every_call(project, model, editor, by):
    gate = fifo(project / "gate")
    model.script([bash("sh -c 'echo > gate; sleep 500' job & wait"), bash("true")], "Fine.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await asyncio.to_thread(gate.read_text)
    # The sandbox numbers its processes anew, so they are found from outside.
    descendants = psutil.Process(editor.process.pid).children(recursive=True)
    jobs = [process for process in descendants if process.cmdline()[-1:] == ["job"]]
    assert jobs
    if by == "progress bar":
        editor.protocol.notify("window/workDoneProgress/cancel", {"token": turn["turnId"]})
    else:
        await (editor.command("cancel") if by == "command" else editor.request("agent/cancel", turn))
    assert (await editor.turn_end(turn))["status"] == "cancelled"
    assert_gone(jobs)
    await editor.chat(sessionId=turn["sessionId"])
    assert [result.split(":")[1] for result in model.requests[1].results] == [" Stopped before it finished", " Not run"]


async def test_a_cancellation_at_any_event_leaves_a_session_that_goes_on(project, model, launch):
    editor = await launch()
    project.write(SHOP)
    editor.open("prices.py")
    session = {"sessionId": (await editor.chat("/mode yolo"))["sessionId"]}

    def respond(request):
        model.script(respond)
        old, new = ("sum", "max") if "sum" in editor.text("prices.py") else ("max", "sum")
        return [call("grep", pattern=f"x{len(model.requests)}"), edit("prices.py", old, new), bash("true")]

    model.script(respond)
    for events in range(14):
        seen = len(editor.all("agent/event"))
        turn = await editor.request("agent/chat", {"text": f"Turn {events}.", **session})
        if events:
            await editor.until("agent/event", after=seen + events - 1)
        await editor.request("agent/cancel", session)
        assert (await editor.turn_end(turn))["status"] == "cancelled"
    assert model.refusals == []
    assert all(request.extends_previous for request in model.requests)
    assert all(f"Turn {n}.".encode() in model.requests[-1].raw for n in range(14))
    assert editor.text("prices.py") in (SHOP["prices.py"], SHOP["prices.py"].replace("sum", "max"))


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize("means", ["agent/ask", "window/showMessageRequest", "command"])
async def test_a_question_reaches_the_user_by_the_best_means_there_is(project, model, launch, means, allowed):
    editor = await launch(options={"check_edits": False})
    project.write({"a": "old\n"})
    replies = {
        "agent/ask": {"answer": "allow" if allowed else "reject"},
        "window/showMessageRequest": {"title": "Allow"} if allowed else None,
    }
    if means in replies:
        editor.answers[means] = lambda params: replies[means]
    model.script(edit("a", "old", "new"), "Done.")
    turn = await editor.command("chat", "Go.")
    question = await editor.until(means.replace("command", "window/showMessage"))
    assert "--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-old\n+new" in (question.get("detail") or question["message"])
    if means == "command":
        assert project.read("a") == "old\n"
        await editor.command("approve" if allowed else "reject")
    assert (await editor.turn_end(turn))["denied"] == ([] if allowed else ["edit a"])
    assert project.read("a") == ("new\n" if allowed else "old\n")
    assert allowed or "The user rejected this" in model.requests[1].results[0]


async def test_typing_while_a_question_waits_is_kept(project, model, launch):
    editor = await launch(options={"check_edits": False})
    project.write({"a": "one\n\ntwo\n"})
    editor.open("a")
    editor.answers["agent/ask"] = lambda params: editor.type("a", "two", "typed") or {"answer": "allow"}
    model.script(call("read", file_path="a"), call("write", file_path="a", content="1\n\ntwo\n"), "Done.")
    await editor.chat()
    assert editor.text("a") == "1\n\ntyped\n"


async def test_the_chat_command_keeps_its_session_until_clear(project, model, editor):
    project.write({"a": "first\nsecond\n"})
    model.script("One.", "Two.")
    turns = []
    for arguments in (["Hello."], ["/mode plan"], ["This line?", "a", 2], ["/clear"]):
        turns.append(await editor.command("chat", *arguments))
        await editor.turn_end(turns[-1])
    assert [turn["sessionId"] == turns[0]["sessionId"] for turn in turns] == [True, True, True, False]
    assert model.requests[1].extends_previous
    assert "Mode: plan" in model.requests[1].news
    assert "lines 2-2:\n2\tsecond\n" in model.requests[1].news
    assert (await editor.request("agent/status"))["mode"] == "plan"


async def test_a_code_action_carries_the_selection_and_its_diagnostics(project, model, editor):
    editor.open("a.py", "x: int = 'text'\ny: int = None\n")
    await editor.problems("a.py", lambda found: len(found) == 2)
    model.script("Done.")
    params = {
        "textDocument": {"uri": editor.uri("a.py")},
        "range": FIRST_LINE,
        "action": "fix",
        "instruction": "Be brief.",
    }
    await editor.turn_end(await editor.request("agent/codeAction", params))
    asked = model.requests[0].messages[-1]["content"]
    assert asked.startswith("Fix the problems in this code.\nBe brief.")
    assert "1\tx: int = 'text'\nThe language servers report:\na.py:1:10: error" in asked
    assert "None" not in asked


async def test_a_secret_in_the_context_is_named_but_not_quoted(model, editor):
    editor.open(".env", "TOKEN=hunter2\n")
    model.script("Done.")
    await editor.chat(context=[{"uri": editor.uri(".env")}])
    assert "points at .env" in model.requests[0].news
    assert b"hunter2" not in model.requests[0].raw


@pytest.mark.parametrize(
    ("method", "params", "code", "said"),
    [
        ("agent/chat", {}, -32602, "`text` is required"),
        ("agent/chat", None, -32602, "`text` is required"),
        ("agent/chat", {"text": "x", "sessionId": "nope"}, -32803, "no session nope"),
        ("agent/chat", {"text": "x", "context": [{"uri": "untitled:1"}]}, -32803, "not a file"),
        (
            "agent/codeAction",
            {"textDocument": {"uri": "file:///a"}, "range": FIRST_LINE, "action": "x"},
            -32803,
            "no action",
        ),
        ("workspace/executeCommand", {"command": "lsp-agent.chat"}, -32803, "takes the message"),
        ("workspace/executeCommand", {"command": "lsp-agent.approve"}, -32803, "Nothing is waiting"),
        ("textDocument/hover", {}, -32602, "textDocument"),
        ("agent/unknown", {}, -32601, "agent/unknown"),
    ],
)
async def test_a_bad_request_gets_an_answer_that_names_the_cause(editor, method, params, code, said):
    with pytest.raises(JsonRpcException) as refusal:
        await editor.request(method, params)
    assert (refusal.value.code, said in refusal.value.message) == (code, True)


async def test_a_missing_key_is_explained_in_the_editor(project, launch):
    del project.environment["LSP_AGENT_API_KEY"]
    editor = await launch(extended=False)
    await editor.command("chat", "Go.")
    assert await editor.until("window/showMessage") == {
        "type": 1,
        "message": "No API key for deepseek. Set DEEPSEEK_API_KEY in the environment, or run `lsp-agent setup`.",
    }


async def test_broken_settings_stop_the_chat_until_they_are_mended(project, model, launch):
    project.configure("modle = 1")
    editor = await launch(options={"mode": "yolo", "max_steps": 5}, section={"mode": "plan"})
    with pytest.raises(JsonRpcException, match="`modle` is not known"):
        await editor.chat()
    project.configure("")
    assert (await editor.chat("/mode"))["text"] == "Mode: plan"
    editor.protocol.notify("workspace/didChangeConfiguration", {"settings": {"lsp-agent": {"mode": "auto"}}})
    assert (await editor.chat("/mode"))["text"] == "Mode: auto"


async def test_a_desktop_launch_finds_the_login_shells_path(project, model, launch):
    (project.home / "bin").mkdir()
    (project.home / "bin/my-tool").write_text("#!/bin/sh\necho found")
    (project.home / "bin/my-tool").chmod(0o755)
    (project.home / ".bash_profile").write_text('echo "Welcome!"; PATH=$HOME/bin:$PATH')
    project.environment["SHELL"] = "/bin/bash"
    model.script(bash("my-tool"), "Done.")
    await (await launch()).chat()
    assert model.requests[1].results == ["found"]


async def test_plan_mode_holds_in_a_new_session_and_for_a_question_already_asked(project, model, launch):
    editor = await launch(options={"check_edits": False})
    answer = asyncio.Future()
    editor.answers["agent/ask"] = lambda params: answer
    model.script(bash("touch a"), "Done.", bash("touch b"), "Done.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await editor.until("agent/ask")
    await editor.chat("/mode plan")
    if not answer.done():  # The question is withdrawn, and the answer may cross that.
        answer.set_result({"answer": "allow"})
    await editor.turn_end(turn)
    await editor.chat()
    assert [model.requests[n].results[0][:13] for n in (1, 3)] == ["Error: Denied"] * 2


async def test_a_turn_waits_for_the_editors_settings(model, editor):
    answer = asyncio.Future()
    await editor.chat("/mode")
    editor.answers["workspace/configuration"] = lambda params: answer
    editor.protocol.notify("workspace/didChangeConfiguration", {"settings": None})
    await editor.until("workspace/configuration", after=1)
    model.script("Done.")
    turn = asyncio.create_task(editor.chat())
    await editor.request("agent/session/list")
    answer.set_result([{"model": "compatible/local"}])
    await turn
    assert model.requests[0].body["model"] == "local"


async def test_changes_that_a_cancellation_leaves_unchecked_are_said_to_be(project, model, editor):
    project.write(SHOP)
    gate = fifo(project / "gate")
    model.script([break_the_caller(), bash(f"echo > {gate}; sleep 500")], "Fine.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await asyncio.to_thread(gate.read_text)
    await editor.request("agent/cancel", turn)
    await editor.chat(sessionId=turn["sessionId"])
    assert '<check status="unavailable">\nNot checked: the last changes' in model.requests[1].news


async def test_a_session_goes_on_in_the_editor_after_a_terminal_added_to_it(project, model, editor):
    model.script("One.", "Two.", "Three.")
    session = (await editor.chat())["sessionId"]
    await asyncio.to_thread(project.ask, "--continue")
    assert (await editor.chat(sessionId=session))["text"] == "Three."
    assert model.requests[2].extends_previous
