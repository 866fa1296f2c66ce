"""Decoding responses: the public recordings, and synthetic streams for dialects that nobody recorded."""

import json
import random

import pytest

from lsp_agent.config.settings import Settings
from lsp_agent.models.chat_request import ChatRequest
from lsp_agent.models.chat_stream import ChatStream
from lsp_agent.models.failures import failure_from_response
from lsp_agent.models.messages import CallDelta, Failure, ReasoningDelta, TextDelta
from lsp_agent.models.providers import choose_endpoint
from tests.rig.project import shared_file


def decode(*chunks):
    stream = ChatStream()
    deltas = [delta for chunk in chunks for delta in stream.feed(chunk)] + stream.close()
    return stream.outcome(), deltas


def summary(*chunks):
    outcome, deltas = decode(*chunks)
    if isinstance(outcome, Failure):
        return outcome.kind, outcome.message
    message = outcome.message
    assert "".join(d.text for d in deltas if isinstance(d, TextDelta)) == message.text
    assert "".join(d.text for d in deltas if isinstance(d, ReasoningDelta)) == message.reasoning
    for call in message.calls:
        assert (
            "".join(d.arguments for d in deltas if isinstance(d, CallDelta) and d.call_id == call.id) == call.arguments
        )
    assert len({call.id for call in message.calls} - {""}) == len(message.calls)
    usage = message.usage
    return {
        "text": message.text,
        "reasoning": message.reasoning,
        "calls": [(call.name, call.arguments) for call in message.calls],
        "usage": (usage.input, usage.cached, usage.output),
        "truncated": outcome.truncated,
    }


RECORDINGS = {
    "deepseek-v4-reasoning-tool.sse": {"calls": [("get_weather", '{"city": "Tokyo, Japan"}')], "usage": (381, 256, 74)},
    "deepseek-v4-text-cache-hit.sse": {
        "text": "The current weather in Berlin is **15°C** with a wind speed of **10 km/h**.",
        "usage": (451, 384, 21),
    },
    "deepseek-v4-truncated-call.sse": {
        "calls": [("page_oncall", '{"team": "platform"}'), ("file_report", '{"summary": ')],
        "truncated": True,
    },
    "openai-parallel-tools.sse": {
        "calls": [("add", '{"a": 2, "b": 3}'), ("multiply", '{"a": 2, "b": 3}')],
        "usage": (106, 0, 50),
    },
    "azure-chat-tool.sse": {"calls": [("weather", '{"location":"Florence, Italy"}')], "usage": (145, 0, 90)},
    "openrouter-reasoning-details-tool.sse": {"calls": [("reasoning_weather", '{"city": "Berlin"}')]},
    "openrouter-repeated-id-no-finish.sse": {"calls": [("llm_version", "{}")], "truncated": False},
    "openrouter-midstream-error.sse": ("refused", "HTTP 400: Token limit reached"),
    "ollama-reasoning-tool.sse": {"calls": [("weather", '{"latitude":"52.5200","longitude":"13.4050"}')], "text": ""},
    "llamacpp-chat-tool.sse": {"calls": [("read_file", '{"path": "main.py"}')], "usage": (293, 292, 33)},
    "gemini-compat-empty-id.json": {"calls": [("get_current_time", "{}")], "usage": (35, 0, 74)},
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_decodes_the_same_at_any_split(name):
    body = shared_file(f"streams/{name}").read_bytes()
    whole = summary(body)
    expected = RECORDINGS[name]
    assert (whole if isinstance(expected, tuple) else {key: whole[key] for key in expected}) == expected
    assert summary(*(body[at : at + 1] for at in range(len(body)))) == whole
    assert summary(body.replace(b"\n", b"\r\n")) == whole
    splits = random.Random(0)
    for _ in range(100):
        cuts = sorted(splits.sample(range(len(body)), splits.randint(1, 30)))
        assert summary(*(body[a:b] for a, b in zip([0, *cuts], [*cuts, len(body)], strict=True))) == whole


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("deepseek-v4-reasoning-tool", "deepseek/deepseek-flash"),
        ("openrouter-reasoning-details-tool", "compatible/claude"),
        ("openai-parallel-tools", "compatible/gpt-4o"),
    ],
)
def test_a_response_is_replayed_as_the_provider_accepted_it(name, model):
    accepted = json.loads(shared_file(f"streams/{name}.next-request.json").read_text())["messages"]
    expected = {"content": ""} | next(message for message in accepted if message["role"] == "assistant")
    request = ChatRequest(choose_endpoint(Settings(model=model, base_url="http://127.0.0.1")), None, "", [])
    request.append(decode(shared_file(f"streams/{name}.sse").read_bytes())[0].message)
    replayed = json.loads(request.body())["messages"][-1]
    for call in expected["tool_calls"] + replayed["tool_calls"]:
        call.pop("index", None)
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    assert replayed == expected


