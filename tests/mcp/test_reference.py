"""Against servers that others wrote: MCP's reference server, and Playwright's with a real browser."""

import contextlib
import json
import subprocess

import psutil
import pytest

from tests.rig.loopback_http import LoopbackServer
from tests.rig.project import real_program
from tests.rig.scripted_model import call
from tests.rig.waiting import assert_gone

pytestmark = pytest.mark.usefixtures("node")

# It would listen on every interface, and does not say which port it was given.
_ON_LOOPBACK = """data:text/javascript,
import { Server } from 'node:net';
const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), '127.0.0.1', () => console.log(`port ${this.address().port}`));
};
"""


def use(tool, **arguments):
    return call(f"mcp__all__{tool}", **arguments)


@pytest.fixture
def serve(project):
    """Start the reference server on a port, in place of the one that is running. Returns the port."""
    with contextlib.ExitStack() as running:

        def start(transport, port=0):
            running.close()
            command = [real_program("node"), "--import", _ON_LOOPBACK, real_program("mcp-server-everything"), transport]
            server = subprocess.Popen(command, env={"PORT": str(port)}, stdout=subprocess.PIPE, text=True)
            running.enter_context(server)
            running.callback(server.kill)
            return next(int(line.split()[1]) for line in server.stdout if line.startswith("port "))

        yield start


async def test_tools_resources_and_prompts_over_stdio(project, model, launch, declare):
    project.environment |= {
        "OPENAI_API_KEY": "dummy-key",
        "GREETING": "hello",
        "MY_TOKEN": "dummy-token-for-the-server",
    }
    env = {"SAID": "${GREETING} ${ABSENT:-there}", "KEY": "${OPENAI_API_KEY:-none}", "GIVEN": "${MY_TOKEN}"}
    declare(all={"command": real_program("mcp-server-everything"), "env": env})
    editor = await launch(options={"mode": "yolo", "model": "anthropic/claude-sonnet-4-5"})

    model.script("Sunny.")
    assert (await editor.chat("/mcp__all__args-prompt 'New York' NY"))["text"] == "Sunny."
    assert "weather in New York, NY" in model.requests[-1].news
    assert editor.events("turnStarted")[-1]["text"] == "/mcp__all__args-prompt 'New York' NY"
    assert "Send /mcp__all__args-prompt CITY [STATE]" in (await editor.chat("/mcp__all__args-prompt"))["error"]
    assert "/mcp__all__simple-prompt" in (await editor.chat("/help"))["text"]

    model.script(
        [
            call("tool_search", query="add two numbers"),
            use("get-sum", a=2, b=3),
            use("get-sum", a="two"),
            use("get-structured-content", location="Chicago"),
            use("get-tiny-image"),
            use("get-env"),
            use("get-roots-list"),
            use("list_resources"),
            use("read_resource", uri="demo://resource/dynamic/text/7"),
            use("read_resource", uri="demo://resource/dynamic/blob/8"),
            use("read_resource", uri="demo://nothing"),
            use("get-resource-links", count=1),
        ],
        "Done.",
    )
    assert ((await editor.chat())["status"], model.refusals) == ("completed", [])
    found, total, wrong, weather, image, env, roots, listed, text, blob, absent, link = model.requests[-1].results
    assert found.startswith("mcp__all__get-sum: ")
    assert total == "The sum of 2 and 3 is 5."
    assert wrong.startswith("Error: ")
    assert 'mcp__all__get-sum takes {"' in wrong
    assert json.loads(weather).keys() == {"temperature", "conditions", "humidity"}
    assert "an image of 20x20 pixels" in image
    assert b'"media_type":"image/png"' in model.requests[-1].raw
    env = json.loads(env)
    assert [env[name] for name in ("SAID", "KEY", "GIVEN")] == ["hello there", "none", "[key]"]
    assert not {"OPENAI_API_KEY", "LSP_AGENT_API_KEY"} & env.keys()
    assert project.root.as_uri() in roots
    assert "architecture.md: " in listed
    assert "demo://resource/dynamic/text/{resourceId} (a template)" in listed
    assert (text[:11], blob[:11]) == ("Resource 7:", "Resource 8:")
    assert absent.startswith("Error: MCP server all: ")
    assert "[Link to the resource demo://" in link


@pytest.mark.parametrize(
    ("transport", "path", "entry"),
    [("streamableHttp", "mcp", {"type": "http"}), ("sse", "sse", {"type": "sse"}), ("sse", "sse", {})],
)
def test_a_remote_server_is_used_again_once_it_has_restarted(calls, model, declare, serve, transport, path, entry):
    port = serve(transport)
    declare(all=entry | {"url": f"http://127.0.0.1:{port}/{path}"})

    def restart(request):
        serve(transport, port)
        return use("echo", message="again")

    (again,) = calls([use("echo", message="hi"), use("list_resources")], restart)
    echoed, listed = model.requests[1].results
    assert (echoed, again) == ("Echo: hi", "Echo: again")
    assert "architecture.md" in listed


def test_browsing_with_playwright(project, model, declare):
    page = b"""<title>Shop</title><button onclick="this.textContent = 'Bought ' + 6 * 7">Buy</button>"""
    site = LoopbackServer(lambda exchange: (exchange.begin(200, {"content-type": "text/html"}), exchange.end(page)))
    options = ["--headless", "--isolated", "--no-sandbox", "--executable-path", real_program("chromium")]
    declare(browser={"command": real_program("playwright-mcp"), "args": options})
    family = []

    def finish(request):
        family.extend(psutil.Process(process.pid).children(recursive=True))
        return "Done."

    model.script(
        [
            call("tool_search", query="open a url in the browser"),
            call("mcp__browser__browser_navigate", url=site.origin),
        ],
        call("mcp__browser__browser_snapshot"),
        lambda request: [
            call("mcp__browser__browser_click", target=request.news.partition('"Buy" [ref=')[2].partition("]")[0]),
            call("mcp__browser__browser_snapshot"),
            call("mcp__browser__browser_take_screenshot"),
        ],
        finish,
    )
    with site, project.start("-p", "Buy it.", "--allow", "mcp__browser") as process:
        assert process.communicate(timeout=100) == ("Done.\n", "")
    assert "mcp__browser__browser_navigate: " in model.requests[1].results[0]
    _, snapshot, screenshot = model.requests[-1].results
    assert "Bought 42" in snapshot
    assert "an image of 1280x720 pixels" in screenshot
    assert len(family) > 3
    assert_gone(family)
