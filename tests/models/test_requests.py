"""Building requests: against those that providers accepted, and for what must hold in every format."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.models.messages import AssistantMessage, Image, Message, ToolCall, ToolResult, ToolSchema, UserMessage
from tests.models.wire import CLAUDE, CONVERSE, RESPONSES, answering, decode, frame, recording, request_to
from tests.rig.project import shared_file

FORMATS = [
    "deepseek/deepseek-flash",
    "deepseek/deepseek-flash messages",
    CLAUDE,
    RESPONSES,
    CONVERSE,
    "bedrock/claude converse",
]
TOOL = ToolSchema("a", "Does a.", {"type": "object", "properties": {}})
PICTURE = Image("image/png", b"picture")
FOLLOW_UPS = [
    "anthropic-thinking-tool.sse",
    "bedrock-converse-tool.bin",
    "bedrock-invoke-claude-tool.bin",
    "deepseek-v4-reasoning-tool.sse",
    "deepseek-v4-responses-tool.sse",
    "openai-parallel-tools.sse",
    "openai-responses-reasoning-tool.sse",
    "openrouter-reasoning-details-tool.sse",
    "vertex-claude-tool.sse",
]
# Fields that a request may have or lack without changing how its history is read.
OURS_ONLY = {"system", "instructions", "store", "cache_control"}
THEIRS_ONLY = {"temperature", "thinking", "reasoning", "tool_choice", "max_tokens"}


def plain(value):
    """Without cache marks, empty fields, and the choice between equal spellings of a text or of arguments."""
    if isinstance(value, list) and all(isinstance(each, dict) for each in value):
        items = [plain(each) for each in value if "cachePoint" not in each and each.get("role") != "system"]
        return items[0]["text"] if len(items) == 1 and items[0].get("type") == "text" else items
    if not isinstance(value, dict):
        return value
    skipped = ("cache_control", "strict", *(("index",) if "function" in value else ()))
    verbatim = ("parameters", "input_schema", "inputSchema")
    return {
        name: json.loads(each) if name == "arguments" else each if name in verbatim else plain(each)
        for name, each in value.items()
        if name not in skipped and each not in (None, "")
    }


def history(request):
    body = json.loads(request.body())
    return body.get("messages", body.get("input"))


def texts(value):
    if isinstance(value, dict):
        value = [value[name] for name in ("content", "text", "output", "toolResult") if name in value]
    return [value] if isinstance(value, str) else [text for each in value for text in texts(each)]


def test_no_accepted_request_is_left_out():
    accepted = {path.name.partition(".")[0] for path in shared_file("streams").glob("*.next-request.json")}
    assert accepted == {name.partition(".")[0] for name in FOLLOW_UPS}


@pytest.mark.parametrize("name", FOLLOW_UPS)
def test_our_follow_up_has_the_shape_that_the_provider_accepted(name):
    accepted = json.loads(shared_file(f"streams/{name.partition('.')[0]}.next-request.json").read_text())
    body, model = recording(name)
    message = decode(body, model=model)[0].message
    items = [item for item in accepted.get("messages") or accepted["input"] if item.get("role") != "system"]
    specs = [
        tool.get("function") or tool.get("toolSpec") or tool for tool in accepted.get("toolConfig", accepted)["tools"]
    ]
    tools = [
        ToolSchema(
            s["name"], s["description"], s.get("parameters") or s.get("input_schema") or s["inputSchema"]["json"]
        )
        for s in specs
    ]
    request = request_to(model, UserMessage(*texts(items[0])), tools=tools)
    answering(request, message)
    for call, result in zip(message.calls, texts(items[-len(message.calls) :]), strict=True):
        request.append(ToolResult(call.id, result))
    ours = json.loads(request.body())
    shared = (ours.keys() | accepted.keys()) - OURS_ONLY - THEIRS_ONLY
    assert plain({key: ours.get(key) for key in shared}) == plain({key: accepted.get(key) for key in shared})


def test_redacted_thinking_goes_back_unchanged_and_in_order():
    body, model = recording("anthropic-redacted-thinking.sse")
    starts = [json.loads(line[5:])["content_block"] for line in body.splitlines() if b'"content_block":' in line]
    request = request_to(model, UserMessage("Hi"))
    message = answering(request, decode(body, model=model)[0].message)
    assert history(request)[1]["content"] == [*starts[:2], {"type": "text", "text": message.text}]


def test_signed_reasoning_from_converse_goes_back():
    pieces = [{"reasoningContent": {"text": "hm"}}, {"reasoningContent": {"signature": "sig"}}, {"text": "hi"}]
    body = b"".join(frame({":event-type": "contentBlockDelta"}, {"delta": piece}) for piece in pieces)
    request = request_to(CONVERSE, UserMessage("Hi"))
    answering(
        request,
        decode(body + frame({":event-type": "messageStop"}, {"stopReason": "end_turn"}), model=CONVERSE)[0].message,
    )
    assert history(request)[1]["content"] == [
        {"reasoningContent": {"reasoningText": {"text": "hm", "signature": "sig"}}},
        {"text": "hi"},
    ]


def test_each_text_of_a_response_keeps_its_phase_and_its_place():
    def said(text, phase):
        return {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": text}],
            "phase": phase,
        }

    output = [
        said("Looking.", "commentary"),
        {"type": "function_call", "call_id": "x", "name": "a", "arguments": "{}"},
        said("Found.", "final_answer"),
    ]
    request = request_to(RESPONSES)
    answering(request, decode(json.dumps({"output": output}).encode(), model=RESPONSES)[0].message)
    assert history(request) == output


@pytest.mark.parametrize(
    ("name", "secret"),
    [
        ("anthropic-thinking-tool.sse", b"signature"),
        ("openrouter-reasoning-details-tool.sse", b"signature"),
        ("openai-responses-reasoning-tool.sse", b"gAAAAA"),
    ],
)
def test_reasoning_goes_only_to_its_own_model_and_to_claude_only_after_the_same_history(name, secret):
    body, model = recording(name)
    message = answering(request_to(model, UserMessage("Hi")), decode(body, model=model)[0].message)
    assert secret in request_to(model, UserMessage("Hi"), message).body()
    assert (secret in request_to(model, UserMessage("A summary"), message).body()) == ("claude" not in model)
    for other in (CLAUDE, RESPONSES, CONVERSE, "compatible/any"):
        assert secret not in request_to(other, UserMessage("Hi"), message).body()


def test_gemini_gets_a_signature_on_calls_that_it_did_not_make():
    foreign = AssistantMessage(calls=(ToolCall("x", "a", "{}"),), origin=CLAUDE)
    assert b"skip_thought_signature_validator" in request_to("gemini/gemini-3.8-flash", foreign).body()


@pytest.mark.parametrize("model", FORMATS)
def test_another_models_ids_and_broken_calls_are_made_fit(model):
    steps = [
        message
        for call_id in ("functions.a:0", "0", "0")
        for message in (
            AssistantMessage(calls=(ToolCall(call_id, "no such.tool", '{"cut'),), origin="compatible/odd"),
            ToolResult(call_id, "done"),
        )
    ]
    body = request_to(model, UserMessage("Hi"), *steps).body().decode()
    assert [body.count(f'"{sent}"') for sent in ("call_0_ported", "0", "call_2_ported", "no_such_tool")] == [2, 2, 2, 3]
    assert "cut" not in body


CALLS = st.lists(
    st.builds(ToolCall, st.text(min_size=1, max_size=3), st.just("a"), st.sampled_from(["{}", '{"k": "]}"}', "{"])),
    max_size=3,
)
IMAGES = st.sampled_from([(), (PICTURE,)])
STEPS = st.one_of(
    st.builds(UserMessage, st.text(min_size=1).map("Say {}".format), images=IMAGES),
    st.builds(AssistantMessage, st.text(), st.text(), CALLS.map(tuple)),
)


@pytest.mark.parametrize("model", FORMATS)
@settings(max_examples=40)
@given(st.lists(STEPS, max_size=8), IMAGES)
def test_history_only_grows_also_after_a_resume(model, steps, images):
    def grown(request):
        body = request.body()
        json.loads(body)
        body = body.replace(request.cache_mark, b"") if getattr(request, "cache_mark", b"") else body
        return body[: body.rindex(b"]")].removesuffix(b"]}")

    stored = [UserMessage("Hi")]
    request = request_to(model, *stored, tools=[TOOL])
    for step in steps:
        before = grown(request)
        if isinstance(step, AssistantMessage):
            stored.append(answering(request, step))
        for message in (
            [step] if isinstance(step, UserMessage) else [ToolResult(c.id, "", images=images) for c in step.calls]
        ):
            request.append(message)
            stored.append(message)
        assert grown(request).startswith(before)
    resumed = msgspec.json.decode(msgspec.json.encode(stored), type=list[Message])
    assert request_to(model, *resumed, tools=[TOOL]).body() == request.body()


def test_the_cache_is_marked_after_the_prompt_and_where_this_request_and_the_last_end():
    calls = tuple(ToolCall(f"c{number}", "a", "{}") for number in range(30))
    results = [ToolResult(call.id, call.id) for call in calls]
    request = request_to(
        CLAUDE, UserMessage("One"), AssistantMessage("Yes"), UserMessage("Two"), AssistantMessage(calls=calls), *results
    )
    body = json.loads(request.body())
    blocks = [*body["system"], *(block for message in body["messages"] for block in message["content"])]
    assert [texts(block) for block in blocks if "cache_control" in block] == [["Be brief."], ["Two"], ["c29"]]


@pytest.mark.parametrize(
    ("model", "effort", "limit", "expected"),
    [
        (CLAUDE, None, None, {"max_tokens": 32000, "thinking": None}),
        (
            CLAUDE,
            "max",
            None,
            {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "max"}},
        ),
        ("anthropic/claude-sonnet-4-6", "low", None, {"output_config": {"effort": "low"}}),
        (CLAUDE, "off", 50, {"max_tokens": 50, "thinking": {"type": "disabled"}}),
        ("anthropic/claude-haiku-4-5-20251001", "high", 4000, {"thinking": {"type": "enabled", "budget_tokens": 2976}}),
        ("anthropic/claude-sonnet-4-20250514", "low", None, {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        ("anthropic/claude-haiku-4-5", "high", 500, {"thinking": {"type": "disabled"}}),
        (
            "deepseek/deepseek-flash messages",
            "low",
            None,
            {"thinking": {"type": "enabled"}, "output_config": {"effort": "low"}},
        ),
        (RESPONSES, "off", 50, {"reasoning": {"effort": "none"}, "max_output_tokens": 50, "store": False}),
        ("openai/gpt-4o chat", None, 50, {"max_completion_tokens": 50, "max_tokens": None, "tools": None}),
        ("deepseek/deepseek-flash", None, 50, {"max_tokens": 50}),
        (CONVERSE, None, 50, {"inferenceConfig": {"maxTokens": 50}}),
    ],
)
def test_effort_and_the_output_limit(model, effort, limit, expected):
    body = json.loads(request_to(model, UserMessage("Hi"), effort=effort).body(limit))
    assert {key: body.get(key) for key in expected} == expected
