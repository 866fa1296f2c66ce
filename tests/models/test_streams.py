"""Decoding responses: the public recordings, and synthetic streams for dialects that nobody recorded."""

import json
import random

import pytest

from lsp_agent.models.failures import failure_from_response
from lsp_agent.models.messages import CallDelta, Failure, ReasoningDelta, TextDelta
from tests.models.wire import CLAUDE, CONVERSE, RESPONSES, decode, frame, recording
from tests.rig.project import shared_file


def summary(*chunks, model="compatible/any"):
    outcome, deltas = decode(*chunks, model=model)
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
    "anthropic-thinking-tool.sse": {"calls": [("fixed_version", "")], "usage": (598, 0, 92), "text": ""},
    "anthropic-redacted-thinking.sse": {"calls": [], "reasoning": "", "usage": (92, 0, 189)},
    "vertex-claude-tool.sse": {"calls": [("weather", '{"location": "Florence,Italy"}')]},
    "llamacpp-messages-tool.sse": {"calls": [("read_file", '{"path": "main.py"}')], "usage": (293, 292, 33)},
    "bedrock-invoke-claude-tool.bin": {"calls": [("weather", '{"location": "Florence, Italy"}')]},
    "bedrock-converse-tool.bin": {"calls": [("weather", '{"latitude":"52.5200","longitude":"13.4050"}')]},
    "deepseek-v4-responses-tool.sse": {"calls": [("get_temperature", '{"city": "Tokyo"}')], "usage": (366, 256, 59)},
    "openai-responses-reasoning-tool.sse": {
        "calls": [("weather", '{"latitude":"52.5200","longitude":"13.4050"}')],
        "usage": (87, 0, 339),
    },
    "openai-responses-failed.sse": ("refused", "HTTP 402: You exceeded your current quota"),
}
ERRORS = {
    "deepseek-auth": (401, "key"),
    "deepseek-tool-choice": (400, "refused"),
    **{
        f"{name}-overflow": (400, "overflow")
        for name in ("deepseek", "llamacpp", "anthropic", "bedrock", "openai-responses")
    },
}


def test_no_recording_is_left_out():
    bodies = {path.name for path in shared_file("streams").iterdir() if not path.name.endswith((".md", "request.json"))}
    assert bodies == {*RECORDINGS, *(f"error-{name}.json" for name in ERRORS)}


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_decodes_the_same_at_any_split(name):
    (body, model), expected = recording(name), RECORDINGS[name]
    whole = summary(body, model=model)
    if isinstance(expected, tuple):
        assert (whole[0], whole[1][: len(expected[1])]) == expected
    else:
        assert {key: whole[key] for key in expected} == expected
        assert whole["usage"][0] > 0
    assert summary(*(body[at : at + 1] for at in range(len(body))), model=model) == whole
    assert name.endswith(".bin") or summary(body.replace(b"\n", b"\r\n"), model=model) == whole
    splits = random.Random(0)
    for _ in range(50):
        cuts = sorted(splits.sample(range(len(body)), splits.randint(1, 30)))
        assert summary(*(body[a:b] for a, b in zip([0, *cuts], [*cuts, len(body)], strict=True)), model=model) == whole


@pytest.mark.parametrize("name", [name for name, expected in RECORDINGS.items() if isinstance(expected, dict)])
def test_a_recording_that_is_cut_or_damaged_gives_a_failure_and_never_raises(name):
    (body, model), chance = recording(name), random.Random(0)
    for _ in range(30):
        assert isinstance(decode(body[: chance.randrange(len(body) // 3)], model=model)[0], Failure)
        at = chance.randrange(len(body))
        outcome = decode(body[:at] + bytes([body[at] ^ 0x55]) + body[at + 1 :], model=model)[0]
        assert isinstance(outcome, Failure) or not name.endswith(".bin")


@pytest.mark.parametrize("name", ERRORS)
def test_recorded_errors(name):
    status, kind = ERRORS[name]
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


def events(*listed):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in listed).encode()


def block(index, start, *deltas):
    return (
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    )


def stop(reason):
    return {"type": "message_delta", "delta": {"stop_reason": reason}}, {"type": "message_stop"}


HELLO = block(0, {"type": "text", "text": ""}, {"type": "text_delta", "text": "hi"})
CUT_CALL = block(0, {"type": "tool_use", "id": "x", "name": "a"}, {"type": "input_json_delta", "partial_json": '{"k'})
MESSAGE = {"type": "message", "content": [{"type": "output_text", "text": "hi"}]}
FUNCTION = {"type": "function_call", "call_id": "x", "name": "a", "arguments": "{}"}
WHOLE_CALL = {"type": "tool_use", "id": "x", "name": "a", "input": {"k": 1}}
INCOMPLETE = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}


@pytest.mark.parametrize(
    ("model", "body", "expected"),
    [
        (
            CLAUDE,
            events({"type": "novel"}, *block(1, {"type": "novel"}, {}), *HELLO, *stop("end_turn")),
            {"text": "hi"},
        ),
        (CLAUDE, events(*CUT_CALL, *stop("max_tokens")), {"truncated": True}),
        (CLAUDE, events(*stop("end_turn")), {"text": "", "truncated": False}),
        (CLAUDE, json.dumps({"type": "message", "content": [WHOLE_CALL]}).encode(), {"calls": [("a", '{"k":1}')]}),
        (RESPONSES, json.dumps({"output": [MESSAGE, FUNCTION]}).encode(), {"text": "hi", "calls": [("a", "{}")]}),
        (RESPONSES, events({"type": "response.incomplete", "response": INCOMPLETE}), {"truncated": True}),
    ],
    ids=["unknown kinds", "cut call", "nothing to add", "whole message", "whole response", "only reasoning"],
)
def test_synthetic_responses_in_the_other_formats(model, body, expected):
    assert {key: summary(body, model=model)[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("model", "body", "kind", "said"),
    [
        (
            CLAUDE,
            events(*HELLO, {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
            "transient",
            "529: Busy",
        ),
        (CLAUDE, events(*HELLO, *stop("refusal")), "refused", "declined"),
        (CLAUDE, events(*HELLO, *stop("model_context_window_exceeded")), "overflow", "context window"),
        (
            RESPONSES,
            events({"type": "error", "code": "context_length_exceeded", "message": "Long"}),
            "overflow",
            "Long",
        ),
        (CONVERSE, frame({":exception-type": "throttlingException"}, {"message": "Slow"}), "transient", "429: Slow"),
        (CONVERSE, frame({":exception-type": "validationException"}, {"message": "Bad"}), "refused", "400: Bad"),
    ],
)
def test_synthetic_failures_in_the_other_formats(model, body, kind, said):
    failure, _ = decode(body, model=model)
    assert failure.kind == kind
    assert said in failure.message
