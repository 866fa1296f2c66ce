import os
from pathlib import Path

import pytest

from tests.rig.project import EXECUTABLE
from tests.rig.terminal import Terminal


@pytest.fixture
def snapshot():
    """Compares text with a file in `snapshots`. UPDATE_SNAPSHOTS=1 writes the file instead."""

    def compare(name, text):
        file = Path(__file__).with_name("snapshots") / f"{name}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            file.write_text(f"{text}\n", encoding="utf-8")
        assert f"{text}\n" == file.read_text(encoding="utf-8")

    return compare


@pytest.fixture
def chat(project):
    """The real command in tmux, once it shows its status line."""
    terminals = []

    def start(*arguments, variables=None, ready=" mode", columns=80, rows=30):
        environment = project.environment | (variables or {})
        terminals.append(
            Terminal([EXECUTABLE, *arguments], cwd=project.root, environment=environment, columns=columns, rows=rows)
        )
        terminals[-1].wait_for(ready)
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()
