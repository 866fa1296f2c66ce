"""Kill a process at a chosen moment, and find what it leaves running."""

import signal
from pathlib import Path

import psutil


def kill(process, project, *, at_once=False):
    """Returns what has to end with it. Listing its children takes a while, in which they go on working."""
    process.send_signal(signal.SIGSTOP)
    children = [] if at_once else psutil.Process(process.pid).children(recursive=True)
    process.kill()
    return children + working_in(project)


def working_in(project):
    """It finds orphans too."""
    everything = psutil.process_iter(["cwd"])
    return [each for each in everything if Path(each.info["cwd"] or "/").is_relative_to(project.root.parent)]
