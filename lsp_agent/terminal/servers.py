"""`lsp-agent servers`: which language servers this project gets, and the state of each."""

import os
from pathlib import Path

from lsp_agent.config.layers import load_configuration
from lsp_agent.language.placement import Key, Launch
from lsp_agent.language.provisioning import install
from lsp_agent.language.server import LanguageServer
from lsp_agent.runtime.project import Project
from lsp_agent.system.programs import find_program
from lsp_agent.terminal.output import Row, say, section, warn
from lsp_agent.workspace.files import Workspace

_MAX_STARTED = 20


async def examine_servers(project: Project) -> tuple[list[Row], list[str]]:
    """Starts those that the project's files get. Returns a row for each, and what is wrong."""
    pool, workspace = project.pool, project.workspace
    await project.scan.refresh()
    # Python's are installed with us, and the user has named the chosen, so those are shown for any project.
    files = [*map(Path, sorted(project.scan.files, key=lambda file: file.count(os.sep)))]
    files += [] if any(path.suffix == ".py" for path in files) else [workspace.root / "any.py"]
    files += [workspace.root / f"any{spec.extensions[0]}" for spec in pool.placement.specs if spec.chosen]
    wanted: dict[Key, tuple[Launch, Path]] = {}
    for path in files:
        for launch in pool.placement.launches(path):
            wanted.setdefault(launch.key, (launch, path))
    rows: list[Row] = []
    problems = []
    for launch, path in list(wanted.values())[:_MAX_STARTED]:
        server, spec = pool.server(launch, path), launch.spec
        await server.settled()
        if server.failure and (spec.tested or spec.chosen):
            problems.append(server.failure)
        notes = [
            launch.toolchain.description and f"with {launch.toolchain.description}",
            launch.restrictions and not server.failure and "restricted until trusted",
            not spec.tested and "untested",
        ]
        rows.append(
            (
                spec.name,
                workspace.name(launch.root),
                str(server.program or "-"),
                "; ".join(map(str, filter(None, [_state(server), *notes]))),
            )
        )
    return rows, list(dict.fromkeys(problems))


def _state(server: LanguageServer) -> str:
    if server.launch.waits_for_trust:
        return "waits for trust"
    if server.failure:
        return "not installed" if server.launch.obstacle else "does not start"
    return f"starts, version {server.version}" if server.version else "starts"


async def run_servers(root: Path) -> int:
    project = Project(Workspace(root))
    try:
        await project.configure(load_configuration(root).settings)
        rows, problems = await examine_servers(project)
        environment = await project.processes.environment()
    finally:
        await project.close()
    section("In this project", [("server", "root", "program", "state"), *rows])
    others = [spec for spec in project.pool.placement.specs if spec.name not in {row[0] for row in rows}]
    section(
        "Not needed here",
        [
            (
                spec.name,
                " ".join(spec.extensions),
                ("installed" if find_program(spec.command[0], environment) else "not installed")
                + ("" if spec.tested else "; untested"),
            )
            for spec in others
        ],
    )
    if problems:
        section("To fix", [(f"- {problem}",) for problem in problems])
    return 1 if problems else 0


async def run_install(root: Path, language: str) -> int:
    project = Project(Workspace(root))
    try:
        say(f"Installed {await install(language, project.processes, warn)}.")
    finally:
        await project.close()
    return 0
