"""Every front end words a question, and reads a typed answer, in the same way."""

from pathlib import Path

import pytest

from lsp_agent.guard.questions import Answer, Option, Question
from lsp_agent.lsp.asking import asked

ALLOW_OR_REJECT = Option("allow", "Allow"), Option("reject", "Reject")
COLOURS = Option("1", "Red"), Option("2", "Blue")


@pytest.mark.parametrize(
    ("options", "typed", "answer"),
    [
        (ALLOW_OR_REJECT, " Yes\n", Answer("allow")),
        (ALLOW_OR_REJECT, "2", Answer("reject")),
        (ALLOW_OR_REJECT, "yes, but later", Answer("reject", "yes, but later")),
        (COLOURS, "2", Answer("2")),
        (COLOURS, "3", Answer("reject", "3")),
        (COLOURS, "no", Answer("reject", "no")),
    ],
)
def test_a_typed_answer(options, typed, answer):
    assert Question("question", "Well?", options).read(typed) == answer


@pytest.mark.parametrize(
    ("tool", "detail", "paths", "language", "words"),
    [
        ("edit", "--- a/a", (Path("a"),), "diff", "Allow edit?"),
        ("bash", "--- a/a", (), "bash", "Run this command?"),
        ("mcp__mail__send", "{}", (), "", "Allow mcp__mail__send?"),
    ],
)
def test_only_a_command_is_called_one(tool, detail, paths, language, words):
    question = Question("permission", tool, ALLOW_OR_REJECT, "", detail, tool, paths)
    assert (question.language, asked(question)) == (language, words)
