import json
import os
import sys
from pathlib import Path

import pytest

from tests.rig.project import REPOSITORY, real_program


@pytest.fixture
def declare(project):
    """Write the user's own mcp.json."""
    project.configure("check_edits = false")
    return lambda **servers: (project.home / "state/mcp.json").write_text(json.dumps({"mcpServers": servers}))


@pytest.fixture
def log(project):
    (project.home / "log").touch()
    return project.home / "log"


@pytest.fixture
def odd(log):
    """Make an entry for the rig's server."""
    script = str(REPOSITORY / "tests/rig/mcp_server.py")
    return lambda **env: {"command": sys.executable, "args": ["-SI", script], "env": {"LOG": str(log), **env}}


@pytest.fixture
def node(project):
    project.environment["PATH"] += os.pathsep + str(Path(real_program("node")).parent)
