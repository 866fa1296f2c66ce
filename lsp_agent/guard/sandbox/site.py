"""Where the sandbox stands: the workspace, a folder of its own, and the programs that it may rely on."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lsp_agent.guard.sandbox.grant import Saves
from lsp_agent.guard.sandbox.layout import Layout, is_within
from lsp_agent.system.paths import state_folder
from lsp_agent.system.processes import Processes
from lsp_agent.system.programs import find_programs


@dataclass(frozen=True)
class Site:
    root: str
    temp: str
    processes: Processes
    environment: Mapping[str, str]
    saved_since: Saves

    @property
    def store(self) -> str:
        """Holds the temp folder, and files of ours that commands may read but not write."""
        return os.path.dirname(self.temp)

    @property
    def home(self) -> str:
        return self.environment.get("HOME") or os.path.expanduser("~")

    @property
    def config(self) -> str:
        return self.environment.get("XDG_CONFIG_HOME") or f"{self.home}/.config"

    @cached_property
    def state(self) -> str:
        """What lasts from one run in this workspace to the next."""
        return os.path.join(os.path.realpath(state_folder()), "sandbox", _digest(os.fsencode(self.root)))

    def create(self) -> None:
        os.mkdir(self.store, 0o700)
        os.mkdir(self.temp)

    def layout(self, *, network: bool = False) -> Layout:
        """The least that a command gets."""
        layout = Layout(network=network)
        layout.give("read", [self.root, self.store])
        return layout

    def keep(self, content: bytes) -> str:
        """A file in the store. It is named for its content, so that it never changes under a running command."""
        path = os.path.join(self.store, _digest(content))
        if not os.path.exists(path):
            with open(path, "wb") as file:
                file.write(content)
        return path

    def program(self, name: str) -> str:
        """The system's copy if it has one, and never one that a project or a command could have put there."""
        for path in find_programs(name, {"PATH": os.pathsep.join(["/usr/bin", self.environment.get("PATH", "")])}):
            if not any(is_within(form, self.root) for form in (str(path), os.path.realpath(path))):
                return str(path)
        raise FileNotFoundError(f"{name} is not installed")


def place_to_keep(path: str, state: str) -> Path:
    """For what is taken out of the workspace. Nothing there is ever removed."""
    os.makedirs(state, 0o700, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="kept-", dir=state), os.path.basename(path))


def remove_store(store: str) -> None:
    """Commands leave read-only folders behind, as Go does with its modules."""
    for folder, inner, _ in os.walk(store):
        for path in (os.path.join(folder, name) for name in inner):
            with contextlib.suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
    shutil.rmtree(store, ignore_errors=True)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
