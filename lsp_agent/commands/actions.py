"""The code actions, and the text that tells the model what the user pointed at."""

from collections.abc import Sequence
from pathlib import Path

from lsp_agent.commands.host import CommandError
from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.language.findings import list_errors
from lsp_agent.text.matching import numbered
from lsp_agent.workspace.files import Workspace

ACTIONS = {
    "fix": "Fix the problems in this code.",
    "explain": "Explain this code. Change nothing.",
    "document": "Document this code, in the style of the project.",
    "test": "Write tests for this code, in the style of the project's tests, and run them.",
    "refactor": "Refactor this code to be clearer, without changing what it does.",
}
_MAX_QUOTED_CHARACTERS = 20_000


def action_prompt(action: str | None, instruction: str | None) -> str:
    if action is not None and action not in ACTIONS:
        raise CommandError(f"There is no action {action!r}. The actions are: {', '.join(ACTIONS)}.")
    asked = ACTIONS[action or "fix"] if action or not instruction else None
    return "\n".join(filter(None, [asked, instruction]))


def quote(workspace: Workspace, path: Path, lines: range | None, problems: Sequence[Diagnostic] = ()) -> str:
    """A file, or some of its lines. What is secret or too long is only named, for the model to read."""
    name = workspace.name(path)
    if (document := workspace.read(path)) is None:
        raise CommandError(f"{name} does not exist.")
    lines = range(len(document.plain_lines)) if lines is None else lines
    heading = f"The user points at {name}, lines {lines.start + 1}-{lines.stop}"
    text = numbered(document.plain_lines[lines.start : lines.stop], lines.start + 1)
    if workspace.withholds(path) or len(text) > _MAX_QUOTED_CHARACTERS:
        return f"<context>{heading}.</context>"
    here = [problem for problem in problems if problem.position.line in lines]
    reported = f"\nThe language servers report:\n{list_errors(here, workspace)}" if here else ""
    return f"<context>\n{heading}:\n{text}{reported}\n</context>"
