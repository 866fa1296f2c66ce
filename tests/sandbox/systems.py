"""Systems that refuse one backend or both, made for real inside this one, and a sandbox running on each."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.rig.project import real_program

SECRET = "TOKEN=dummy-0123456789\n"
CURL = "curl -qsSf --max-time 20"
# Landlock allows sixteen layers, so a process that has used them up can add no more.
_USE_UP_LANDLOCK = """
import ctypes, os, struct, sys
libc = ctypes.CDLL(None)
libc.prctl(38, 1, 0, 0, 0)
while libc.syscall(446, libc.syscall(444, struct.pack("QQ", 0, 1), 16, 0), 0) == 0: pass
os.execv(sys.argv[1], sys.argv[1:])
"""


def prefix(backend, user="root"):
    """What to start the product under, so that this backend is the first that works."""
    if sys.platform != "linux":
        pytest.skip("These backends are Linux's")
    if (backend, user) == ("bubblewrap", "root" if os.getuid() == 0 else "ordinary"):
        real_program("bwrap")
        return []
    identity = ["--uid", "0", "--cap-add", "ALL"] if user == "root" else ["--uid", "1000", "--gid", "1000"]
    refusal = [] if backend == "bubblewrap" else ["--disable-userns"]
    command = [real_program("bwrap"), "--unshare-user", *identity, *refusal, "--dev-bind", "/", "/"]
    return [*command, sys.executable, "-c", _USE_UP_LANDLOCK] if backend == "none" else command


def working_in(folder):
    """A command's process ids are its sandbox's own, so its processes are found by their folder."""
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder)]


class Box:
    def __init__(self, root, environment, backend, user):
        self.root, self.bounds = root, {}
        command = [*prefix(backend, user), sys.executable, "-u", str(Path(__file__).with_name("driver.py"))]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command, cwd=root, env=environment, text=True, **pipes)
        vars(self).update(self._receive())

    def run(self, script, **options):
        print(json.dumps({"script": script, "bounds": self.bounds, **options}, default=str), file=self.process.stdin)
        self.process.stdin.flush()
        return SimpleNamespace(**self._receive())

    def output(self, script, **options):
        """Of a command that must succeed with no note."""
        result = self.run(script, **options)
        assert (result.code, result.note) == (0, ""), result.output
        return result.output

    def close(self):
        if not self.process.stdout.closed:
            assert self.process.communicate(timeout=30) == ("", "")

    def _receive(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return json.loads(line)
