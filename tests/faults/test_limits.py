"""Each limit in docs/usage.md is refused with its name, at little cost, and the work goes on."""

import asyncio
import gzip
import json
from concurrent.futures import Future

import pytest
from pygls.exceptions import JsonRpcException

from tests.faults.size import sized
from tests.rig.samples import bash, edit
from tests.rig.scripted_model import Call, Raw, call

MB = 1 << 20
pytestmark = pytest.mark.usefixtures("unchecked")


def nested(depth):
    return "[" * depth + "]" * depth


def test_files_searches_output_and_arguments(project, model, calls):
    project.write({"large": b"a line of text\n" * (33 * MB // 15), "small": "x\n" * 1000})
    attempts = {
        "large is over the limit of 32 MB": edit("large", "a", "b"),
        "small would be over the limit of 32 MB": edit("small", "x", "y" * 34_000, replace_all=True),
        "a line of text": call("read", file_path="large"),
        "16 MB": call("grep", pattern="line"),
        "its output passed 256 MB": bash("yes"),
        "at most 200 levels": Call("read", f'{{"file_path": {nested(201)}}}'),
        "nest at most 200 levels": Call("read", f'{{"file_path": {nested(100_000)}}}'),
    }
    for expected, result in zip(attempts, calls([*attempts.values()]), strict=True):
        assert expected in result
    assert project.read("small") == "x\n" * 1000
    assert b"[" * 10 not in model.requests[-1].raw


def compressed(body, status=200):
    return Raw(gzip.compress(body, 1), status, {"content-encoding": "gzip"})


async def test_what_a_model_sends(project, model, editor):
    project.configure("check_edits = false\nmax_retries = 0")
    opaque = '{"choices": [{"delta": {"content": "Hi.", "extra_content": %s}, "finish_reason": "stop"}]}' % nested(300)  # noqa: UP031
    responses = {
        "An event in the response passed 64 MB": compressed(b"data: " + b"x" * 65 * MB),
        "HTTP 400: xxx": compressed(b"x" * 65 * MB, 400),
        "nests over 200 levels": Raw(f"data: {opaque}\n\n".encode()),
    }
    if sized(False, True):
        event = b'data: {"choices": [{}], "padding": "%b"}\n\n' % (b"x" * MB)
        responses["passed the limit of 512 MB"] = Raw(event * 513)
    session = {}
    for expected, response in responses.items():
        model.script(response)
        ended = await editor.chat(**session)
        assert expected in ended["error"]
        session = {"sessionId": ended["sessionId"]}
    model.script("Done.")
    assert (await editor.chat(**session))["text"] == "Done."


@pytest.mark.usefixtures("mcp_server")
def test_what_an_mcp_server_sends(calls):
    sizes = ({"nest": 100_000}, {"size": 65 * MB}, {"size": MB}, {"fine": 1})
    deep, huge, long, fine = calls([call("use_tool", name="mcp__odd__echo", arguments=each) for each in sizes])
    assert "nests over 200 levels" in deep
    assert "stopped for a message of over 64 MB" in huge
    assert "bytes are not shown" in long
    assert fine == 'echo {"fine": 1}'


async def test_what_an_editor_sends(project, editor, capfd):
    with pytest.raises(JsonRpcException, match="at most 1,000,000 characters"):
        await editor.chat("x" * 1_000_001)

    # The fake editor could not encode this, so it is told to wait for an answer and the bytes are written for it.
    deep = f'{{"jsonrpc": "2.0", "id": 9, "method": "agent/status", "params": {nested(100_000)}}}'
    answer = editor.protocol._request_futures[9] = Future()
    editor.protocol._result_types[9] = None
    editor.process.stdin.write(f"Content-Length: {len(deep)}\r\n\r\n{deep}".encode())
    with pytest.raises(JsonRpcException, match="nests too deeply"):
        await asyncio.wrap_future(answer)
    assert await editor.request("agent/status", {"extra": json.loads(nested(200))})

    editor.process.stdin.write(b"Content-Length: %d\r\n\r\n" % (256 * MB + 1))
    assert await editor.process.wait() == 1
    assert "over the limit of 256 MB" in capfd.readouterr().err + (await editor.process.stderr.read()).decode()


def test_the_limits_on_watched_files_and_on_stored_output_when_they_are_lowered(project, calls):
    lowered = (
        "import lsp_agent.workspace.scan as a, lsp_agent.system.spill as b\na.MAX_FILES, b._QUOTA_BYTES = 3, 1 << 20"
    )
    (project.home / "sitecustomize.py").write_text(lowered)
    project.environment["PYTHONPATH"] = str(project.home)
    project.write(dict.fromkeys("abcd", ""))
    assert all("All of it is in" in said for said in calls([bash(f"echo {n} > a; seq 100000") for n in range(5)]))
    assert "as the project has over 3 files" in project.run("undo").stdout
    assert len([*project.home.glob("state/output/**/*.val")]) <= 2
