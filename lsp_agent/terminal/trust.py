"""`lsp-agent trust`: say what a project would get to run, and record the user's answer."""

from pathlib import Path

from lsp_agent.config.layers import load_configuration
from lsp_agent.config.trust import revoke_trust
from lsp_agent.runtime.project import Project
from lsp_agent.terminal.answers import confirm
from lsp_agent.terminal.output import say
from lsp_agent.workspace.files import Workspace


async def run_trust(root: Path, *, yes: bool, revoke: bool) -> int:
    if revoke:
        revoke_trust(root)
        say(f"{root} is not trusted.")
        return 0
    configuration = load_configuration(root)
    async with Project(Workspace(root)) as project:
        await project.configure(configuration.settings)
        await project.scan.refresh()
    question = project.trust_question(configuration.project)
    say(f"{question.title} {question.reason}.\n{question.detail}".rstrip())
    if not yes and not confirm("Trust it?"):
        return 1
    configuration.project.trust()
    say("Trusted.")
    return 0
