"""Find, weigh and end the processes of a run. Any of them may exit meanwhile."""

from collections.abc import Iterable
from contextlib import suppress

import psutil


def tree(process: psutil.Process) -> list[psutil.Process]:
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def resident_bytes(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.NoSuchProcess:
        return 0


def kill(processes: Iterable[psutil.Process]) -> None:
    """A language server that outlived its agent would take a core from the next run."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def cpu_seconds(process: psutil.Process) -> float:
    try:
        times = process.cpu_times()
    except psutil.NoSuchProcess:
        return 0
    return float(times.user + times.system)
