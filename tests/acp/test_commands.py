"""Slash commands that do work of their own, over the Agent Client Protocol."""

from tests.rig.scripted_model import call


async def test_a_batch_asks_about_calls_that_the_client_knows_and_is_a_session_to_load(project, model, connect):
    project.configure("check_edits = false")
    project.write({"rows.csv": "name\nx\n"})
    model.script(call("write", file_path="x.txt", content="x\n"), "Made.")
    client = await connect()
    client.answers = ["allow", "allow"]
    await client.say(session := await client.open(), command := "/batch rows.csv Make {name}")
    assert [asked.title for asked, _ in client.asked] == ["write rows.results.csv", "[1] write x.txt"]
    assert {asked.tool_call_id for asked, _ in client.asked} <= {
        each["toolCallId"] for each in client.updates("tool_call")
    }
    await client.say(session, "/diff")
    assert client.updates("agent_message_chunk")[-1]["content"]["text"].startswith("```diff\n--- ")

    assert [each.title for each in (await client.agent.list_sessions()).sessions] == [command]
    client.wire.clear()
    await client.agent.load_session(cwd=str(project.root), session_id=session, mcp_servers=[])
    assert client.text("user_message_chunk") == command
    assert client.text() == "1 of 1 item done. The results are in rows.results.csv."