@pytest.mark.parametrize(
    ("name", "status", "kind"),
    [
        ("deepseek-auth", 401, "key"),
        ("deepseek-tool-choice", 400, "refused"),
        *(
            (f"{name}-overflow", 400, "overflow")
            for name in ("deepseek", "llamacpp", "anthropic", "bedrock", "openai-responses")
        ),
    ],
)
def test_recorded_errors(name, status, kind):
    failure = failure_from_response(status, {}, shared_file(f"streams/error-{name}.json").read_bytes())
    assert failure.kind == kind
    assert "{" not in failure.message


def sse(*deltas, finish="stop", done=True):
    choices = [{"delta": delta} for delta in deltas] + ([{"finish_reason": finish}] if finish else [])
    return "".join(
        [*(f"data: {json.dumps({'choices': [c]})}\n\n" for c in choices), "data: [DONE]\n\n" * done]
    ).encode()


def fragment(name=None, arguments=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (sse(fragment("a", "{", index=1, id="x"), fragment(None, "}", index=1)), {"calls": [("a", "{}")]}),
        (sse(fragment("a", "{}", id=""), fragment("b", "{}", id="")), {"calls": [("a", "{}"), ("b", "{}")]}),
        (
            sse(fragment("a", "{}", index=0, id="1"), fragment("b", "{}", index=0, id="2")),
            {"calls": [("a", "{}"), ("b", "{}")]},
        ),
        (
            sse(fragment("a", "{}", index=0, id="0"), fragment("b", "{}", index=1, id="0")),
            {"calls": [("a", "{}"), ("b", "{}")]},
        ),
        (sse(fragment("a", index=0, id="x")), {"calls": [("a", "")], "truncated": False}),
        (sse(fragment("a", {"k": 1}, index=0)), {"calls": [("a", '{"k":1}')]}),
        (sse(fragment("a", '{"k', index=0), finish=None), {"truncated": True}),
        (
            sse({"content": [{"type": "thinking", "thinking": [{"text": "hm"}]}, {"type": "text", "text": "hi"}]}),
            {"text": "hi", "reasoning": "hm"},
        ),
        (sse({"content": "hi"}, done=False).rstrip(), {"text": "hi"}),
    ],
    ids=[
        "first index 1",
        "no index or id",
        "one index for all",
        "one id for all",
        "no arguments",
        "arguments as an object",
        "cut with no reason",
        "typed parts",
        "no DONE",
    ],
)
def test_synthetic_dialects(body, expected):
    assert {key: summary(body)[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("body", "kind", "said"),
    [
        (sse(fragment("a", "{}", index=0), finish=None, done=False), "transient", "ended early"),
        (sse({"content": "x"}, finish="insufficient_system_resource"), "transient", "capacity"),
        (sse({"content": "x"}, finish="aborted"), "transient", "aborted"),
        (sse({"content": "x"}, finish="content_filter"), "refused", "content filter"),
        (sse({"content": ""}), "transient", "empty"),
        (b'event: error\ndata: {"error": {"message": "tool_use_failed"}}\n\n', "transient", "tool_use_failed"),
        (b"data: {not json\n\n" + sse({"content": "x"}), "transient", "garbled"),
        (b"<!doctype html><title>Home</title>", "refused", "check base_url"),
        (b'data: {"choices": 7}\n\n', "transient", "garbled"),
    ],
)
def test_synthetic_failures(body, kind, said):
    failure, _ = decode(body)
    assert failure.kind == kind
    assert said in failure.message


def test_a_character_split_between_deltas_is_joined():
    assert decode(sse({"content": "\ud83d"}, {"content": "\ude00"}))[0].message.text == "😀"
