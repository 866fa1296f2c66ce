"""Whatever bytes a model, an editor or a server sends, our parsers give a value or a failure, and never raise.

The patch parser and frontmatter have their properties in tests/text and tests/extensions.
"""

import asyncio
import gc
import json
import re
import time

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsp_agent.models.messages import AssistantMessage, Failure, TextDelta, ToolSchema
from lsp_agent.models.wire.chat_stream import ChatStream
from lsp_agent.models.wire.sse import EventStream
from lsp_agent.system.rpc import Connection
from lsp_agent.system.wire import RpcError
from tests.faults.size import fuzzing, sized
from tests.models.wire import CLAUDE, CONVERSE, RESPONSES, decode, endpoint_of, frame, request_to

TOOLS = [ToolSchema("read", "", {"properties": {"file_path": {"type": "string"}}})]
ARGUMENTS = '{"file_path": "a"}'
CALL = {"index": 0, "id": "c", "function": {"name": "read", "arguments": ARGUMENTS}, "extra_content": {"a": "b"}}
ITEM = {"type": "function_call", "id": "i", "call_id": "c", "name": "read", "arguments": ARGUMENTS}
USAGE = dict.fromkeys(("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens", "cost"), 1)
DETAIL = {"index": 0, "type": "reasoning.text", "text": "t", "signature": "s"}
STREAMS = {
    "compatible/any": [
        {"choices": [{"delta": {"reasoning_content": "r", "reasoning_details": [DETAIL], "extra_content": "e"}}]},
        {"choices": [{"delta": {"content": "Text.", "tool_calls": [CALL]}}]},
        {"choices": [{"delta": {}, "finish_reason": "tool_calls"}], "usage": USAGE, "error": None},
    ],
    CLAUDE: [
        {"type": "message_start", "message": {"usage": USAGE}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking"}},
        {"type": "content_block_delta", "index": 0, "delta": {"thinking": "r", "signature": "s"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "content_block_start", "index": 1, "content_block": {"type": "redacted_thinking", "data": "d"}},
        {"type": "content_block_start", "index": 2, "content_block": {"type": "text", "text": "Text."}},
        {"type": "content_block_start", "index": 3, "content_block": {"type": "tool_use", "id": "c", "name": "read"}},
        {"type": "content_block_delta", "index": 3, "delta": {"partial_json": ARGUMENTS}},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": USAGE},
    ],
    RESPONSES: [
        {"type": "response.output_item.done", "item": {"type": "reasoning", "encrypted_content": "e", "summary": []}},
        {"type": "response.output_text.delta", "delta": "Text."},
        {"type": "response.output_item.done", "item": {"type": "message", "phase": "commentary"}},
        {"type": "response.output_item.added", "item": ITEM},
        {"type": "response.function_call_arguments.delta", "item_id": "i", "delta": ARGUMENTS},
        {"type": "response.completed", "response": {"usage": USAGE, "incomplete_details": {"reason": None}}},
    ],
    CONVERSE: [
        {"contentBlockDelta": {"delta": {"reasoningContent": {"text": "r", "signature": "s", "redactedContent": "d"}}}},
        {"contentBlockDelta": {"delta": {"text": "Text."}}},
        {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "c", "name": "read"}}}},
        {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"toolUse": {"input": ARGUMENTS}}}},
        {"messageStop": {"stopReason": "tool_use"}},
        {"metadata": {"usage": {"inputTokens": 1, "outputTokens": 1}}},
    ],
}
ODDITIES = [
    *("null", "true", "-1", "0.5", "1e999", "NaN", "9" * 400, '""', '"x"', r'"\ud83d"', "[]", "[1]", "{}", '{"a": {}}'),
    *("[" * depth + "]" * depth for depth in (300, 900, 100_000)),
]


def with_each_value_replaced(value):
    yield "ODD"
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for inner in with_each_value_replaced(value[key]):
            (copy := value.copy())[key] = inner
            yield copy


def mutations(message):
    """As JSON, with each value in turn replaced by each oddity."""
    shapes = map(json.dumps, with_each_value_replaced(message))
    return [shape.replace('"ODD"', oddity).encode() for shape in shapes for oddity in ODDITIES]


def from_deeper_in_the_stack(work, frames=150):
    return from_deeper_in_the_stack(work, frames - 1) if frames else work()


def assert_usable(outcome, model):
    """A response must be fit to be stored, resumed, priced and sent back."""
    if not isinstance(outcome, Failure):
        stored = msgspec.json.encode(outcome.message)
        message = from_deeper_in_the_stack(lambda: msgspec.json.decode(stored, type=AssistantMessage))
        assert all(0 <= (amount or 0) < 1e15 for amount in msgspec.structs.astuple(message.usage))
        json.loads(request_to(model, msgspec.structs.replace(message, origin=request_to(model).origin)).body())


