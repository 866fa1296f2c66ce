"""A terminal attached to the server of an editor."""

import asyncio
import contextlib
import json
import socket
import stat
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from lsp_agent.lsp.listening import Listener
from tests.rig.fake_editor import FakeEditor
from tests.rig.project import real_program
from tests.rig.samples import bash
from tests.rig.scripted_model import Reply
from tests.rig.waiting import held

pytestmark = pytest.mark.usefixtures("unchecked")


@pytest.fixture
def tmp_path(tmp_path_factory):
    """The path of a socket has to be short."""
    return tmp_path_factory.mktemp("a")


@pytest.fixture
async def listening(project):
    editors = []

    async def start(*port, mode="yolo", **traits):
        editors.append(FakeEditor(project, **traits))
        return await editors[-1].launch({"mode": mode}, (project.program, "serve", "--listen", *port))

    yield start
    for editor in editors:
        await editor.quit()


async def attach(project, *arguments, stdin=""):
    return await asyncio.to_thread(project.run, "attach", *arguments, stdin=stdin)


async def door(project):
    return [(await attach(project, "--print", what)).stdout.strip() for what in ("address", "token")]


async def sees(terminal, *texts):
    return await asyncio.to_thread(terminal.wait_for, *texts)


def framed(method, params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def greeting(token):
    return framed("initialize", {"initializationOptions": {"token": token}})


async def test_a_terminal_follows_steers_answers_and_cancels(project, model, listening, chat):
    halfway = Reply("First half, second half.", calls=[bash("touch one")], hold_at="First half")
    model.script("An earlier answer.", halfway, bash("touch two"), Reply("Never ending", hold_at="Never"), "Afresh.")
    editor = await listening(mode="agent")
    asked = []
    editor.answers["agent/ask"] = lambda _: asked.append(asyncio.get_running_loop().create_future()) or asked[-1]
    session = (await editor.chat("Earlier"))["sessionId"]
    turn = await editor.request("agent/chat", {"text": "Now", "sessionId": session})
    await held(halfway)

    terminal = await asyncio.to_thread(chat, "attach", rows=50)
    await sees(terminal, "▌ Earlier", "An earlier answer.", "▌ Now", "First half", "Ctrl-C cancels")
    terminal.type("And more\n/sta")
    await sees(terminal, "/status")
    terminal.type("tus\n")
    await editor.until("agent/event", lambda event: event.get("text") == "From a terminal: /status")
    halfway.release.set()
    await sees(terminal, "│ touch one", "Enter chooses")
    terminal.type("y\n")
    await editor.until("agent/event", lambda event: (event["type"], event.get("text")) == ("steered", "And more"))
    await editor.until("agent/ask", after=1)
    await sees(terminal, "│ touch two", "Enter chooses")
    assert asked[0].cancelled()
    asked[1].set_result({"answer": "reject"})
    await sees(terminal, "Settled elsewhere", "Never")
    assert ((project / "one").exists(), (project / "two").exists()) == (True, False)
    terminal.press("C-c")
    assert (await editor.turn_end(turn))["status"] == "cancelled"

    await editor.request("agent/chat", {"text": "/mode", "sessionId": session})
    await sees(terminal, "From the editor: /mode", "Mode: agent")
    assert "From a terminal" not in terminal.scrollback()
    await editor.chat("In a new session")
    await sees(terminal, "▌ In a new session", "Afresh.")
    assert terminal.scrollback().count("First half") == terminal.scrollback().count("second half") == 1
    editor.process.kill()
    await sees(terminal, "is lost.")
    await editor.process.wait()
    assert "No editor is listening" in (await attach(project)).stderr
    assert not list((project.home / "state" / "attach").iterdir())


@pytest.mark.parametrize(("port", "kind"), [(["0"], "TCP:127.0.0.1"), ([], "UNIX-CONNECT")])
async def test_through_a_forwarder_with_only_the_token(project, model, listening, tmp_path, port, kind):
    editor = await listening(*port)
    address, token = await door(project)
    with socket.create_server(("127.0.0.1", 0)) as free:
        near = free.getsockname()[1]
    ends = f"TCP-LISTEN:{near},bind=127.0.0.1,fork,reuseaddr", f"{kind}:{address}"
    forwarder = await asyncio.create_subprocess_exec(
        real_program("socat"), "-dd", *ends, stderr=asyncio.subprocess.PIPE
    )
    try:
        await forwarder.stderr.readuntil(b"listening on")
        project.environment["LSP_AGENT_HOME"] = str(tmp_path / "another machine")
        assert "LSP_AGENT_ATTACH_TOKEN" in (await attach(project, near)).stderr
        assert "ssh -L" in (await attach(project, f"example.com:{near}")).stderr
        project.environment["LSP_AGENT_ATTACH_TOKEN"] = token[::-1]
        refused = await attach(project, near, stdin="Hello\n")
        assert (refused.returncode, "The token is wrong" in refused.stderr, model.requests) == (2, True, [])
        project.environment["LSP_AGENT_ATTACH_TOKEN"] = token
        model.script("From afar.")
        done = await attach(project, f"localhost:{near}", stdin="Hello\n/exit\n")
        assert (done.returncode, done.stdout) == (0, "From afar.\n")
    finally:
        forwarder.kill()
        await forwarder.wait()
    assert (await editor.until("agent/event"))["text"] == "Hello"


async def test_strangers_get_nothing_and_no_client_holds_up_the_editor(project, model, listening):
    editor = await listening()
    path, token = await door(project)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (Path(path).parent, Path(path))] == [0o700, 0o600]
    message = framed("agent/chat", {"text": "Hello"})
    for sent in (
        message,
        greeting("wrong") + greeting(token) + message,
        greeting(None),
        greeting("\ud800é"),
        b"Content-Length: 1\r\n\r\n{" + message,
        b"GET / HTTP/1.1\r\n\r\n",
        b"Content-Length: 99999\r\n\r\n" + b" " * 5000,
    ):
        reader, writer = await asyncio.open_unix_connection(path)
        with contextlib.closing(writer), contextlib.suppress(ConnectionResetError):
            writer.write(sent)
            assert await asyncio.wait_for(reader.read(), 5) == b""

    with socket.socket(socket.AF_UNIX) as deaf, socket.socket(socket.AF_UNIX) as dead:
        for client in (deaf, dead):
            client.connect(path)
            client.sendall(greeting(token))
            assert await asyncio.to_thread(client.recv, 1)
        model.script(long := Reply("word " * 100_000 + "end", chunk=20_000, hold_at="word"))
        turn = await editor.request("agent/chat", {"text": "Go."})
        await held(long)
        dead.close()
        long.release.set()
        assert (await editor.turn_end(turn))["text"].endswith("end")
        await editor.quit()
    assert (len(model.requests), list(Path(path).parent.iterdir())) == (1, [])


