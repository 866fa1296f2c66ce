"""`lsp-agent trust`: say what a project would get to run, and record the user's answer."""

import sys
from pathlib import Path

from lsp_agent.config.layers import load_configuration
from lsp_agent.config.trust import revoke_trust
from lsp_agent.runtime.project import Project
from lsp_agent.system.errors import ExplainedError
from lsp_agent.terminal.output import say, warn
from lsp_agent.workspace.files import Workspace


async def run_trust(root: Path, *, yes: bool, revoke: bool) -> int:
    if revoke:
        revoke_trust(root)
        say(f"{root} is not trusted.")
        return 0
    configuration, project = load_configuration(root), Project(Workspace(root))
    try:
        await project.configure(configuration.settings)
        await project.scan.refresh()
    finally:
        await project.close()
    question = project.trust_question(configuration.project)
    say(f"{question.title} {question.reason}.\n{question.detail}".rstrip())
    if not yes:
        if not sys.stdin.isatty():
            raise ExplainedError("There is no terminal to ask on. Pass --yes to trust it.")
        warn("Trust it? [y/N] ", end="")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            return 1
    configuration.project.trust()
    say("Trusted.")
    return 0
