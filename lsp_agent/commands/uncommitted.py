"""The changes that `/commit` takes, and the reasons for which it takes none."""

import re
from typing import NamedTuple

from lsp_agent.agent.memory.screening import holds_key
from lsp_agent.commands.host import CommandError
from lsp_agent.system.files import Signature, signature_of
from lsp_agent.tools.git.repository import MAX_FILES, Repository
from lsp_agent.workspace.files import Workspace

_CONFLICTS = ("DD", "AA", "AU", "UA", "DU", "UD", "UU")


class Uncommitted(NamedTuple):
    """What is staged, or if nothing is, all that has changed."""

    names: list[str]
    staged: bool
    left_out: list[str]
    patch: str
    signatures: list[Signature | None]
    """They tell of a later change that the patch cannot show, as in a binary file."""


async def find_uncommitted(repository: Repository, workspace: Workspace) -> Uncommitted:
    prefix = (await repository.git("rev-parse", "--show-prefix")).removesuffix("\n")
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
    # A state has two letters: for what is staged, and for what is not.
    entries = [(entry[:2], entry[3:]) for entry in (await repository.git("status", *options)).split("\0")[:-1]]
    _refuse("These have conflicts", [name for state, name in entries if state in _CONFLICTS])
    staged = [(state, name) for state, name in entries if state[0] not in " ?"]
    _refuse("These are staged outside the workspace", [name for _, name in staged if not name.startswith(prefix)])
    states = {name.removeprefix(prefix): state for state, name in staged or entries if name.startswith(prefix)}
    kept = (name for name, state in states.items() if state[0 if staged else 1] != "D")
    # A name that ends in a slash is another repository.
    left_out = [name for name in kept if repository.withholds(name) or name.endswith("/")]
    _refuse("These are staged and may hold secrets. Unstage them", left_out if staged else [])
    names = [name for name in states if name not in left_out]
    unsaved = [name for name in names if (buffer := workspace.buffers.get(workspace.resolve(name))) and buffer.unsaved]
    _refuse("These have unsaved changes in the editor. Save them", unsaved)
    if not names:
        _refuse("All that has changed may hold secrets", left_out)
        raise CommandError("There is nothing to commit.")
    if len(names) > MAX_FILES:
        raise CommandError(f"{len(names):,} files have changed, and /commit takes {MAX_FILES}. Use git itself.")
    head = await repository.state_at("HEAD")
    patch = (await repository.patch(["--no-renames", *(["--cached"] if staged else []), head])).text
    patch += "".join(_as_patch(name, workspace) for name in names if states[name] == "??")
    _refuse("These add what looks like a key or a token", _with_keys(patch, workspace))
    signatures = [] if staged else [signature_of(repository.root / name) for name in names]
    return Uncommitted(names, bool(staged), left_out, patch, signatures)


def _as_patch(name: str, workspace: Workspace) -> str:
    path = workspace.root / name
    lines = [] if path.is_symlink() else workspace.read_or_empty(path).plain_lines
    return "".join([f"diff --git {name} {name}\nnew file\n", *(f"+{line}\n" for line in lines)])


def _with_keys(patch: str, workspace: Workspace) -> list[str]:
    found = []
    for section in re.split(r"(?m)^diff --git ", patch)[1:]:
        heading = section.partition("\n")[0]
        name = heading[: len(heading) // 2]
        added = "\n".join(re.findall(r"(?m)^\+(.*)", section))
        # Secrets that we know of have been blanked in git's output, so a blank that the file lacks was one.
        text = workspace.read_or_empty(workspace.root / name).text
        if holds_key(added) or any(blank in added and blank not in text for blank in ("[key]", "[secret]")):
            found.append(name)
    return found


def _refuse(why: str, names: list[str]) -> None:
    if names:
        raise CommandError(f"Nothing was committed. {why}: {', '.join(names)}")
