"""All of these leaks are synthetic, built from published descriptions of the markup."""

import json

import pytest

from lsp_agent.models.messages import ToolSchema
from lsp_agent.models.wire.dsml import DsmlHealer
from lsp_agent.models.wire.pieces import HealedCall

TOOLS = [ToolSchema("read", "", {"properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}})]
INVOKE = (
    '<§invoke name="read">\n<§parameter name="path" string="true">a <b> & `c`\n```\n</§parameter>\n'
    '<§parameter name="limit" string="false">40</§parameter>\n</§invoke>\n'
)
READ = ("read", {"path": "a <b> & `c`\n```\n", "limit": 40})


def heal(text, marker="｜DSML｜"):
    """The result, which must not depend on how the text is cut into chunks."""
    text = text.replace("§", marker)
    outcomes = []
    for chunks in [list(text), *([text[:at], text[at:]] for at in range(len(text)))]:
        healer = DsmlHealer(TOOLS)
        pieces = [piece for chunk in chunks for piece in healer.feed(chunk)] + list(healer.close())
        calls = [(piece.name, json.loads(piece.arguments)) for piece in pieces if isinstance(piece, HealedCall)]
        outcomes.append(("".join(piece for piece in pieces if isinstance(piece, str)), calls, healer.cut_short))
    assert all(outcome == outcomes[0] for outcome in outcomes)
    return outcomes[0]


@pytest.mark.parametrize("marker", ["｜DSML｜", "｜DSML｜ ", "｜｜DSML｜｜ ", "|DSML|", "||DSML||", "‖DSML‖"])
@pytest.mark.parametrize("wrapper", ["tool_calls", "function_calls", "calls"])
def test_every_spelling(marker, wrapper):
    assert heal(f"Look.\n<§{wrapper}>\n{INVOKE}{INVOKE}</§{wrapper}>", marker) == ("Look.\n", [READ, READ], False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (INVOKE, ("", [READ], False)),
        (f"<§tool_calls>\n{INVOKE}", ("", [READ], False)),
        (f"{INVOKE}\nAnd then.", ("And then.", [READ], False)),
        ('<§invoke name="read">\n{"path": "a"}\n</§invoke>', ("", [("read", {"path": "a"})], False)),
        ('<§invoke name="read"></§invoke>', ("", [("read", {})], False)),
        (
            '<§invoke name="read"><§parameter name="path">7</§parameter>'
            '<§parameter name="limit">7</§parameter></§invoke>',
            ("", [("read", {"path": "7", "limit": 7})], False),
        ),
        ("Done.</§parameter>\n</§invoke>\n</§tool_calls>", ("Done.", [], False)),
        ('<§invoke name="read"><§parameter name="path" string="true">sr', ("", [], True)),
        (f"{INVOKE}<§invoke na", ("", [READ], True)),
        (f"```\ncode\n```\n{INVOKE}", ("```\ncode\n```\n", [READ], False)),
        (f"An odd ` or ``` mark.\n{INVOKE}", ("An odd ` or ``` mark.\n", [READ], False)),
    ],
    ids=[
        "no wrapper",
        "unclosed wrapper",
        "text after",
        "bare JSON",
        "no parameters",
        "no string attribute",
        "only closing tags",
        "cut in a value",
        "cut in a tag",
        "after a fence",
        "after a stray backtick",
    ],
)
def test_every_shape(text, expected):
    assert heal(text) == expected


QUOTED = '<§invoke name="read"><§parameter name="path" string="true">a</§parameter></§invoke>'


@pytest.mark.parametrize(
    "text",
    [
        f"It looks like this:\n```xml\n{QUOTED}\n```\nSee?",
        f"~~~\n{QUOTED}\n~~~",
        f"````\n```\n{QUOTED}\n```\n````",
        f"- item\n  ```\n  {QUOTED}\n  ```",
        f"```\n{QUOTED}",
        f"```markdown\n```xml\n<a/>\n```\n{QUOTED}\n```",
        f"```\n        ```\n{QUOTED}\n```",
        f"- ~~~\n  {QUOTED}\n  ~~~",
        f"Like so: ```xml\n{QUOTED}\n```",
        f"Indented:\n\n    {QUOTED}",
        f"<think>\nI could send\n{QUOTED}\n</think>No.",
        f"The tag `{QUOTED}` is markup.",
        "a < b, and <|x|> or <｜DS",
    ],
)
def test_a_quotation_stays_text(text):
    assert heal(text) == (text.replace("§", "｜DSML｜"), [], False)