async def test_the_model_can_neither_read_the_token_nor_reach_the_socket(project, model, launch):
    real_program("bwrap")
    editor = await launch(options={"mode": "yolo", "listen": True})
    path, token = await door(project)
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect({path!r}); print('connected')"
    key = Path(path).with_suffix(".key")
    project.write({"try.sh": f'cat {key}\n{Path(sys.executable).resolve()} -c "{connect}"'})
    assert token in key.read_text()
    model.script(bash(f"bash try.sh {key.parent}"), bash(f"cat {key}"), "Done.")
    editor.answers["agent/ask"] = lambda _: {"answer": "reject"}
    await editor.chat()
    tried, read = (request.results[0] for request in model.requests[1:])
    assert ("FileNotFoundError" in tried or "PermissionError" in tried, "connected\n" in tried) == (True, False)
    assert "rejected" in read
    assert token not in tried


async def test_an_editor_without_a_plugin_shows_what_the_terminal_sent(project, model, listening):
    editor = await listening(extended=False)
    await editor.command("open")
    model.script(Reply("One.", reasoning="Unseen."), Reply("Two.", reasoning="Seen."))
    assert (await attach(project, stdin="First\n/thinking show\nSecond\n")).returncode == 0
    page = await editor.shows("chat", "Two.")
    assert [text in page for text in ("First", "/thinking show", "> Seen.", "Unseen.")] == [True, True, True, False]


async def test_a_terminal_that_stops_reading_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setenv("LSP_AGENT_HOME", str(tmp_path))
    monkeypatch.setattr("lsp_agent.lsp.listening._UNREAD_BYTES", 1 << 20)
    left = asyncio.Event()

    async def admit(connection):
        for _ in range(40):
            connection.notify("agent/event", {"text": "x" * 100_000})
        return SimpleNamespace(leave=left.set)

    with contextlib.closing(Listener(tmp_path, admit)) as listener, socket.socket(socket.AF_UNIX) as deaf:
        await listener.open(None)
        deaf.connect(listener.plate.socket)
        deaf.sendall(greeting(listener.plate.token))
        await asyncio.wait_for(left.wait(), 30)


async def test_a_port_in_use_leaves_the_editor_served(model, listening):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        editor = await listening(str(taken.getsockname()[1]))
    assert "no terminal can attach" in (await editor.until("window/showMessage"))["message"]
    model.script("Hello.")
    assert (await editor.chat())["text"] == "Hello."
