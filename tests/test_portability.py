"""The choices made for Windows and macOS, as far as they can be tested on another system."""

import os
import subprocess
import sys

import pytest

from lsp_agent.system import paths
from lsp_agent.system.programs import find_program, find_shell
from tests.rig.project import EXECUTABLE


def install(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch(mode=0o755)


def test_windows_takes_the_cmd_shim_and_not_the_script_beside_it(tmp_path):
    install(tmp_path, "pyright", "pyright.cmd")
    environment = {"PATH": str(tmp_path), "PATHEXT": ".EXE;.CMD"}
    assert find_program("pyright", environment, "win32") == tmp_path / "pyright.cmd"
    assert find_program("pyright.cmd", environment, "win32") == tmp_path / "pyright.cmd"
    assert find_program("pyright", environment, "linux") == tmp_path / "pyright"


@pytest.mark.parametrize(
    ("programs", "name", "program"),
    [
        (["Git/cmd/git.exe", "Git/bin/bash.exe", "System32/pwsh.exe"], "Git Bash", "Git/bin/bash.exe"),
        (["System32/pwsh.exe"], "PowerShell 7", "System32/pwsh.exe"),
        ([], "Windows PowerShell", "powershell.exe"),
    ],
)
def test_windows_prefers_git_bash_and_never_takes_wsls(tmp_path, programs, name, program):
    install(tmp_path, "System32/bash.exe", *programs)
    shell = find_shell({"PATH": os.pathsep.join(str(tmp_path / folder) for folder in ("System32", "Git/cmd"))}, "win32")
    assert (shell.name, shell.command[0].endswith(program)) == (name, True)


def test_both_spellings_of_a_drive_are_one_path():
    assert paths.spelled_path("file:///c%3A/My%20Code/a.py") == paths.spelled_path("file:///C:/My%20Code/a.py")


def test_macos_takes_the_letter_case_that_the_disk_has(tmp_path, monkeypatch):
    # A hard link that listings leave out behaves as another spelling does on a disk that ignores case.
    (tmp_path / "Readme.md").touch()
    (tmp_path / "README.MD").hardlink_to(tmp_path / "Readme.md")
    listdir = os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: [name for name in listdir(folder) if name != "README.MD"])
    monkeypatch.setattr(sys, "platform", "darwin")
    assert paths.canonical(tmp_path / "README.MD").name == "Readme.md"
    assert paths.canonical(tmp_path / "new" / "File.md") == tmp_path.resolve() / "new" / "File.md"


def test_the_server_works_on_streams_that_cannot_be_polled_as_on_windows(project):
    body = b'{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}}}'
    (project / "in").write_bytes(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    with (project / "in").open("rb") as stdin:
        served = subprocess.run(
            [EXECUTABLE, "serve"], stdin=stdin, capture_output=True, env=project.environment, check=False
        )
    assert b'"serverInfo":{"name":"lsp-agent"' in served.stdout
    assert served.stderr == b""
