"""Read a file that goes into the prompt without anybody asking for it.

It may be a link or an import in a project from anyone. So it is read only if the model could read it unasked.
"""

import os
from pathlib import Path
from typing import NamedTuple

from lsp_agent.guard.actions import Stance
from lsp_agent.guard.file_policy import FilePolicy
from lsp_agent.models.keys import without_keys
from lsp_agent.workspace.files import FileError, Workspace


class Fault(NamedTuple):
    path: Path
    line: int
    """From 1."""
    message: str
    fatal: bool = False
    """The file is not used at all."""
    among_others: bool = False
    """It does not show in the file's text alone, as a duplicate name does not."""

    def describe(self, workspace: Workspace) -> str:
        return f"{workspace.name(self.path)}:{self.line}: {self.message}"


class Reader(NamedTuple):
    workspace: Workspace
    policy: FilePolicy

    def read(self, path: Path, inside: Path | None) -> str:
        """Takes a canonical path, and the project's folder unless the user's own file leads there. Raises FileError."""
        name = self.workspace.name(path)
        if self.policy.withholds(path) or ".git" in path.parts:
            raise FileError(f"{name} is not loaded, as it may hold secrets or a rule restricts it.")
        if inside and not path.is_relative_to(inside):
            verdict = self.policy.judge_read(path, Stance("agent", plan_file=Path()))
            if verdict.answer != "allow":
                remedy = "".join(f" To load it: /permissions allow {rule}" for rule in verdict.remember)
                raise FileError(f"{name} is not loaded, as it is outside the project.{remedy}")
        document = self.workspace.read(path)
        return without_keys(document.plain) if document else ""

    def exists(self, path: Path) -> bool:
        return path in self.workspace.buffers or os.path.isfile(path)
