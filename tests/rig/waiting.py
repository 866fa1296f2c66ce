"""Wait for things outside the test's own process."""

import asyncio
import os

import psutil


def fifo(path):
    """A meeting point: whoever opens one end waits for the other."""
    os.mkfifo(path)
    return path


def assert_gone(processes):
    """A zombie has ended, whether or not this machine's init collects it."""
    remaining = list(processes)
    for _ in range(300):
        _, remaining = psutil.wait_procs(remaining, timeout=0.1)
        if not (remaining := [process for process in remaining if _running(process)]):
            return
    raise AssertionError(f"still running: {[process.cmdline() for process in remaining]}")


def _running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def held(reply):
    assert await asyncio.to_thread(reply.held.wait, 30)
