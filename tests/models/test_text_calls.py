"""Calls and reasoning that open models write as text. All are synthetic, after their chat templates."""

import json

import pytest

from lsp_agent.models.messages import ToolSchema
from tests.models.wire import decode

TOOLS = [ToolSchema("read", "", {"properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}})]
JSON = '{"name": "read", "arguments": {"path": "7", "limit": 40}}'
XML = "<function=read>\n<parameter=path>\n7\n</parameter>\n<parameter=limit>\n40\n</parameter>\n</function>"
READ = ("read", {"path": "7", "limit": 40})


def heal(text, model="ollama/any"):
    """The result, which must not depend on how the text is cut into deltas."""
    outcomes = []
    for pieces in [list(text), *([text[:at], text[at:]] for at in range(0, len(text), 3))]:
        choices = [*({"delta": {"content": piece}} for piece in pieces), {"finish_reason": "stop"}]
        body = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices).encode()
        response = decode(body, model=model, tools=TOOLS)[0]
        calls = [(call.name, _parsed(call.arguments)) for call in response.message.calls]
        outcomes.append((response.message.reasoning, response.message.text, calls, response.truncated))
    assert all(outcome == outcomes[0] for outcome in outcomes)
    return outcomes[0]


def _parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


@pytest.mark.parametrize(
    ("written", "text", "calls"),
    [
        (f"Look.\n<tool_call>\n{JSON}\n</tool_call>\n<tool_call>{XML}</tool_call>\n", "Look.\n", [READ, READ]),
        (f"<tool_call>{JSON}", "", [READ]),
        (JSON, "", [READ]),
        (f"{JSON}\n{JSON}", "", [READ, READ]),
        (f"```json\n[\n  {JSON}\n]\n```", "", [READ]),
        (JSON.replace("arguments", "parameters"), "", [READ]),
        (f'{{"type": "function", "function": {JSON}}}', "", [READ]),
        (
            '<tool_call>{"name": "read", "arguments": {"path": "\\"</tool_call>\n"}}</tool_call>',
            "",
            [("read", {"path": '"</tool_call>\n'})],
        ),
        ('<tool_call>{"name": "read", "arguments": {"path": oops}}</tool_call>', "", [("read", '{"path": oops}')]),
    ],
)
def test_calls(written, text, calls):
    assert heal(written) == ("", text, calls, False)


@pytest.mark.parametrize(
    "text",
    [
        f"Like this:\n```\n<tool_call>{JSON}</tool_call>\n```",
        f"Write `<tool_call>{JSON}</tool_call>`.",
        "The <tool_call> tag opens a call, and </tool_call> closes it.",
        "The <tool_call> tag opens a call.",
        f"A call looks like {JSON}",
        f"{JSON} is how a call looks.",
        JSON.replace("read", "shop"),
        '{"name": "read", "version": "1.0", "arguments": {}}',
        "```python\nx = 1\n```",
        "a < b, and <think> is a tag <tool",
    ],
)
def test_what_is_only_text_arrives_whole(text):
    assert heal(text) == ("", text, [], False)


def test_a_call_that_is_cut_off_does_not_run():
    assert heal(f"Look.<tool_call>{JSON[:-9]}") == ("", "Look.", [], True)


def test_think_tags_hold_reasoning_in_which_no_call_is_made():
    thought = f"Perhaps <tool_call>{JSON}</tool_call>"
    assert heal(f"\n<think>{thought}</think>\n\n{JSON}") == (thought, "", [READ], False)


def test_a_makers_own_models_are_taken_at_their_word():
    assert heal(JSON, "deepseek/deepseek-flash") == ("", JSON, [], False)
