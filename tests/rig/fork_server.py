"""The other end of `forking`: import the product once, and become a run of it for each request."""

import atexit
import contextlib
import ctypes
import gc
import importlib
import json
import os
import pkgutil
import socket
import sys
import threading
from pathlib import Path

ENVIRONMENT_BYTES = 2048
_SCRIPTS = ("__main__", "_script")
# The product imports these inside functions. Name none that reads the environment as it is imported.
_LIBRARIES = ("httpcore", "anyio._backends._asyncio", "rapidfuzz", "wcmatch.glob", "genai_prices.data")


def environment_block(environment):
    return b"".join(os.fsencode(f"{name}={value}\0") for name, value in environment.items())


def _import_the_product():
    import lsp_agent

    modules = [module.name for module in pkgutil.walk_packages(lsp_agent.__path__, "lsp_agent.")]
    for name in (*modules, *_LIBRARIES):
        # A module for another system, or for an extra that is not installed, fails where the product imports it.
        with contextlib.suppress(ImportError):
            if not name.endswith(_SCRIPTS):
                importlib.import_module(name)
    assert threading.active_count() == 1, "A module starts a thread as it is imported, which a fork would lose."


def _serve(line):
    """Returns only in a fork, with its request."""
    line.send(b"ready")
    while True:
        request, stdio, *_ = socket.recv_fds(line, 1 << 20, 3)
        if not request:
            os._exit(0)
        reading, writing = os.pipe()
        if not (parent := os.fork()):
            if fork := os.fork():
                os.write(writing, b"%d" % fork)
                os._exit(0)
            for standard, descriptor in enumerate(stdio):
                os.dup2(descriptor, standard)
        else:
            os.waitpid(parent, 0)
            line.send(os.read(reading, 32))
        for descriptor in (reading, writing, *stdio):
            os.close(descriptor)
        if not parent:
            return json.loads(request)


def _take_on(command, cwd, environment):
    sys.argv = command
    os.chdir(cwd)
    # Python sets this for itself where there is no locale.
    locale = {"LC_CTYPE": os.environ["LC_CTYPE"]}
    os.environ.clear()
    os.environ.update(environment | locale)
    # The process table shows the memory that held the first environment, and tests look for keys there.
    start, end = map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[47:49])
    ctypes.memmove(start, environment_block(environment).ljust(end - start, b"\0"), end - start)


def _exit(code):
    """As Python does, short of taking the modules apart, which would copy every page that we share."""
    threading._shutdown()
    atexit._run_exitfuncs()
    gc.collect()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    from lsp_agent.cli import main

    gc.disable()
    _import_the_product()
    gc.freeze()
    with socket.socket(fileno=int(sys.argv[1])) as line:
        request = _serve(line)
    _take_on(**request)
    gc.enable()
    _exit(main())
