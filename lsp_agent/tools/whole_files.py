"""Read and write whole files for a slash command or a script, as if the model had called `read` or `write`."""

import codecs
import os

from lsp_agent.agent.effects import Effects
from lsp_agent.agent.tool import Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.text.document import Document
from lsp_agent.tools.editing import WriteArguments
from lsp_agent.tools.reading import ReadArguments
from lsp_agent.workspace.change import Change, FileEdit


class WholeFiles:
    def __init__(self, effects: Effects) -> None:
        self._effects, self.workspace = effects, effects.workspace

    async def read(self, name: str) -> bytes:
        """An open buffer's text, or else the bytes on disk."""
        found: list[bytes] = []

        async def read(arguments: ReadArguments, turn: Turn) -> str:
            if (document := self._standing(arguments.file_path)) is None:
                raise ToolError(f"{arguments.file_path} does not exist.")
            found.append(document.encode())
            return f"{len(found[0]):,} bytes"

        await self._effects.perform_aside(Tool("read", "", ReadArguments, read, "read"), ReadArguments(name))
        return found[0]

    async def read_text(self, name: str, errors: str = "strict") -> str:
        """UTF-8, or the UTF-16 that PowerShell's logs and Excel's "Unicode Text" are in."""
        data = await self.read(name)
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if wide else "utf-8-sig", errors)

    async def permit_writing(self, name: str, draft: bytes) -> None:
        """Before work that is paid for, so that its result is neither refused nor left waiting for an answer."""
        nearest = next(folder for folder in self.workspace.resolve(name).parents if folder.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise ToolError(f"{name} cannot be made, as {self.workspace.name(nearest)} is no folder to write in.")
        await self._effects.permit_ahead(*self._writing(name, draft))

    async def write(self, name: str, data: bytes) -> None:
        if (standing := self._standing(name)) is None or standing.encode() != data:
            await self._effects.perform_aside(*self._writing(name, data))

    def _writing(self, name: str, data: bytes) -> tuple[Tool[WriteArguments], WriteArguments]:
        document = Document.decode(data)
        for_hooks = "" if document.is_binary else document.text

        async def write(arguments: WriteArguments, turn: Turn) -> Change:
            after = document if arguments.content == for_hooks else Document(arguments.content, bom=document.bom)
            path = self.workspace.resolve(arguments.file_path)
            return Change((FileEdit(path, self._standing(arguments.file_path), after),))

        return Tool("write", "", WriteArguments, write, "write"), WriteArguments(name, for_hooks)

    def _standing(self, name: str) -> Document | None:
        return self.workspace.read(self.workspace.resolve(name), binary=True)
