"""`lsp-agent trust`: say what a project would get to run, and record the user's answer."""

import sys
from pathlib import Path

from lsp_agent.config.layers import load_configuration
from lsp_agent.config.trust import PROJECT_FILE, grant_trust, project_settings, revoke_trust
from lsp_agent.runtime.project import Project
from lsp_agent.system.errors import ExplainedError
from lsp_agent.terminal.output import say, warn
from lsp_agent.workspace.files import Workspace


async def run_trust(root: Path, *, yes: bool, revoke: bool) -> int:
    if revoke:
        revoke_trust(root)
        say(f"{root} is not trusted.")
        return 0
    settings = project_settings(root)
    project = Project(Workspace(root))
    try:
        await project.configure(load_configuration(root).settings)
        await project.scan.refresh()
    finally:
        await project.close()
    specs = {
        each.spec.name: each.spec for file in project.scan.files for each in project.pool.placement.launches(Path(file))
    }
    say(f"Trusting {root} lets language servers run code from it, now and after it changes.")
    for spec in specs.values():
        if spec.runs_project_code:
            say(f"  {spec.name}: {spec.runs_project_code}")
    if settings:
        say(f"All of {PROJECT_FILE} then applies, until that file changes:")
        say("\n".join(f"  {line}" for line in settings.decode("utf-8-sig", "replace").splitlines()))
    if not yes:
        if not sys.stdin.isatty():
            raise ExplainedError("There is no terminal to ask on. Pass --yes to trust it.")
        warn("Trust it? [y/N] ", end="")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            return 1
    grant_trust(root, settings)
    say("Trusted.")
    return 0
