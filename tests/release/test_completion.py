"""Completion in the real shells."""

import os
from pathlib import Path

import pytest

from tests.rig.project import EXECUTABLE, real_program
from tests.rig.terminal import Terminal

SHELLS = {
    "bash": (".bashrc", 'eval "$(lsp-agent completion bash)"'),
    "zsh": (".zshrc", 'autoload -U compinit; compinit -u\neval "$(lsp-agent completion zsh)"'),
    "fish": (".config/fish/config.fish", "lsp-agent completion fish | source"),
}
COMPLETED = {
    "doc": "doctor",
    "--mode yo": "--mode yolo",
    "setup he": "setup helix",
    "sessions exp": "sessions export",
    "tasks run-d": "tasks run-due",
    "tasks add Go --gate-t": "tasks add Go --gate-timeout",
    "tasks add --sandbox rea": "tasks add --sandbox read-only",
    "check pri": "check prices.py",
    "fix --cwd sou": "fix --cwd sources",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_values_and_paths(project, shell):
    name, lines = SHELLS[shell]
    (project.home / name).parent.mkdir(parents=True, exist_ok=True)
    (project.home / name).write_text(f"{lines}\necho Ready\n")
    # Without this folder, fish starts to read every manual page.
    (project.home / ".cache/fish/generated_completions").mkdir(parents=True)
    project.write({"prices.py": "", "sources/a.py": "", "sound.txt": ""})
    path = os.pathsep.join([str(Path(EXECUTABLE).parent), project.environment["PATH"]])
    environment = project.environment | {"PATH": path}
    # Wide enough for a prompt that shows the folder.
    with Terminal([real_program(shell), "-i"], cwd=project.root, environment=environment, columns=400) as tty:
        tty.wait_for("Ready")
        for typed, whole in COMPLETED.items():
            tty.type(f"lsp-agent {typed}")
            tty.press("Tab")
            tty.wait_for(f"lsp-agent {whole}", timeout=10)
            tty.press("C-u")
