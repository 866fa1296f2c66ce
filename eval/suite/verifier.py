"""Judge what an agent left. Only its source files count: the tests and the settings are always the task's own."""

import os
import re
import tempfile
from pathlib import Path

import psutil

from eval.speed.trial import log_tail
from eval.suite.jail import Jail
from eval.suite.task import ANSWER_FILE, Files, Task, write_files

_TIMEOUT_SECONDS = 300
_LARGEST_FILE_BYTES = 1_000_000


def collect(project: Path) -> Files:
    """A link is not followed: it could lead out of the jail, to a solution."""
    files = {}
    for folder, folders, names in () if project.is_symlink() else os.walk(project):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        for path in (Path(folder, name) for name in names):
            if not path.is_symlink() and path.is_file() and path.stat().st_size <= _LARGEST_FILE_BYTES:
                files[path.relative_to(project).as_posix()] = path.read_text("utf-8", "surrogateescape")
    return files


def fault_in(task: Task, left: Files, confined: bool = True) -> str | None:
    """Why these files do not solve the task, if they do not."""
    if touched := [name for name in task.frozen if left.get(name) != task.fixture[name]]:
        return f"It changed {', '.join(touched)}."
    if task.answer:
        given = {line.strip() for line in left.get(ANSWER_FILE, "").splitlines()} - {""}
        return (
            None
            if given == task.answer
            else f"Missing: {sorted(task.answer - given)}. Wrong: {sorted(given - task.answer)}."
        )
    is_source = task.language.is_source
    sources = {name: text for name, text in left.items() if is_source(name)}
    others = {name: text for name, text in task.fixture.items() if not is_source(name)}
    with tempfile.TemporaryDirectory(prefix="suite-") as scratch:
        jail = Jail.build(Path(scratch).resolve() / "jail", task.language, "verifiers", confined)
        write_files(jail.project, sources | others | task.hidden)
        for number, (command, evidence) in enumerate(task.language.verifications):
            log = Path(scratch, f"{number}.log")
            with jail.running(command, {}, log) as process:
                try:
                    status = process.wait(_TIMEOUT_SECONDS)
                except psutil.TimeoutExpired:
                    return f"The tests were still running after {_TIMEOUT_SECONDS} s."
            if status or not re.search(evidence, log.read_text(errors="replace")):
                return log_tail(log) or "The tests did not run to their end."
    return None
