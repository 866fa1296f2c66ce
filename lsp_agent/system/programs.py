"""Find programs, never in the working folder: opening a project must not run anything from it."""

import os
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

PYTHON = (os.path.realpath(sys.executable), "-I", "-S")
"""Our own interpreter, out of reach of any virtual environment, which may be the project's."""

_INSTALLED_WITH_US = ("ty", "ruff", "rg")
_SCHEMES: tuple[Literal["prefix", "user"], ...] = ("prefix", "user")


def find_program(name: str, environment: Mapping[str, str], system: str = sys.platform) -> Path | None:
    return next(iter(find_programs(name, environment, system)), None)


def find_programs(name: str, environment: Mapping[str, str], system: str = sys.platform) -> list[Path]:
    """Programs that were installed with us are looked for beside us first."""
    if os.path.dirname(name):
        candidates = [Path(os.path.expanduser(name))]
    else:
        schemes = _SCHEMES if name in _INSTALLED_WITH_US else ()
        folders = [sysconfig.get_path("scripts", sysconfig.get_preferred_scheme(key)) for key in schemes]
        folders += environment.get("PATH", "").split(os.pathsep)
        candidates = [Path(folder, name) for folder in folders]
    suffixes = [""]
    if system == "win32":
        # npm puts a POSIX script named `tool` beside `tool.cmd`, and Windows can start only the second.
        known = environment.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
        suffixes = [""] if Path(name).suffix.lower() in known else known
    files = dict.fromkeys(f"{path}{suffix}" for path in candidates if path.is_absolute() for suffix in suffixes)
    return [Path(file) for file in files if os.path.isfile(file) and os.access(file, os.X_OK)]


class Shell(NamedTuple):
    name: str
    """What the model is told that it is writing for."""
    command: tuple[str, ...]
    """The script goes after these."""


def find_shell(environment: Mapping[str, str], system: str = sys.platform) -> Shell:
    if system != "win32":
        bash = find_program("bash", environment, system)
        return Shell("bash", (str(bash), "-c")) if bash else Shell("POSIX sh", ("/bin/sh", "-c"))
    # The `bash` on a Windows PATH is WSL's launcher, which sees other paths. Git's is beside git.
    git = find_program("git", environment, system)
    for folder in git.parents[:3] if git else ():
        if (folder / "bin" / "bash.exe").is_file():
            return Shell("Git Bash", (str(folder / "bin" / "bash.exe"), "-c"))
    options = ("-NoProfile", "-NonInteractive", "-Command")
    if pwsh := find_program("pwsh", environment, system):
        return Shell("PowerShell 7", (str(pwsh), *options))
    windows = environment.get("SYSTEMROOT", r"C:\Windows")
    return Shell("Windows PowerShell", (rf"{windows}\System32\WindowsPowerShell\v1.0\powershell.exe", *options))
