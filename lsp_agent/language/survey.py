"""Every error and warning in some files, old or new, for `lsp-agent check` and the `lsp` tool."""

import asyncio
import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.diagnostics import Diagnostic, in_reading_order
from lsp_agent.language.placement import Key, Launch
from lsp_agent.language.pool import ServerPool
from lsp_agent.system.wire import RpcError
from lsp_agent.workspace.files import FileError
from lsp_agent.workspace.search import Search

_SERVERS_AT_ONCE = 2


class Survey(NamedTuple):
    diagnostics: list[Diagnostic]
    files: int
    unavailable: list[str]
    """Why the list may be incomplete."""


async def survey(pool: ServerPool, search: Search, targets: Collection[Path], timeout: float) -> Survey:
    unavailable: list[str] = []
    named, listed = await _gather_files(pool, search, targets, unavailable)
    shares: dict[Key, tuple[Launch, set[Path]]] = {}
    for path in named | listed:
        for launch in pool.placement.launches(path):
            shares.setdefault(launch.key, (launch, set()))[1].add(path)
    # More roots than the pool has room for must not evict one another.
    slots = asyncio.Semaphore(_SERVERS_AT_ONCE)

    async def ask(launch: Launch, paths: set[Path]) -> list[Diagnostic]:
        try:
            async with slots, asyncio.timeout(timeout):
                reports = pool.server(launch, min(paths)).reports
                await reports.loaded()
                whole = reports.covers_project and not paths <= named
                answers = [await reports.files(paths & named if whole else paths)]
                if whole:
                    answers[0] = await reports.project() | answers[0]
                if launch.spec.builds and not launch.restrictions:
                    answers.append(await reports.build())
        except RpcError as error:
            unavailable.append(str(error))
        except TimeoutError:
            unavailable.append(f"{launch.spec.name} did not answer within {timeout:g} s.")
        else:
            return [item for found in answers for path in found.keys() & paths for item in found[path]]
        return []

    order = [spec.name for spec in pool.placement.specs]
    answers = await asyncio.gather(*(ask(*shares[key]) for key in sorted(shares, key=lambda key: order.index(key[0]))))
    return Survey(in_reading_order(item for answer in answers for item in answer), len(named | listed), unavailable)


async def _gather_files(
    pool: ServerPool, search: Search, targets: Collection[Path], unavailable: list[str]
) -> tuple[set[Path], set[Path]]:
    """The files that were named, and those found in folders."""
    workspace, placement = pool.workspace, pool.placement
    named: set[Path] = set()
    listed: set[Path] = set()
    for target in targets:
        name = workspace.name(target)
        if not placement.folder_of(target):
            unavailable.append(f"{target} is outside the workspace, {workspace.root}.")
        elif os.path.isdir(target):
            listing = await search.glob(target)
            # A stray script in a language that we only know of is no reason to doubt the rest.
            served = [path for path in map(Path, listing.files) if any(map(_expected, placement.launches(path)))]
            listed.update(path for path in served if not placement.is_skipped(path))
            if not listing.complete:
                unavailable.append(f"{name} holds too many files to list.")
            elif listed.isdisjoint(served):
                unavailable.append(f"No language server covers any file in {name}.")
        elif workspace.read(target) is None:
            raise FileError(f"{name} does not exist.")
        elif not placement.launches(target):
            unavailable.append(f"No language server covers {name}.")
        elif placement.is_skipped(target):
            unavailable.append(f"The language server is set to skip {name}.")
        else:
            named.add(target)
    return named, listed


def _expected(launch: Launch) -> bool:
    return launch.spec.tested or launch.spec.chosen or not launch.obstacle
