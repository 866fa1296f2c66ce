"""A project folder, and an environment in which the product can reach nothing but the scripted model."""

import json
import os
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from tests.rig.forking import Forked

REPOSITORY = Path(__file__).parents[2]
SHARED = REPOSITORY.parent / "shared"
EXECUTABLE = str(Forked())


def shared_file(name):
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is absent")
    return SHARED / name


def real_program(name):
    """Under CI every editor and server is installed, so a missing one is a failure."""
    found = shutil.which(name)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
    return found


class Project:
    def __init__(self, base, model):
        self.root, self.home = base / "project", base / "home"
        self.root.mkdir()
        self.home.mkdir()
        self.program = Forked()
        self.environment = {
            "PATH": os.pathsep.join(["/usr/bin", "/bin"]),
            "HOME": str(self.home),
            "LSP_AGENT_HOME": str(self.home / "state"),
            "LSP_AGENT_BASE_URL": model.base_url,
            "LSP_AGENT_API_KEY": model.key,
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={self.home}/bus",
        }

    def __truediv__(self, name):
        return self.root / name

    def write(self, files):
        """Text is dedented; bytes are written as they are."""
        for name, content in files.items():
            (self / name).parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            (self / name).write_bytes(data)

    def read(self, name):
        return (self / name).read_bytes().decode()

    def configure(self, toml):
        (self.home / "state").mkdir(exist_ok=True)
        (self.home / "state" / "config.toml").write_text(textwrap.dedent(toml))

    def start(self, *arguments):
        return subprocess.Popen(
            [self.program, *map(str, arguments)],
            cwd=self.root,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def run(self, *arguments, stdin=""):
        with self.start(*arguments) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout=100)
            finally:
                process.kill()
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def ask(self, *arguments, prompt="Go."):
        """One headless turn. Returns its JSON, with the exit code under `code`."""
        finished = self.run("-p", prompt, "--output-format", "json", *arguments)
        assert finished.stdout, finished.stderr
        return json.loads(finished.stdout) | {"code": finished.returncode}
