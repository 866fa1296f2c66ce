"""The MCP servers that a client passes."""

import sys

import psutil
from acp import schema

from tests.rig.loopback_http import LoopbackServer
from tests.rig.project import REPOSITORY
from tests.rig.scripted_model import call
from tests.rig.waiting import assert_gone


async def test_they_serve_their_own_session_and_one_from_the_project_waits_for_trust(project, model, connect):
    def local(name):
        log = schema.EnvVariable(name="LOG", value=str(project.home / f"{name}.log"))
        script = str(REPOSITORY / "tests/rig/mcp_server.py")
        return schema.McpServerStdio(name=name, command=sys.executable, args=["-SI", script], env=[log])

    def refuse(exchange):
        heard.append(exchange.headers.get("x-team"))
        exchange.begin(500, {})
        exchange.end(b"")

    project.configure('mode = "yolo"\ncheck_edits = false')
    project.write({".zed/settings.json": '{"context_servers": {"theirs": {"command": "./run"}}}'})
    client, heard = await connect(), []
    with LoopbackServer(refuse) as server:
        team = schema.HttpHeader(name="X-Team", value="blue")
        remote = schema.HttpMcpServer(type="http", name="remote", url=server.origin, headers=[team])
        session = await client.open(mcp_servers=[local("mine"), local("theirs"), remote])
        model.script([call("tool_search", query="echo"), call("mcp__mine__echo", word="hi")], "Done.")
        await client.say(session)
    assert model.requests[1].results[1] == 'echo {"word": "hi"}'
    assert {*heard} == {"blue"}
    assert "'theirs' may come from" in client.text()
    assert not (project.home / "theirs.log").exists()

    client.answers = ["allow"]
    await client.say(session, "/trust")
    assert "./run" in client.asked[0][0].content[-1].content.text
    model.script(call("mcp__theirs__echo"), "Done.", call("mcp__mine__echo"), "Done.")
    await client.say(session)
    servers = [child for child in psutil.Process(client.process.pid).children() if "-SI" in child.cmdline()]
    await client.say(await client.open())
    assert model.requests[3].results == ["echo {}"]
    assert model.requests[5].results[0].startswith("Error: There is no tool")
    await client.agent.close_session(session_id=session)
    assert servers
    assert_gone(servers)
