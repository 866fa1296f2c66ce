"""The projects that cases run in. Each is a git repository, made once and reset before each use."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from eval.scale.store import fill_store
from eval.speed.provision import commit_all, fetch_sources
from eval.speed.workload import WORKLOADS

HOVERED = Path("hovered.py")
"""Open in the editor throughout, and touched by no case."""
HOVERED_TEXT = "answer = 42\n"


@dataclass(frozen=True)
class Inputs:
    folder: Path

    def padded(self, files: int) -> Path:
        """The speed benchmark's small project, with so many more files."""
        root = self.folder / f"files-{files}"
        if not self._reset(root):
            fetch_sources(root, WORKLOADS["wide"].requirement, files)
            self._finish(root)
        return root

    def written(self, name: str, files: Mapping[str, str]) -> Path:
        root = self.folder / name
        if not self._reset(root):
            for file, text in files.items():
                (root / file).parent.mkdir(parents=True, exist_ok=True)
                (root / file).write_text(text, encoding="utf-8")
            commit_all(root, name)
            self._finish(root)
        return root

    def store(self, root: Path, sessions: int) -> Path:
        """A state folder to copy."""
        state = self.folder / f"store-{sessions}"
        if not _mark(state).exists():
            shutil.rmtree(state, ignore_errors=True)
            fill_store(state, root, sessions)
            _mark(state).touch()
        return state

    def _reset(self, root: Path) -> bool:
        """False if it has yet to be made."""
        if not _mark(root).exists():
            shutil.rmtree(root, ignore_errors=True)
            return False
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
        for arguments in (["reset", "-q", "--hard"], ["clean", "-qfd", f"--exclude={HOVERED}"]):
            subprocess.run(["git", *arguments], cwd=root, env=environment, check=True)
        return True

    def _finish(self, root: Path) -> None:
        (root / HOVERED).write_text(HOVERED_TEXT, encoding="utf-8")
        _mark(root).touch()


def _mark(folder: Path) -> Path:
    return folder.with_suffix(".complete")
