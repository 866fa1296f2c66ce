"""The code actions, and which of them suit a place in a file. Listing them must not load the agent."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from lsp_agent.system.errors import ExplainedError

Cue = Literal["problem", "stub", "order", "question"]
"""Something in the code that calls for an action."""

_BODY_LINES = 12
_COMMENT = r"(?:#|//|--|/\*|<!--|;|%|^\s*\*)"
_STUB = re.compile(
    r"(?:^|:)\s*(?:pass|\.\.\.)\s*(?:#.*)?$|raise NotImplementedError|\b(?:todo|unimplemented)!\("
    r"|(?:panic|throw new \w+)\(.*(?i:todo|(?:not |un)implemented)"
)
_MARKS: dict[Cue, re.Pattern[str]] = {
    "order": re.compile(rf"{_COMMENT}.*\bAI!"),
    "question": re.compile(rf"{_COMMENT}.*\bAI\?"),
}
# A minified file has no comments or stubs, and searching its lines would hold up the editor.
_LONGEST_LINE = 1000
_LINES_SEARCHED = 2000


class Action(NamedTuple):
    title: str
    prompt: str
    kind: str = ""
    """LSP's, by which editors group and filter."""
    cue: Cue | None = None
    edits: bool = True
    """Whether choosing it approves edits to the file."""


ACTIONS = {
    "fix": Action("Fix this", "Fix the problems in this code.", "quickfix", "problem"),
    "comment": Action(
        "Do what the comment says", "Do what the `AI!` comment says, and remove that comment.", "quickfix", "order"
    ),
    "answer": Action("Answer the comment", "Answer the `AI?` comment. Change nothing.", "quickfix", "question", False),
    "implement": Action("Implement this stub", "Implement this stub.", "quickfix", "stub"),
    "explain": Action("Explain", "Explain this code. Change nothing.", edits=False),
    "document": Action("Document", "Document this code, in the style of the project.", "refactor.rewrite"),
    "refactor": Action(
        "Refactor", "Refactor this code to be clearer, without changing what it does.", "refactor.rewrite"
    ),
    "test": Action("Write tests", "Write tests for this code, in the style of the project's tests, and run them."),
}


def all_actions(own: Mapping[str, str]) -> dict[str, Action]:
    """A user's action that has the name of one of ours replaces its prompt."""
    return ACTIONS | {name: ACTIONS.get(name, Action(name, ""))._replace(prompt=text) for name, text in own.items()}


def chosen_action(own: Mapping[str, str], name: str | None, instruction: str | None) -> Action:
    if name is None and instruction:
        return Action("", instruction)
    actions = all_actions(own)
    if (action := actions.get(name or "fix")) is None:
        raise ExplainedError(f"There is no action {name!r}. The actions are: {', '.join(actions)}.")
    return action._replace(prompt=f"{action.prompt}\n{instruction or ''}".strip())


def cues_in(lines: Sequence[str], span: range) -> set[Cue]:
    """A comment counts from the line below it too, and a stub from the head of its function."""
    span = span[:_LINES_SEARCHED]
    near = [line[:_LONGEST_LINE] for line in lines[max(span.start - 1, 0) : span.stop]]
    cues = {cue for cue, mark in _MARKS.items() if any(map(mark.search, near))}
    selected = lines[span.start : span.stop]
    depth = _indentation(selected[-1]) if selected else 0
    below = lines[span.stop : span.stop + _BODY_LINES]
    body = takewhile(lambda line: not line.strip() or _indentation(line) > depth, below)
    is_stub = any(_STUB.search(line[:_LONGEST_LINE]) for line in (*selected, *body))
    return cues | {"stub"} if is_stub else cues


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
