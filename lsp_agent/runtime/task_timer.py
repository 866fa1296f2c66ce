"""While a server runs, start the project's tasks as they fall due.

They run in a process of their own, so they never hold the editor up, and a server that has none imports nothing for
them. If the server ends first, they are interrupted, and the next runner carries on.
"""

import asyncio
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from lsp_agent.runtime.project import Project
from lsp_agent.system.database import peek

_SECONDS = 60


async def run_tasks_when_due(project: Project, tell: Callable[[str], None]) -> None:
    root, processes = project.workspace.root, project.processes
    # Without -P, Python would import from the working folder.
    command: list[str | Path] = [sys.executable, "-P", "-m", "lsp_agent", "tasks", "run-due", "--here", "--cwd", root]
    while True:
        if await asyncio.to_thread(_is_any_due, root):
            # This child is lsp-agent itself, so it gets the keys, and keeps them from its own children.
            variables = {**os.environ, **await processes.environment()}
            finished = await processes.run(command, Path(os.curdir), variables=variables)
            for outcome in finished.stdout.decode(errors="replace").splitlines():
                tell(f"lsp-agent: task {outcome}")
            if finished.stderr:
                tell(finished.stderr.decode(errors="replace"))
        await asyncio.sleep(_SECONDS - time.time() % _SECONDS)


def _is_any_due(root: Path) -> bool:
    query = "SELECT 1 FROM tasks WHERE root = ? AND due <= ?"
    return bool(peek(lambda database: database.execute(query, (os.fsencode(root), time.time())).fetchone()))
