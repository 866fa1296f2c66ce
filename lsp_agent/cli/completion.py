"""`lsp-agent completion SHELL`: a script made from the grammar. Pressing Tab starts nothing of ours."""

import argparse
from typing import Any, get_args

import shtab

from lsp_agent.cli.arguments import build_parser
from lsp_agent.cli.tasks import build_tasks_parser
from lsp_agent.config.settings import Mode, SandboxKind

_BY_METAVAR: dict[str, dict[str, Any]] = {
    "DIR": {"complete": shtab.DIRECTORY},
    "PATH": {"complete": shtab.FILE},
    "MODE": {"choices": get_args(Mode)},
    "KIND": {"choices": get_args(SandboxKind)},
}


async def run_completion(shell: str) -> int:
    print(shtab.complete(_annotated(build_parser()), shell))
    return 0


def _annotated(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    """With what the grammar leaves for later, to keep the start fast: the values of settings, and all of `tasks`."""
    for action in parser._actions:
        vars(action).update(_BY_METAVAR.get(str(action.metavar), {}))
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                action.choices[name] = _annotated(build_tasks_parser() if name == "tasks" else command)
    return parser
