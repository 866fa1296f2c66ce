"""What became of a file's errors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit

Tier = Literal["server", "model"]


class Fix(NamedTuple):
    title: str
    tier: Tier
    edit: FileEdit
    errors: list[Diagnostic]
    """Those that it removes, in the text before it."""
    revived: Sequence[Diagnostic] = ()
    """Old errors, here or in dependents, that were hidden while the import that it restores was missing."""


class Left(NamedTuple):
    errors: list[Diagnostic]
    reason: str
    choices: tuple[Fix, ...] = ()
    """Each is verified, and only the user knows which is meant."""
    wants_model: bool = False
    """No model was asked, and one might have helped."""


@dataclass
class Outcome:
    path: Path
    before: Document
    after: Document
    fixes: list[Fix] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)
    rejections: list[str] = field(default_factory=list)
    """Why each of the model's proposals that failed did so."""

    @property
    def edit(self) -> FileEdit:
        return FileEdit(self.path, self.before, self.after)
