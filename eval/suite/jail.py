"""Where agents, and the code that they write, are run: under bubblewrap, seeing only what is listed here.

So a model cannot read the hidden tests, a solution, a key or the user's files, and it reaches no network. A run's
folder is always at the same path, which keeps the tokens of a replay the same.
"""

import compileall
import functools
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from eval.speed import processes, provision
from eval.suite.languages import Language
from lsp_agent.system.errors import ExplainedError

_INSIDE = "/trial"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64")
_SYSTEM_SETTINGS = ("alternatives", "ld.so.cache", "passwd", "group", "hosts", "ssl/certs")
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_FRESH = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp")
_CACHES = provision.CHECKOUT / ".tools" / "suite-cache"
_OUR_SOURCES = provision.CHECKOUT / "lsp_agent"
_INSTALLED_WITH_US = ("ty", "rg")
# Runs inside. It opens the model's port on the jail's own loopback, and hands the listener out.
_DOORMAN = """\
import os, socket, sys
_, line, port, *command = sys.argv
with socket.socket(fileno=int(line)) as line, socket.create_server(("127.0.0.1", int(port))) as listener:
    socket.send_fds(line, [b"."], [listener.fileno()])
os.execv(command[0], command)
"""


@dataclass(frozen=True)
class Jail:
    folder: Path
    """It holds `home` and `project`. Nothing else is writable but Go's build cache."""
    readable: list[Path]
    variables: dict[str, str]
    confined: bool

    @classmethod
    def build(cls, folder: Path, language: Language, cache: str, confined: bool, agent: Path | None = None) -> "Jail":
        """Jails that name the same `cache` share compiled Go packages, which take longer than a task to make."""
        found = {name: shutil.which(name) for name in ("node", "fd", "git", *language.programs, *language.server[:1])}
        programs = {name: Path(path).resolve() for name, path in found.items() if path}
        programs |= {name: Path(sys.executable).with_name(name) for name in _INSTALLED_WITH_US}
        programs |= dict.fromkeys(("python", "python3"), Path(sys.executable).resolve())
        for made in (folder / "home" / "tmp", folder / "project", _CACHES / cache):
            made.mkdir(parents=True, exist_ok=True)
        variables = {
            "PATH": provision.link_programs(folder / "bin", programs),
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "home" / "tmp"),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "SSL_CERT_DIR": "/etc/ssl/certs",
            "GOCACHE": str(_CACHES / cache),
            "GOPROXY": "off",
            "GOTOOLCHAIN": "local",
            "CGO_ENABLED": "0",
        }
        ours = [Path(sys.base_prefix), Path(sys.prefix), _OUR_SOURCES]
        installed = [part for program in (*programs.values(), agent) if program for part in _installation(program)]
        _compile_ours()
        return cls(folder, list(dict.fromkeys([*ours, *installed])), variables, confined)

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def project(self) -> Path:
        return self.folder / "project"

    @contextmanager
    def running(
        self, command: list[str], variables: Mapping[str, str], log: Path, passed: Iterable[int] = ()
    ) -> Iterator[psutil.Popen]:
        environment = self.variables | dict(variables)
        if self.confined:
            environment = {name: self._inside(value) for name, value in environment.items()}
            command = [*self._bubblewrap(), *map(self._inside, command)]
        with log.open("ab") as output:
            process = psutil.Popen(
                command,
                env=environment,
                cwd=self.project,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=tuple(passed),
            )
        try:
            yield process
        finally:
            processes.kill(processes.tree(process))
            process.wait()

    @contextmanager
    def running_with_port(
        self, command: list[str], variables: Mapping[str, str], log: Path, port: int
    ) -> Iterator[tuple[psutil.Popen, socket.socket]]:
        """Also yields the listener to which the command's connections to that port come."""
        ours, theirs = socket.socketpair()
        doorman = [sys.executable, "-ISc", _DOORMAN, str(theirs.fileno()), str(port)]
        with ours, theirs, self.running([*doorman, *command], variables, log, [theirs.fileno()]) as process:
            theirs.close()
            if not (handed := socket.recv_fds(ours, 1, 1)[1]):
                raise ExplainedError(f"The jail did not start: {log.read_text(errors='replace')}")
            with socket.socket(fileno=handed[0]) as listener:
                yield process, listener

    def _inside(self, text: str) -> str:
        return text.replace(str(self.folder), _INSIDE)

    def _bubblewrap(self) -> list[str]:
        shown = [*_SYSTEM, *(f"/etc/{name}" for name in _SYSTEM_SETTINGS), *map(str, self.readable)]
        cache = self.variables["GOCACHE"]
        return [
            *(str(shutil.which("bwrap")), *_ISOLATION, *_FRESH),
            *(word for path in shown for word in ("--ro-bind-try", path, path)),
            *("--bind", cache, cache, "--bind", str(self.folder), _INSIDE, "--chdir", f"{_INSIDE}/project", "--"),
        ]


def require_bubblewrap() -> None:
    trial = ["bwrap", *_ISOLATION, "--ro-bind", "/", "/", "true"]
    if not shutil.which("bwrap") or subprocess.run(trial, capture_output=True).returncode:
        raise ExplainedError(
            "Agents are run under bubblewrap, which is missing or cannot start here. "
            "In a container or VM that holds nothing of value, pass --unconfined."
        )


def _installation(program: Path) -> list[Path]:
    """What a program needs. Not its whole prefix, which may be the home folder."""
    if packages := [folder for folder in program.parents if folder.name == "node_modules"]:
        return packages[-1:]
    prefix = program.parent.parent
    if (prefix / "pyvenv.cfg").exists():
        return [prefix / "bin", prefix / "lib", prefix / "pyvenv.cfg"]
    is_go = (prefix / "pkg" / "tool").is_dir()
    return [prefix] if is_go else [program, prefix / "lib"]


@functools.cache
def _compile_ours() -> None:
    """Python cannot store its bytecode from inside, and would compile a changed module at each start."""
    compileall.compile_dir(_OUR_SOURCES, quiet=1)
