"""A git worktree for one task, beside the repository: our own folders are out of the agent's reach.

git runs outside the sandbox here, so it is kept from running hooks, and from an untrusted repository's filters.
"""

import os
import shutil
from pathlib import Path

from lsp_agent.config.trust import is_trusted, revoke_trust
from lsp_agent.system.git import NO_HOOKS
from lsp_agent.system.paths import canonical
from lsp_agent.system.processes import Processes
from lsp_agent.tasks.task import Task, TaskError
from lsp_agent.tasks.timeline import Worktree
from lsp_agent.text.document import displayable
from lsp_agent.text.phrases import list_names
from lsp_agent.workspace.search import NEVER_SOURCE

_FILTERS = r"^filter\..*\.(clean|smudge|process)$"


class Worktrees:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes

    async def head(self, root: Path) -> str:
        """The commit that a worktree would start from. Raises if there cannot be one."""
        if not (commit := await self._git(root, "rev-parse", "--verify", "--quiet", "HEAD", may_fail=True)):
            raise TaskError(f"A worktree needs a git repository with a commit, and {root} is in none.")
        if displayable(str(root)) != str(root):
            raise TaskError(f"A worktree needs a path that is valid UTF-8, and {root} is not.")
        if not is_trusted(root) and await self._git(root, "config", "--local", "--get-regexp", _FILTERS, may_fail=True):
            raise TaskError(f"A checkout would run filters that {root} configures. Run `lsp-agent trust` there first.")
        return commit

    async def make(self, task: Task) -> Worktree:
        commit = await self.head(task.root)
        await self.clear_remains(task)
        top, path = await self._places(task)
        await self._git(top, "worktree", "add", "--quiet", "--no-track", "-B", _branch(task), str(path), commit)
        (folder := path / task.root.relative_to(top)).mkdir(parents=True, exist_ok=True)
        return Worktree(str(path), str(folder), _branch(task), commit)

    async def clear_remains(self, task: Task) -> None:
        """Only of one that was never recorded as made, so that nothing has worked in it."""
        _, path = await self._places(task)
        for remains in (path, await self._common_folder(task) / "worktrees" / task.id):
            shutil.rmtree(remains, ignore_errors=True)
        await self.unlock(task)

    async def unlock(self, task: Task) -> None:
        """A git that is killed leaves locks, which the agent may not remove. These guard only this task's own."""
        common = await self._common_folder(task)
        for lock in (*common.glob(f"worktrees/{task.id}/*.lock"), common / f"refs/heads/{_branch(task)}.lock"):
            lock.unlink(missing_ok=True)

    async def unsaved(self, worktree: Worktree) -> list[str]:
        """All that exists only there. Ignored files count, unless they are a tool's cache."""
        if not (path := Path(worktree.path)).exists():
            return []
        options = ("-z", "--no-renames", "--untracked-files=normal", "--ignored=matching", "--ignore-submodules=none")
        lines = filter(None, (await self._git(path, "status", "--porcelain", *options)).split("\0"))
        names = [line[3:] for line in lines if not (line.startswith("!!") and _is_cache(path, line[3:]))]
        if await self._git(path, "rev-list", "-1", "HEAD", "--not", "--branches", "--tags", "--remotes"):
            names.append("commits that are on no branch")
        return names

    async def is_untouched(self, task: Task, worktree: Worktree) -> bool:
        return not await self.unsaved(worktree) and await self._tip(task) == worktree.commit

    async def refuse_if_unsaved(self, worktree: Worktree) -> None:
        if names := await self.unsaved(worktree):
            raise TaskError(
                f"{worktree.path} holds work that is not committed: {list_names(names)}. "
                "Commit or delete it, or pass --keep-worktree."
            )

    async def remove(self, task: Task, worktree: Worktree) -> bool:
        """Returns whether the branch is kept, as it is if it has moved."""
        await self.refuse_if_unsaved(worktree)
        await self._git(task.root, "worktree", "remove", worktree.path, may_fail=not os.path.exists(worktree.path))
        revoke_trust(Path(worktree.folder))
        if await self._tip(task) == worktree.commit:
            await self._git(task.root, "branch", "-D", worktree.branch, may_fail=True)
        return bool(await self._tip(task))

    async def _tip(self, task: Task) -> str:
        return await self._git(task.root, "rev-parse", "--verify", f"refs/heads/{_branch(task)}", may_fail=True)

    async def _places(self, task: Task) -> tuple[Path, Path]:
        """The top of the repository, and of the worktree."""
        top = canonical(await self._git(task.root, "rev-parse", "--show-toplevel"))
        return top, canonical(top.with_name(f"{top.name}.worktrees")) / task.id

    async def _common_folder(self, task: Task) -> Path:
        return task.root / await self._git(task.root, "rev-parse", "--git-common-dir")

    async def _git(self, folder: Path, *arguments: str, may_fail: bool = False) -> str:
        """What it prints, or nothing if it may fail and does."""
        git = await self._processes.find("git")
        if git is None or git.is_relative_to(folder):
            raise TaskError("A worktree needs git, which is not installed.")
        finished = await self._processes.run([git, "-C", folder, *NO_HOOKS, *arguments], Path(folder.anchor))
        if finished.code and not may_fail:
            raise TaskError(f"`git {arguments[0]}` failed: {finished.stderr.decode(errors='replace').strip()}")
        return "" if finished.code else os.fsdecode(finished.stdout).removesuffix("\n")


def _branch(task: Task) -> str:
    return f"lsp-agent/{task.id}"


def _is_cache(top: Path, name: str) -> bool:
    folders = [Path(name), *Path(name).parents[:-1]]
    return any(folder.name in NEVER_SOURCE or (top / folder / "CACHEDIR.TAG").exists() for folder in folders)
