import json
import sys

import pytest

from tests.rig.project import REPOSITORY

pytest.register_assert_rewrite("tests.faults.work")


@pytest.fixture
def mcp_server(project):
    """The rig's, under the name `odd`."""
    script = str(REPOSITORY / "tests/rig/mcp_server.py")
    entry = {"command": sys.executable, "args": ["-SI", script], "env": {"LOG": str(project.home / "mcp.log")}}
    (project.home / "state").mkdir(exist_ok=True)
    (project.home / "state/mcp.json").write_text(json.dumps({"mcpServers": {"odd": entry}}))


@pytest.fixture
def temp(project):
    (folder := project.home / "tmp").mkdir()
    project.environment["TMPDIR"] = str(folder)
    return folder
