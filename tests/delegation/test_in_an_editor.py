"""Profiles and sub-agents, as an editor meets them."""

import asyncio

import pytest

from tests.rig.casts import Cast
from tests.rig.scripted_model import Reply, call


async def test_a_sub_agent_asks_in_its_parents_name_and_is_cancelled_with_it(project, model, launch):
    project.write({"a.txt": "one\n"})
    editor = await launch(options={"mode": "agent", "subagents": True})
    editor.answers["agent/ask"] = lambda params: {"answer": "allow"}
    editor.open("a.txt")
    held, edit = Reply("Half way.", hold_at="Half"), call("edit", file_path="a.txt", old_string="one", new_string="two")
    Cast(model, {"Go.": [call("task", prompt="Edit.")], "Edit.": [edit, held]})
    turn = await editor.request("agent/chat", {"text": "Go."})
    assert await asyncio.to_thread(held.held.wait, 30)
    await editor.request("agent/cancel", {"sessionId": turn["sessionId"]})
    ended = await editor.turn_end(turn)

    (question,) = editor.all("agent/ask")
    assert (question["sessionId"], question["turnId"]) == (turn["sessionId"], turn["turnId"])
    assert question["callId"] in {event["callId"] for event in editor.events("toolStarted")}
    assert len(editor.events("toolStarted")) == len(editor.events("toolEnded")) == 3
    assert (ended["status"], ended["changedFiles"], editor.text("a.txt")) == ("cancelled", ["a.txt"], "two\n")
    await editor.request("agent/undo", {"sessionId": turn["sessionId"]})
    assert editor.text("a.txt") == "one\n"


async def test_switching_profiles_switches_the_mode_and_back(launch):
    editor = await launch(options={"mode": "yolo"})
    await editor.chat("/mode auto")
    for name, mode in (("plan", "plan"), ("explore", "plan"), ("build", "auto")):
        assert (await editor.chat(f"/agents {name}"))["text"].endswith(f"in {mode} mode")
    assert "There is no profile 'nobody'" in (await editor.chat("/agents nobody"))["error"]


async def test_the_user_is_heard_while_the_parent_waits(model, launch):
    editor = await launch(options={"mode": "yolo", "subagents": True})
    slow, idle = Reply("Slow report.", hold_at="Slow"), Reply("Waiting on.", hold_at="Waiting")

    def answer(request):
        slow.release.set()
        return "Heard again."

    cast = Cast(model, {"Go.": [call("task", prompt="Dig."), idle, answer, "Done."], "Dig.": [slow]})
    turn = await editor.request("agent/chat", {"text": "Go."})
    assert await asyncio.to_thread(slow.held.wait, 30)
    await editor.request("agent/chat", {"text": "First word.", "sessionId": turn["sessionId"]})
    assert await asyncio.to_thread(idle.held.wait, 10)
    idle.release.set()
    await editor.until("agent/event", lambda event: (event["type"], event.get("step")) == ("responded", 2))
    await editor.request("agent/chat", {"text": "Second word.", "sessionId": turn["sessionId"]})
    assert (await editor.turn_end(turn))["text"] == "Done."
    _, first, second, last = (request.news for request in cast.requests["Go."])
    assert "Task 1 is still running" in first
    assert ["First word." in first, "Second word." in second, "Slow report." in last] == [True] * 3


async def test_the_parent_hears_how_the_user_corrected_a_sub_agent(model, launch):
    editor = await launch(options={"mode": "agent", "subagents": True})
    editor.answers["agent/ask"] = lambda params: {"answer": "reject", "feedback": "Never touch a.txt."}
    write = call("write", file_path="a.txt", content="")
    cast = Cast(model, {"Go.": [call("task", prompt="Write."), "Done."], "Write.": [write, "I failed."]})
    await editor.chat("Go.")
    assert "Never touch a.txt." in cast.requests["Go."][-1].results[0]


async def test_a_profile_that_trust_brings_holds_for_the_turn_that_asked(project, model, launch):
    project.write({".lsp-agent/config.toml": 'agent = "reader"\nsubagents = true\nprofiles.reader.tools = ["task"]'})
    editor = await launch(options={"mode": "yolo"})
    editor.answers["agent/ask"] = lambda params: {"answer": "allow"}
    model.script([call("write", file_path="a.txt", content=""), call("task", action="result")], "Done.")
    await editor.chat()
    writing, delegating = model.requests[1].results
    assert ("no tool named 'write'" in writing, "No task owes a report" in delegating) == (True, True)


@pytest.mark.parametrize("cancel", [False, True])
async def test_a_message_during_a_batch_waits_and_is_never_lost(project, model, launch, cancel):
    project.write({"rows.csv": "name\none\n"})
    editor = await launch(options={"mode": "yolo"})
    model.script(held := Reply("A result.", hold_at="A"), "Heard.")
    turn = await editor.request("agent/chat", {"text": "/batch rows.csv Greet {name}"})
    session = {"sessionId": turn["sessionId"]}
    assert await asyncio.to_thread(held.held.wait, 30)
    await editor.request("agent/chat", {"text": "Then sum it up.", **session})
    assert "once /batch has finished" in editor.events("notice")[-1]["text"]
    if cancel:
        await editor.request("agent/cancel", session)
        assert editor.events("notice")[-1]["text"] == "Not answered, and kept for the next turn: Then sum it up."
        turn = await editor.request("agent/chat", {"text": "Go on.", **session})
    held.release.set()
    assert (await editor.turn_end(turn))["text"] == "Heard."
    assert "Then sum it up." in model.requests[-1].news
