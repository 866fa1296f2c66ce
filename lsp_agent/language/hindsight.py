"""What a check asks of a private server: the errors before the agent's changes, and passes over a large project.

To learn the errors beforehand would mean such a pass at every start, and it takes many seconds and much memory. On a
private server it holds up no lookup of the editor's, and the memory comes back when that server has been idle.
"""

from collections.abc import Collection, Sequence
from pathlib import Path

from lsp_agent.language.dependents import module_word
from lsp_agent.language.diagnostics import Found
from lsp_agent.language.outline import WORD
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.reach import MAX_REACH
from lsp_agent.language.server import LanguageServer
from lsp_agent.text.document import Document
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import DiskEvent


async def problems_before(
    pool: ServerPool, server: LanguageServer, edits: Sequence[FileEdit], paths: Collection[Path]
) -> Found:
    """Of all those files, or of none if the earlier state cannot be shown to a server."""
    if not all(edit.path.parent.is_dir() for edit in edits):
        return {}  # It would find no module in a folder that is gone, and so take the new errors for old ones.
    earlier = {edit.path: edit.before or Document() for edit in reversed(edits)}
    found = await ask_privately(pool, server, earlier, None if len(paths) > MAX_REACH else paths)
    # A file cannot be shown as absent. An empty one hides a library of its name just as the new one does.
    created = {module_word(edit.path) for edit in edits if not edit.before}
    return {
        path: [error for error in found.get(path, []) if created.isdisjoint(WORD.findall(error.message))]
        for path in paths
    }


async def ask_privately(
    pool: ServerPool, server: LanguageServer, texts: dict[Path, Document], paths: Collection[Path] | None
) -> Found:
    """With those texts in place of the present ones. None for `paths` is the whole project."""
    private, launch = pool.private, server.launch
    sources = {path: text for path, text in texts.items() if launch.spec.serves(path)}
    configuration = dict.fromkeys(texts.keys() - sources.keys(), DiskEvent.CHANGED)
    async with private.turn(pool.settings, sources):
        twin = private.pool.server(launch, launch.root / f"any{launch.spec.extensions[0]}")
        await twin.ready()
        try:
            with private.supposing(texts), twin.mirror.holding(configuration):
                await twin.link.round_trip()
                twin.mirror.disk_changed(configuration)  # Only then does a server read its configuration again.
                return await (twin.reports.project() if paths is None else twin.reports.files(paths))
        finally:
            twin.mirror.disk_changed(configuration)
