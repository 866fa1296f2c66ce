"""Local servers: the real llama.cpp and Ollama with a tiny model, and stand-ins for what those cannot show."""

import json
import threading

import pytest

from lsp_agent.config.settings import Settings
from lsp_agent.models.messages import AssistantMessage, Image, ToolCall, ToolResult, ToolSchema, UserMessage
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.models.windows import context_window
from tests.rig.llama import llama_server, ollama_server
from tests.rig.loopback_http import LoopbackServer

pytestmark = [pytest.mark.xdist_group("local"), pytest.mark.timeout(400)]

FORMATS = ["chat", "messages", "responses"]
READ = ToolSchema(
    "read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
)


def ignore(delta):
    pass


async def window_of(talk, **values):
    settings = Settings(**values)
    return await context_window(talk.http, choose_endpoint(settings), settings)


@pytest.fixture(scope="module")
def llama():
    with llama_server() as base_url:
        yield base_url


@pytest.mark.parametrize("wire", FORMATS)
def test_llama_cpp_completes_turns(project, configure, llama, wire):
    configure(f'model = "llamacpp/smol"\nbase_url = "{llama}"\nproviders.llamacpp.format = "{wire}"')
    first = project.ask(prompt="What is the capital of France? Answer in one word.")
    second = project.ask("--continue", prompt="And of Italy? Answer in one word.")
    assert (first["status"], second["status"], second["cost_usd"]) == ("completed", "completed", 0)
    assert first["text"]
    assert second["usage"]["cached"] >= first["usage"]["input"] - 1 > 1000


@pytest.mark.parametrize("wire", FORMATS)
async def test_llama_cpp_calls_a_tool_and_takes_its_result(talk, llama, wire):
    """The model needs worked examples, which come as if from another model."""
    examples = [
        message
        for name in ("a.py", "notes.txt", "app.js")
        for message in (
            UserMessage(f"Read {name}"),
            AssistantMessage(calls=(ToolCall("read:0", "read", json.dumps({"path": name})),), origin="other/model"),
            ToolResult("read:0", "x = 1"),
            AssistantMessage("Done.", origin="other/model"),
        )
    ]
    own = {"llamacpp": {"base_url": llama, "format": wire}}
    conversation = talk(*examples, UserMessage("Read main.py"), tools=[READ], model="llamacpp/smol", providers=own)
    message = (await conversation.respond(ignore, max_output=60)).message
    assert [(call.name, json.loads(call.arguments)) for call in message.calls] == [("read", {"path": "main.py"})]
    conversation.append(message)
    conversation.append(ToolResult(message.calls[0].id, "x = 1"))
    assert (await conversation.respond(ignore, max_output=60)).message.text == "Done."


async def test_llama_cpps_window_limit_and_blindness(talk, llama):
    at = {"model": "llamacpp/smol", "base_url": llama}
    assert [await window_of(talk, **at, context_window=stated) for stated in (None, 2000, 99_000)] == [4096, 2000, 4096]
    failure = await talk(UserMessage("1 2 3 " * 2000), **at).respond(ignore)
    assert (failure.kind, "--ctx-size" in failure.message) == ("overflow", True)
    looking = talk(UserMessage("Describe France.", images=(Image("image/png", b"picture"),)), **at)
    assert (await looking.respond(ignore, max_output=3)).truncated


async def test_ollamas_real_window_is_found_and_never_passed(tmp_path, talk):
    with ollama_server(tmp_path) as base_url:
        at = {"model": "ollama/smol", "base_url": base_url}
        assert await window_of(talk, **at) == 4096
        asked = UserMessage("What is the capital of France?")
        assert (
            "Paris" in (await talk(asked, tools=[READ], effort="off", **at).respond(ignore, max_output=12)).message.text
        )
        failure = await talk(asked, UserMessage("word " * 5000), **at).respond(ignore)
        assert (failure.kind, "OLLAMA_CONTEXT_LENGTH" in failure.message) == ("overflow", True)
        assert "not found" in (await talk(**at | {"model": "ollama/absent"}).respond(ignore)).message
    assert "Start the server: OLLAMA_CONTEXT_LENGTH" in (await talk(**at).respond(ignore)).message


async def test_vllm_says_its_window_and_may_be_slow_to_its_first_token(talk):
    def answer(exchange):
        if exchange.target == "/v1/models":
            body = {"data": [{"id": "other", "max_model_len": 2048}, {"id": "org/m", "max_model_len": 8192}]}
        else:
            body = {"choices": [{"message": {"content": "Late."}, "finish_reason": "stop"}]}
            threading.Event().wait(0.8)
        exchange.begin(200, {})
        exchange.end(json.dumps(body).encode())

    with LoopbackServer(answer) as server:
        at = {"base_url": f"{server.origin}/v1", "stall_timeout": 0.5, "max_retries": 0}
        assert await window_of(talk, model="vllm/org/m", base_url=at["base_url"]) == 8192
        assert (await talk(model="vllm/org/m", **at).respond(ignore)).message.text == "Late."
        assert "sent nothing for 0.5 s" in (await talk(model="compatible/m", **at).respond(ignore)).message
