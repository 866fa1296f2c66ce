"""What git means for the sandbox: where a repository's folders are, and which secrets it tracks.

A tracked secret is left in place, since git could show it anyway and would commit a mask as a change. An untracked one
is hidden, and git is told to ignore it, so that `git add -A` and `git stash -u` pass it by.
"""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_agent.guard.sandbox.layout import Backend, files_in, is_within, lineage
from lsp_agent.guard.sandbox.site import Site
from lsp_agent.system.files import signature_of
from lsp_agent.system.git import NO_HOOKS

# Run in the sandbox, as a repository's settings can name a program to run, or any file as its list of exclusions.
_INQUIRY = rf"""
git=$1 default=$3; cd "$2" || exit; shift 3
"$git" {shlex.join(NO_HOOKS)} --literal-pathspecs ls-files -z -- "$@"
printf '\0'
cat "$("$git" config --path core.excludesFile || echo "$default")"
"""
_MAX_PATHSPECS = 200


class Standing(NamedTuple):
    tracked: list[str]
    untracked: list[str]
    variables: dict[str, str]
    """Settings that make git ignore the untracked."""


class _Answer(NamedTuple):
    question: object
    files: set[str]
    """Those that git tracks."""
    folders: set[str]
    """All above them."""
    exclusions: bytes
    """The user's own."""

    def untracked(self, path: str) -> Iterator[str]:
        """The fewest paths that cover all in it which git does not track."""
        if path in self.folders:
            with contextlib.suppress(OSError):
                for name in os.listdir(path):
                    yield from self.untracked(os.path.join(path, name))
        elif path not in self.files:
            yield path


class Repositories:
    def __init__(self, site: Site, backend: Backend) -> None:
        self._site, self._backend = site, backend
        self._answers: dict[str, _Answer] = {}

    async def standing(self, secrets: list[str], private: Sequence[str]) -> Standing:
        """`private` are the other paths that are hidden."""
        by_tree: dict[str | None, list[str]] = {}
        for path in secrets:
            by_tree.setdefault(_work_tree(os.path.dirname(path)), []).append(path)
        standing = Standing([], by_tree.pop(None, []), {})
        inherited = self._site.environment.get("GIT_CONFIG_COUNT", "")
        for number, (tree, paths) in enumerate(by_tree.items(), int(inherited) if inherited.isdecimal() else 0):
            folder = _git_folder(f"{tree}/.git")
            question = (paths, signature_of(f"{folder}/index"))
            if (answer := self._answers.get(folder)) is None or answer.question != question:
                answer = self._answers[folder] = await self._ask(question, str(tree), paths, [*private, *secrets])
            untracked = [each for path in paths for each in answer.untracked(path)]
            standing.untracked.extend(untracked)
            standing.tracked.extend(file for path in paths for file in files_in(path) if file in answer.files)
            standing.variables["GIT_CONFIG_COUNT"] = str(number + 1)
            standing.variables[f"GIT_CONFIG_KEY_{number}"] = f"includeIf.gitdir:{_literal(folder)}.path"
            standing.variables[f"GIT_CONFIG_VALUE_{number}"] = self._ignoring(untracked, str(tree), answer.exclusions)
        return standing

    def _ignoring(self, paths: list[str], tree: str, exclusions: bytes) -> str:
        """A file of settings for git."""
        patterns = "".join(f"\n/{_literal(os.path.relpath(path, tree))}" for path in paths)
        excluded = self._site.keep(exclusions + os.fsencode(patterns))
        return self._site.keep(os.fsencode(f'[core]\nexcludesFile = "{excluded}"\n'))

    async def _ask(self, question: object, tree: str, paths: list[str], hidden: list[str]) -> _Answer:
        """If git cannot tell, nothing counts as tracked."""
        site, output = self._site, b""
        layout = site.layout()
        layout.give("read", [tree])
        layout.hide(hidden if len(paths) <= _MAX_PATHSPECS else set(hidden).difference(paths))
        with contextlib.suppress(OSError):
            arguments = [site.program("git"), tree, f"{site.config}/git/ignore"]
            arguments += paths if len(paths) <= _MAX_PATHSPECS else []
            command = await self._backend.wrap(["/bin/sh", "-c", _INQUIRY, "sh", *arguments], layout)
            output = (await site.processes.run(command, Path("/"))).stdout
        *names, exclusions = output.split(b"\0")
        listed = {os.path.join(tree, os.fsdecode(name)) for name in names if name}
        return _Answer(question, listed, {folder for file in listed for folder in lineage(file)} - listed, exclusions)


def git_folders(root: str, entries: Sequence[str]) -> list[str]:
    """The folders behind these `.git` entries, and behind the one that governs the root from above."""
    above = [f"{tree}/.git"] if (tree := _work_tree(root)) else []
    own = {_git_folder(entry) for entry in (*entries, *above)}
    shared = {_follow(f"{folder}/commondir") or folder for folder in own}
    return [folder for folder in own | shared if is_within(folder, root) or _is_git_folder(folder)]


def _is_git_folder(folder: str) -> bool:
    """A project can ship a `.git` that points anywhere, so the folder must look the part."""
    return os.path.isfile(f"{folder}/HEAD") and any(os.path.exists(f"{folder}/{n}") for n in ("objects", "commondir"))


def _work_tree(folder: str) -> str | None:
    return next((tree for tree in lineage(folder) if os.path.exists(f"{tree}/.git")), None)


def _git_folder(entry: str) -> str:
    return _follow(entry) or os.path.realpath(entry)


def _follow(pointer: str) -> str:
    """The folder that a file of git's names, or "" if it is no such file."""
    if os.path.isfile(pointer):
        with contextlib.suppress(OSError, ValueError), open(pointer, "rb") as file:
            target = os.fsdecode(file.read(4096)).strip().removeprefix("gitdir: ")
            if _is_git_folder(folder := os.path.realpath(os.path.join(os.path.dirname(pointer), target))):
                return folder
    return ""


def _literal(path: str) -> str:
    """As a pattern that matches only itself."""
    return re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?")
