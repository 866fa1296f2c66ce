import os
from pathlib import Path

import pytest

from tests.rig.project import EXECUTABLE, real_program
from tests.rig.terminal import Terminal


@pytest.fixture
def helix(project):
    """The real Helix, set up by `lsp-agent setup helix`."""
    terminals = []

    def start(file, **size):
        assert project.run("setup", "helix", "--yes").returncode == 0
        (project / ".git").mkdir(exist_ok=True)
        path = os.pathsep.join([str(Path(EXECUTABLE).parent), project.environment["PATH"]])
        environment = project.environment | {"PATH": path}
        terminals.append(Terminal([real_program("hx"), file], cwd=project.root, environment=environment, **size))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()
