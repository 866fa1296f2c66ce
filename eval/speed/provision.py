"""What is installed, in a scratch folder, before anything is timed."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

PADDING = "padding"
CHECKOUT = Path(__file__).resolve().parents[2]
_PROGRAMS = ("node", "rg", "fd", "git")


def install_checkout(venv: Path) -> Path:
    """Build and install our wheel as a user gets it."""
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    _pip_install(venv / "bin" / "python", CHECKOUT)
    return venv / "bin" / "lsp-agent"


def fetch_sources(folder: Path, requirement: str, padding: int) -> Path:
    """The workload's sources as a git repository, which is where agents are used."""
    _pip_install(Path(sys.executable), "--no-deps", "--no-compile", "--target", folder, requirement)
    for metadata in folder.glob("*.dist-info"):
        shutil.rmtree(metadata)
    for number in range(padding):
        file = folder / PADDING / f"{number // 1000}" / f"{number // 10}" / f"{number}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("padding\n")
    commit_all(folder, requirement)
    return folder


def commit_all(folder: Path, message: str) -> None:
    # Left to itself, git would pack a large tree in the background, while it is being copied.
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0"]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-q", "-m", message]):
        subprocess.run([*git, *arguments], cwd=folder, env=environment, check=True)


def node_modules_of(peers: Path) -> Path:
    """`peers` is that folder, or its parent."""
    return peers.absolute() if peers.name == "node_modules" else peers.absolute() / "node_modules"


def count_lines(sources: Path) -> int:
    return sum(path.read_bytes().count(b"\n") for path in sources.rglob("*.py"))


def link_programs(folder: Path, others: Mapping[str, Path]) -> str:
    """A PATH with the programs that agents need, but not their neighbours, such as a virtualenv's linters."""
    folder.mkdir()
    found = {name: Path(path) for name in _PROGRAMS if (path := shutil.which(name))}
    for name, program in {**found, **others}.items():
        (folder / name).symlink_to(program.absolute())
    return os.pathsep.join([str(folder), os.defpath])


def _pip_install(python: Path, *arguments: str | Path) -> None:
    command = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments]
    # Standard output is kept for the table.
    subprocess.run(command, stdout=sys.stderr, check=True)