@pytest.mark.parametrize("model", STREAMS)
def test_any_value_in_any_event_gives_a_failure_or_a_message_that_can_be_stored(model):
    events = [b"data: %b\n\n" % json.dumps(event).encode() for event in STREAMS[model]]
    assert decode(*events, model=model)[0].message.calls[0].arguments == ARGUMENTS
    for at, event in enumerate(STREAMS[model]):
        for mutated in mutations(event):
            assert_usable(decode(*events[:at], b"data: %b\n\n" % mutated, *events[at + 1 :], model=model)[0], model)


@pytest.mark.parametrize("headers", [{":event-type": "chunk"}, {":event-type": "metadata"}, {":exception-type": "x"}])
def test_any_payload_in_a_sound_frame_gives_a_failure(headers):
    for payload in mutations({"bytes": "e30=", "message": "m"}):
        assert isinstance(decode(frame(headers, payload), model=CONVERSE)[0], Failure)


def split(data, whole):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)), max_size=8)))
    return [whole[start:end] for start, end in zip([0, *cuts], [*cuts, len(whole)], strict=True)]


@fuzzing(100)
@given(st.lists(st.sampled_from([b"data:", b"data: ", b"event:", b":", b"\n", b"\r", b" ", b"x", b"\xff"])), st.data())
def test_server_sent_events_are_read_as_a_reading_of_the_whole_gives_them(parts, data):
    body, stream = b"".join(parts), EventStream()
    blocks = re.split(rb"\n\n+", re.sub(rb"\r\n?", b"\n", body))
    expected = [b"\n".join(lines) for block in blocks if (lines := re.findall(rb"(?m)^data: ?(.*)", block))]
    assert [event for chunk in split(data, body) for event in stream.feed(chunk)] + stream.close() == expected


DSML = ("tool_calls", 'invoke name="read"', 'parameter name="file_path" string="true"', 'parameter name="limit"')
MARKUP = [
    *(f"<｜DSML｜{tag}>" for tag in DSML),
    *(f"</｜DSML｜{tag.split()[0]}>" for tag in DSML[:3]),
    *("<tool_call>", "</tool_call>", "<function=read>", "</function>", "<parameter=file_path>", "</parameter>"),
    *("<think>", "</think>", '{"name": "read", "arguments": ', ARGUMENTS, "<｜DSML", "```", "    ", r'"\ud83d"'),
    *'<>{}["\\`\n a',
]


def saying(text):
    return b"data: %b\n\n" % json.dumps({"choices": [{"delta": {"content": text}}]}).encode()


def said(chunks, model):
    ending = b'data: {"choices": [{"finish_reason": "stop"}]}\n\n'
    outcome, deltas = decode(*map(saying, chunks), ending, model=model, tools=TOOLS)
    assert_usable(outcome, model)
    if isinstance(outcome, Failure):
        return outcome.message
    message = outcome.message
    assert "".join(delta.text for delta in deltas if isinstance(delta, TextDelta)) == message.text
    return message.text, message.reasoning, [(call.name, call.arguments) for call in message.calls], outcome.truncated


@pytest.mark.parametrize("model", ["deepseek/deepseek-flash", "compatible/any"])
@fuzzing(100)
@given(st.lists(st.sampled_from(MARKUP), min_size=4, max_size=20).map("".join), st.data())
def test_leaked_markup_means_the_same_in_any_pieces(model, text, data):
    assert said(split(data, text), model) == said([text], model) == said(text, model)


@pytest.mark.parametrize("opening", ["", "`", '<tool_call>{"', "<tool_call><function=read>", MARKUP[1] + MARKUP[2]])
def test_a_model_that_repeats_itself_does_not_hold_up_the_editor(opening, request):
    gc.disable()  # One collection in the test's own process takes longer than is allowed here.
    request.addfinalizer(gc.enable)
    for piece in sized(["<parameter=file_path>", " "], MARKUP):
        stream = ChatStream(endpoint_of("compatible/any"), TOOLS)
        for text in (opening, *[piece * 10] * 150, "</function></tool_call>\n"):
            started = time.thread_time()
            stream.feed(saying(text))
            assert time.thread_time() - started < 0.2, piece


@pytest.mark.parametrize(
    "message",
    [
        {"id": 7, "method": "echo", "params": {"a": 1}},
        {"method": "$/cancelRequest", "params": {"id": 1}},
        {"id": "lsp-agent-1", "result": {"a": 1}},
        {"id": "lsp-agent-1", "error": {"code": 1, "message": "m", "data": 1}},
    ],
)
async def test_any_value_in_a_json_rpc_message_leaves_nobody_waiting(message):
    for body in mutations(message):
        sent = []
        connection = Connection(sent.append, lambda method, is_request: lambda params: None)
        asked = connection.request("ours")
        connection.feed(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        if body.startswith(b'{"id": 7, "method": "echo"'):
            assert b'"id":7' in sent[-1], body[:80]
        if body.startswith(b'{"id": "lsp-agent-1"'):
            assert asked.done(), body[:80]
        connection.close("Over.")
        assert isinstance(*await asyncio.gather(asked, return_exceptions=True), RpcError | msgspec.Raw)
