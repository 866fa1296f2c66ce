"""What a model or a user types to reach a tool or a prompt."""

import json

import pytest

from lsp_agent.agent.calls import read_call
from lsp_agent.agent.tool import Loose, Tool, ToolError
from lsp_agent.commands.host import CommandError
from lsp_agent.commands.mcp import prompt_arguments
from lsp_agent.models.messages import ToolCall, ToolSchema
from lsp_agent.tools.mcp.catalogue import Prompt
from lsp_agent.tools.ranking import ranked

TOOLS = [
    ToolSchema("mcp__hub__list_issues", "List the issues of a repository.", {}),
    ToolSchema("mcp__hub__createIssue", "Open a new one.", {"properties": {"milestone": {}}}),
    ToolSchema("mcp__sky__forecast", "获取天气预报", {"properties": 5}),
    ToolSchema("todo", "x" * 60 + "!", {}),
]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("creating an issue", [1, 0]),
        ("repositories", [0]),
        ("milestones", [1]),
        ("hub__(list|delete)", [0]),
        ("/^TO/", [3]),
        ("^(x+)+$", []),
        ("forecast [", [2]),
        ("天气", [2]),
        ('" NEAR( * -', []),
        ("", [0, 1, 2, 3]),
    ],
)
def test_search(query, found):
    assert ranked(query, TOOLS) == [TOOLS[index].name for index in found]


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("Paris", {"city": "Paris"}),
        ('"New York" it\'s a  "long" note', {"city": "New York", "note": 'it\'s a  "long" note'}),
        ("note='a b' Rome", {"city": "Rome", "note": "a b"}),
        (r"x=1 C:\dir", {"city": "x=1", "note": r"C:\dir"}),
        ("note=a", "It needs city"),
        ("city=a note=b c", "There is no argument for 'c'"),
    ],
)
def test_a_prompts_arguments(typed, values):
    prompt = Prompt("weather", "", {"city": True, "note": False})
    if isinstance(values, dict):
        assert prompt_arguments(prompt, typed) == values
    else:
        with pytest.raises(CommandError, match=values):
            prompt_arguments(prompt, typed)


def test_arguments_are_checked_against_a_raw_schema():
    def read(schema, **values):
        tools = {"raw": Tool("raw", "", Loose, None, parameters=schema)}
        return read_call(ToolCall("id", "raw", json.dumps(values)), tools).arguments.values

    schema = {"properties": {"n": {"type": "integer"}, "m": {"type": ["string", "null"]}}}
    assert read(schema, n=1, m=None) == {"n": 1, "m": None}
    assert read(schema, n=None) == {}
    with pytest.raises(ToolError, match=r"`n` is wrong: 'x' is not of type 'integer'\. raw takes"):
        read(schema, n="x")
    with pytest.raises(ToolError, match="its schema is faulty"):
        read({"$ref": "#/nowhere"})
