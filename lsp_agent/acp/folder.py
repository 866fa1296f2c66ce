"""What the sessions in one folder share: its files and language servers. Each has its own mode, model and guard."""

from pathlib import Path

from lsp_agent.runtime.project import Project
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.workspace.files import Workspace


class Folder:
    def __init__(self, root: Path) -> None:
        self.project = Project(Workspace(root))
        self.clean: dict[Path, int] = {}
        """Kept by `ClientEditor`."""
        self.users: list[Sessions] = []

    def admit(self, sessions: Sessions) -> None:
        self.users.append(sessions)
        self.project.workspace.withholds = self._withholds

    def release_buffers(self) -> None:
        """Between turns nothing keeps them up to date, and other instances would take them for unsaved for good."""
        if not any(sessions.working for sessions in self.users):
            for uri in list(self.project.workspace.by_uri):
                self.project.workspace.close(uri)

    def _withholds(self, file: Path | str, approved: Path | None = None) -> bool:
        """Each session learns of a new rule at its own time."""
        return any(sessions.services.guard.policy.files.withholds(file, approved) for sessions in self.users)
