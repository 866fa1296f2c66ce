"""Every error and warning in some files, old or new, for `lsp-agent check` and the `lsp` tool."""

import asyncio
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.diagnostics import Diagnostic, in_reading_order
from lsp_agent.language.pool import ServerPool
from lsp_agent.language.table import ServerSpec
from lsp_agent.system.wire import RpcError
from lsp_agent.workspace.files import FileError
from lsp_agent.workspace.search import Search


class Survey(NamedTuple):
    diagnostics: list[Diagnostic]
    files: int
    unavailable: list[str]
    """Why the list may be incomplete."""


async def survey(pool: ServerPool, search: Search, targets: Collection[Path], timeout: float) -> Survey:
    workspace = pool.workspace
    unavailable = []
    named: set[Path] = set()
    listed: set[Path] = set()
    for target in targets:
        if not target.is_relative_to(workspace.root):
            unavailable.append(f"{target} is outside the workspace, {workspace.root}.")
        elif target.is_dir():
            listing = await search.glob(target)
            served = [path for path in map(Path, listing.files) if pool.serving(path)]
            listed.update(served)
            if not listing.complete:
                unavailable.append(f"{workspace.name(target)} holds too many files to list.")
            elif not served:
                unavailable.append(f"No language server covers any file in {workspace.name(target)}.")
        elif not pool.serving(target):
            unavailable.append(f"No language server covers {workspace.name(target)}.")
        elif workspace.read(target) is None:
            raise FileError(f"{workspace.name(target)} does not exist.")
        else:
            named.add(target)
    files = listed | named

    async def ask(spec: ServerSpec) -> list[Diagnostic]:
        puller = pool.puller(spec)
        try:
            async with asyncio.timeout(timeout):
                if listed and await puller.covers_project():
                    found = {**await puller.project(), **await puller.files(named)}
                else:
                    found = {**await puller.files(files)}
        except RpcError as error:
            unavailable.append(str(error))
        except TimeoutError:
            unavailable.append(f"{spec.name} did not answer within {timeout:g} s.")
        else:
            return [item for path, items in found.items() if path in files for item in items]
        return []

    answers = await asyncio.gather(*map(ask, pool.serving_any(map(str, files))))
    return Survey(in_reading_order(item for answer in answers for item in answer), len(files), unavailable)
