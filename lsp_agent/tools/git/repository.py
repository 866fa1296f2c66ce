"""Read a repository with git, and let it run nothing that its own settings name, even where there is no sandbox."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from lsp_agent.agent.tool import ToolError
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.system.git import INERT, NO_HOOKS
from lsp_agent.system.paths import canonical
from lsp_agent.tools.running.launcher import Launch, Launcher

MAX_FILES = 300
"""In one patch."""

_OPTIONS = (*NO_HOOKS, "-c", "log.showSignature=false", "-c", "core.quotePath=false")
# Looking into a submodule would run git there, with the submodule's settings.
_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty", "--submodule=short", "--relative")
_SECONDS = 60
_MAX_BYTES = 32 << 20
_PATCH_HEADERS = re.compile(r"^index \w+\.\.\w+.*\n(--- .*\n\+\+\+ .*\n)?", re.MULTILINE)


class Patch(NamedTuple):
    text: str
    left_out: list[str]
    """Files that changed too, but are withheld or are too many."""


class Repository:
    def __init__(self, launcher: Launcher, grant: Grant | None, program: str) -> None:
        self._launcher, self._grant, self.root = launcher, grant, launcher.root
        self._command = [program, *_OPTIONS]

    @classmethod
    async def open(cls, launcher: Launcher, grant: Grant | None) -> Self:
        repository = cls(launcher, grant, await launcher.installed("git"))
        top = (await repository.git("rev-parse", "--show-toplevel")).removesuffix("\n")
        if not launcher.root.is_relative_to(canonical(top)):
            raise ToolError(f"The repository's settings put its files in {top}, which is not this workspace.")
        listed = (await repository.git("config", "-z", "--show-scope", "--name-only", "--list")).split("\0")
        for scope, name in zip(listed[::2], listed[1::2], strict=False):
            if name.startswith("filter.") and scope not in ("system", "global"):
                if not name.isascii() or "[" in name:
                    raise ToolError(f"The repository's setting {name} cannot be switched off, so git was not run.")
                repository._command.append(f"--config-env={name}=LSP_AGENT_NOTHING")
        return repository

    async def git(self, *arguments: str, missing_ok: bool = False) -> str:
        """With `missing_ok`, git's quiet way of finding nothing gives no text."""
        variables, errors = {**INERT, "LSP_AGENT_NOTHING": ""}, bytearray()
        launch = Launch([*self._command, *arguments], self._grant, self.root, variables)
        ending = await self._launcher.finish(launch, _SECONDS, _MAX_BYTES, errors.extend)
        if ending.stopped or (ending.code and not (missing_ok and ending.code == 1)):
            raise ToolError(f"git failed: {ending.stopped or errors.decode(errors='replace').strip()}")
        return ending.output

    async def commit(self, revision: str) -> str:
        """Never a blob, whose text could be any file's."""
        found = await self.git(
            "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}", missing_ok=True
        )
        if not re.fullmatch(r"[\da-f]+\n", found):
            raise ToolError(f"{revision!r} names no commit.")
        return found.strip()

    async def span(self, revisions: str) -> str:
        """One commit, or a range as in `main..HEAD` and `main...HEAD`."""
        first, *rest = re.split(r"(\.\.\.?)", revisions, maxsplit=1)
        last = rest[0] + await self.commit(rest[1] or "HEAD") if rest else ""
        return await self.commit(first or "HEAD") + last

    async def state_at(self, revision: str) -> str:
        """Before the first commit, that is the empty tree."""
        found = await self.git("rev-parse", "-q", "--verify", revision, missing_ok=True)
        return (found or await self.git("hash-object", "-t", "tree", os.devnull)).strip()

    async def branch(self) -> str:
        return (await self.git("branch", "--show-current")).strip()

    async def patch(self, compared: Sequence[str], path: str = ".") -> Patch:
        """Files are shown by name, never by default, so that one whose name we misread stays out."""
        diff = ("diff", *_DIFF, "-M", *compared)
        fields = iter((await self.git(*diff, "--name-status", "-z", "--", literally(path))).split("\0")[:-1])
        shown: list[str] = []
        withheld: list[str] = []
        for status in fields:
            names = [next(fields) for _ in range(2 if status[0] in "RC" else 1)]
            (withheld if any(map(self.withholds, names)) else shown).extend(names)
        # A file's name may be a folder's on the other side.
        within = [name for name in withheld if name.startswith(tuple(f"{each}/" for each in shown[:MAX_FILES]))]
        paths = [*map(literally, shown[:MAX_FILES]), *(f":(exclude,literal){name}" for name in within)]
        text = await self.git(*diff, "-U3", "--no-prefix", "--", *paths) if shown else ""
        return Patch(_PATCH_HEADERS.sub("", text), [*withheld, *shown[MAX_FILES:]])

    def withholds(self, name: str) -> bool:
        path = os.path.normpath(self.root / name)
        files = self._launcher.guard.policy.files
        return files.withholds(path) or files.withholds(canonical(path))


def literally(name: str) -> str:
    """As a pathspec."""
    return f":(literal){name}" if re.search(r"^:|[*?\[\\]", name) else name
