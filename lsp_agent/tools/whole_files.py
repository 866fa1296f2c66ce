"""Read and write whole files for a slash command or a script, as if the model had called `read` or `write`."""

from lsp_agent.agent.effects import Effects
from lsp_agent.agent.tool import Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.text.document import Document
from lsp_agent.tools.reading import FileArguments, ReadArguments
from lsp_agent.workspace.change import Change, FileEdit


class WholeFiles:
    def __init__(self, effects: Effects) -> None:
        self._effects, self._workspace = effects, effects.workspace

    async def read(self, name: str) -> bytes:
        """An open buffer's text, or else the bytes on disk."""
        found: list[bytes] = []

        async def read(arguments: ReadArguments, turn: Turn) -> str:
            if (document := self._workspace.read(self._workspace.resolve(arguments.file_path), binary=True)) is None:
                raise ToolError(f"{arguments.file_path} does not exist.")
            found.append(document.encode())
            return f"{len(found[0]):,} bytes"

        await self._effects.perform_aside(Tool("read", "", ReadArguments, read, "read"), ReadArguments(name))
        return found[0]

    async def write(self, name: str, data: bytes) -> None:
        async def write(arguments: FileArguments, turn: Turn) -> Change:
            path = self._workspace.resolve(arguments.file_path)
            return Change((FileEdit(path, self._workspace.read(path, binary=True), Document.decode(data)),))

        standing = self._workspace.read(self._workspace.resolve(name), binary=True)
        if standing is None or standing.encode() != data:
            await self._effects.perform_aside(Tool("write", "", FileArguments, write, "write"), FileArguments(name))
