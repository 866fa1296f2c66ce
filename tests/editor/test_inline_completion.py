import asyncio
import json
import threading

import pytest
from lsprotocol.types import CancelParams
from pygls.exceptions import JsonRpcException

from tests.rig.loopback_http import LoopbackServer

METHOD = "textDocument/inlineCompletion"


class Filler:
    def __init__(self):
        self.requests, self.status = [], 200
        self.asked, self.release = threading.Event(), threading.Event()
        self.release.set()

    def __call__(self, exchange):
        self.requests.append((exchange.target, json.loads(exchange.body)))
        self.asked.set()
        self.release.wait(30)
        exchange.begin(self.status, {"content-type": "application/json"})
        exchange.end(json.dumps({"choices": [{"text": "a + b"}], "error": "no such route"}).encode())


@pytest.fixture
def filler(project):
    server = LoopbackServer(filler := Filler())
    project.environment["LSP_AGENT_BASE_URL"] = f"{server.origin}/v1"
    yield filler
    filler.release.set()
    server.close()


@pytest.fixture
async def editor(filler, launch):
    editor = await launch(options={"inline_completion": True, "proxy": False})
    editor.open("a.py", "def add(a, b):\n    return  # 😀\nprint()\n")
    return editor


def complete(editor, name="a.py", needle=" # "):
    return editor.request(METHOD, editor.at(name, needle) | {"context": {"triggerKind": 2}})


async def test_it_is_off_by_default(launch):
    assert "inlineCompletionProvider" not in (await launch()).offered


async def test_only_the_last_of_a_run_of_requests_reaches_the_model(filler, editor):
    *earlier, last = await asyncio.gather(*(complete(editor) for _ in range(5)))
    assert earlier == [None] * 4
    assert last == {"items": [{"insertText": "a + b", "range": editor.span("a.py", " # ", selected=False)}]}
    ((target, body),) = filler.requests
    assert (target, body["prompt"], body["suffix"]) == (
        "/beta/completions",
        "def add(a, b):\n    return ",
        " # 😀\nprint()\n",
    )


async def test_a_cancelled_request_ends_while_the_model_is_still_thinking(filler, editor):
    filler.release.clear()
    asking = editor.protocol.send_request(METHOD, editor.at("a.py", " # "), msg_id="inline")
    assert await asyncio.to_thread(filler.asked.wait, 30)
    editor.protocol.notify("$/cancelRequest", CancelParams("inline"))
    with pytest.raises(JsonRpcException, match="is canceled"):
        await asyncio.wrap_future(asking)


async def test_secrets_and_files_outside_the_project_are_not_sent(project, filler, editor):
    editor.open(".env", "TOKEN=hunter2\n")
    editor.open("outside", "private\n", (project.home / "diary.py").as_uri())
    assert [await complete(editor, ".env", "\n"), await complete(editor, "outside", "\n")] == [None, None]
    assert filler.requests == []


async def test_a_refusal_is_explained_once(filler, editor):
    filler.status = 404
    assert [await complete(editor), await complete(editor)] == [None, None]
    assert [shown["message"] for shown in editor.all("window/showMessage")] == [
        "lsp-agent: No inline completion. HTTP 404: no such route"
    ]


async def test_broken_settings_are_no_error_at_each_pause(project, filler, editor):
    await complete(editor)
    project.configure("mode = \n")
    assert [await complete(editor), await complete(editor)] == [None, None]
    assert (len(filler.requests), len(editor.all("window/showMessage"))) == (1, 1)
