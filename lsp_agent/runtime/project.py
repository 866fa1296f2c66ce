"""The files and their language servers: all that is needed without a model."""

from lsp_agent.config.settings import Settings
from lsp_agent.language.client import Client
from lsp_agent.language.pool import ServerPool
from lsp_agent.models.providers import SECRET_VARIABLES
from lsp_agent.system.processes import Processes
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.scan import DiskScan
from lsp_agent.workspace.search import Search


class Project:
    def __init__(self, workspace: Workspace, client: Client | None = None) -> None:
        self.workspace = workspace
        self.processes = Processes(SECRET_VARIABLES)
        self.search = Search(workspace, self.processes)
        self.scan = DiskScan(workspace, self.search)
        self.pool = ServerPool(workspace, self.processes, client or Client())

    async def configure(self, settings: Settings) -> None:
        await self.pool.configure(settings)

    async def close(self) -> None:
        self.scan.close()
        await self.pool.close()
        await self.processes.close()
