"""`lsp-agent servers`: which language servers this project gets, and the state of each."""

from pathlib import Path

from lsp_agent.config.layers import load_configuration
from lsp_agent.language.provisioning import install
from lsp_agent.runtime.project import Project
from lsp_agent.runtime.server_trials import examine_servers
from lsp_agent.system.programs import find_program
from lsp_agent.terminal.output import say, section, warn
from lsp_agent.text.tables import Row
from lsp_agent.workspace.files import Workspace


async def run_servers(root: Path) -> int:
    async with Project(Workspace(root)) as project:
        await project.configure(load_configuration(root).settings)
        rows, problems = await examine_servers(project)
        environment = await project.processes.environment()
    section("In this project", [("server", "root", "program", "state"), *rows])
    needed, others = {row[0] for row in rows}, list[Row]()
    for spec in project.pool.placement.specs:
        if spec.name not in needed:
            state = "installed" if find_program(spec.command[0], environment) else "not installed"
            others.append((spec.name, " ".join(spec.extensions), state if spec.tested else f"{state}; untested"))
    section("Not needed here", others)
    if problems:
        section("To fix", [(f"- {problem}",) for problem in problems])
    return 1 if problems else 0


async def run_install(root: Path, language: str) -> int:
    async with Project(Workspace(root)) as project:
        say(f"Installed {await install(language, project.processes, warn)}.")
    return 0
