"""Tell undo which files changed while a job ran in the background, until it or its turn ended.

Nothing says which program wrote a file, and the user may be at work meanwhile. So undo names these, and leaves them.
"""

import asyncio
import time

from lsp_agent.agent.on_disk import OnDisk
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.text.document import same_text
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.files import FileError, Workspace
from lsp_agent.workspace.scan import Events

_DOUBTFUL = "it changed while a background job ran, and the change may be yours"


class BackgroundChanges(Observer):
    def __init__(self, turn: Turn, disk: OnDisk, job_ended: "asyncio.Future[None]") -> None:
        self._author, self._disk, self._began = turn.author, disk, time.time_ns()
        self._over = asyncio.Event()
        self._found = asyncio.create_task(self._collect())
        job_ended.add_done_callback(lambda _: self._over.set())

    async def turn_ended(self) -> None:
        self._over.set()
        workspace, journal = self._disk.workspace, self._disk.journal
        if not (found := self._disk.baseline.less_users_saves(await self._found, since=self._began)):
            return
        edits = (edit for entry in journal.entries(self._author) for edit in entry.edits)
        known = {edit.path for edit in edits if edit.path in found and _is_on_disk(workspace, edit)}
        if lost := sorted(f"{workspace.name(path)}: {_DOUBTFUL}" for path in found.keys() - known):
            journal.end(journal.begin(Change(()), self._author, lost), "applied")

    async def _collect(self) -> Events:
        await self._disk.scan.refresh()
        with self._disk.scan.collecting() as found:
            await self._over.wait()
            await self._disk.scan.refresh()
        return found


def _is_on_disk(workspace: Workspace, edit: FileEdit) -> bool:
    """What has been typed in the file's buffer since says nothing of who wrote the file."""
    try:
        return same_text(workspace.read_disk(edit.path, binary=True), edit.after)
    except FileError:
        return False
