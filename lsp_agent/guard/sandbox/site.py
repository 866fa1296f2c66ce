"""Where the sandbox stands: the workspace, a folder of its own, and the programs that it may rely on."""

import hashlib
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from lsp_agent.guard.sandbox.layout import is_within
from lsp_agent.system.processes import Processes
from lsp_agent.system.programs import find_programs


@dataclass(frozen=True)
class Site:
    root: str
    temp: str
    processes: Processes
    environment: Mapping[str, str]

    @property
    def store(self) -> str:
        """Holds the temp folder, and files of ours that commands may read but not write."""
        return os.path.dirname(self.temp)

    def keep(self, content: bytes) -> str:
        """A file in the store. It is named for its content, so that it never changes under a running command."""
        path = os.path.join(self.store, hashlib.sha256(content).hexdigest()[:16])
        if not os.path.exists(path):
            with open(path, "wb") as file:
                file.write(content)
        return path

    def program(self, name: str) -> str:
        """The system's copy if it has one, and never one that a project or a command could have put there."""
        for path in find_programs(name, {"PATH": os.pathsep.join(["/usr/bin", self.environment.get("PATH", "")])}):
            if self.root == "/" or not any(is_within(form, self.root) for form in (str(path), os.path.realpath(path))):
                return str(path)
        raise FileNotFoundError(f"{name} is not installed")

    @staticmethod
    def python(source: str) -> list[str]:
        """Our own interpreter, out of reach of any virtual environment, which may be the project's."""
        return [_PYTHON, "-I", "-S", "-c", source]


_PYTHON = os.path.realpath(sys.executable)
