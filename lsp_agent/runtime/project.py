"""The files and their language servers: all that is needed without a model."""

from pathlib import Path
from typing import Self

from lsp_agent.config.settings import Settings
from lsp_agent.config.trust import ProjectFiles
from lsp_agent.config.wishes import wishes
from lsp_agent.guard.questions import Option, Question
from lsp_agent.language.client import Client
from lsp_agent.language.pool import ServerPool
from lsp_agent.models.keys import SECRET_VARIABLES
from lsp_agent.models.providers import guard_secrets
from lsp_agent.system.database import peek
from lsp_agent.system.processes import Processes
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.instances import Instances
from lsp_agent.workspace.journal import Journal
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search


class Project:
    def __init__(self, workspace: Workspace, client: Client | None = None) -> None:
        self.workspace = workspace
        self.processes = Processes(SECRET_VARIABLES)
        self.search = Search(workspace, self.processes)
        self.scan = DiskScan(workspace, self.search)
        self.instances = Instances(workspace)
        self.client = client or Client()
        self.pool = ServerPool(workspace, self.processes, self.client)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def configure(self, settings: Settings) -> None:
        self.keep_keys(settings)
        await self.pool.configure(settings)

    def keep_keys(self, settings: Settings) -> None:
        self.processes.withhold(guard_secrets(settings))

    def has_interrupted_change(self) -> bool:
        return bool(peek(lambda database: Journal(database, self.workspace, self.instances).interrupted()))

    def trust_question(self, files: ProjectFiles) -> Question:
        """It lists all that the project would get to run, going by the files that have been seen."""
        seen = [*map(Path, self.scan.files), *self.workspace.buffers]
        specs = {launch.spec.name: launch.spec for file in seen for launch in self.pool.placement.launches(file)}
        code = [f"  {spec.name}: {spec.runs_project_code}" for spec in specs.values() if spec.runs_project_code]
        lines = [*(["Language servers:"] if code else []), *code, *wishes(files)]
        reason = "Language servers may then run its code. Its settings and hooks apply, until they change"
        options = Option("allow", "Trust"), Option("reject", "Not now")
        return Question("trust", f"Trust {files.root}?", options, reason, "\n".join(lines))

    async def close(self) -> None:
        self.scan.close()
        self.instances.close()
        await self.pool.close()
        await self.processes.close()
