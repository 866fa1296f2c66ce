"""Try out the language servers that a project gets."""

import os
from pathlib import Path

from lsp_agent.language.placement import Key, Launch
from lsp_agent.language.server import LanguageServer
from lsp_agent.runtime.project import Project
from lsp_agent.text.tables import Row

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
