"""The projects that cases run in. Each is a git repository, made once and reset before each use."""

import os
import shutil
import sqlite3
import subprocess
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest import mock

from eval.speed.provision import commit_all, fetch_sources
from eval.speed.workload import WORKLOADS
from eval.suite.task import Files, write_files
from lsp_agent.system.database import open_database

HOVERED = Path("hovered.py")
"""Open in the editor throughout, and touched by no case."""
HOVERED_TEXT = "answer = 42\n"

Fill = Callable[[sqlite3.Connection, Path, int], None]


@dataclass(frozen=True)
class Inputs:
    folder: Path

    def padded(self, files: int) -> Path:
        """The speed benchmark's small project, with so many more files."""
        root = self.folder / f"files-{files}"
        if not self._reset(root):
            fetch_sources(root, WORKLOADS["wide"].requirement, files)
            self._finish(root)
        _read_once(root)
        return root

    def empty(self, size: int) -> Path:
        return self.written("empty", {"README.md": "Nothing yet.\n"})

    def written(self, name: str, files: Files) -> Path:
        root = self.folder / name
        if not self._reset(root):
            write_files(root, files)
            commit_all(root, name)
            self._finish(root)
        return root

    def stored(self, fill: Fill, root: Path, size: int) -> Path:
        """A state folder to copy."""
        state = self.folder / f"{fill.__name__}-{size}"
        if not _mark(state).exists():
            shutil.rmtree(state, ignore_errors=True)
            with mock.patch.dict(os.environ, LSP_AGENT_HOME=str(state)), closing(open_database()) as database:
                fill(database, root, size)
            _mark(state).touch()
        return state

    def _reset(self, root: Path) -> bool:
        """False if it has yet to be made."""
        if not _mark(root).exists():
            shutil.rmtree(root, ignore_errors=True)
            return False
        _git(root, "reset", "-q", "--hard", _git(root, "rev-list", "--max-parents=0", "HEAD"))
        _git(root, "clean", "-qfd", f"--exclude={HOVERED}")
        return True

    def _finish(self, root: Path) -> None:
        (root / HOVERED).write_text(HOVERED_TEXT, encoding="utf-8")
        _mark(root).touch()


@cache
def _read_once(root: Path) -> None:
    """Or the first front end alone would wait for the disk."""
    _git(root, "grep", "-c", "padding")


def _git(root: Path, *arguments: str) -> str:
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.check_output(["git", *arguments], cwd=root, env=environment, text=True).strip()


def _mark(folder: Path) -> Path:
    return folder.with_suffix(".complete")
