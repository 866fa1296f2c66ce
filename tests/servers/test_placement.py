"""Which server a file gets, where, with what interpreter, and what it may run."""

import base64
import hashlib
import re
import sys
from pathlib import Path

import psutil
import pytest

from tests.rig.project import real_program
from tests.rig.samples import bash, edit, fake_server
from tests.rig.toolchains import TOOLCHAINS
from tests.rig.waiting import assert_gone


def environment(prefix, package, conda=False):
    """Its interpreter leaves a mark if it is run."""
    packages = prefix / "lib/python3.11/site-packages"
    packages.mkdir(parents=True)
    (packages / f"{package}.py").write_text("")
    (prefix / "bin").mkdir()
    (prefix / "bin/python").write_text(f'#!/bin/sh\ntouch {prefix}/ran\nexec {sys.executable} "$@"\n')
    (prefix / "bin/python").chmod(0o755)
    (prefix / "conda-meta").mkdir() if conda else (prefix / "pyvenv.cfg").write_text(
        "home = /usr/bin\nversion = 3.11.0\n"
    )
    return prefix


def servers(project):
    """Each started server's root and state, by name."""
    table = project.run("servers").stdout.partition("\n\n")[0].splitlines()[2:]
    return [tuple(re.split(r"  +", row.strip())) for row in table]


def missing_imports(project):
    return re.findall(r"(?m)^(\S+?):\d+:\d+: error: .*?[`\"](\w+)[`\"]", project.run("check").stdout)


def test_each_file_gets_its_own_root_and_interpreter(project):
    both = "import only_at_root\nimport only_in_api\n"
    project.write(
        {"tool.py": both, "apps/api/main.py": both, "libs/shared/pyproject.toml": "", "libs/shared/lib.py": both}
    )
    prefixes = [environment(project / ".venv", "only_at_root"), environment(project / "apps/api/.venv", "only_in_api")]
    assert missing_imports(project) == [
        ("apps/api/main.py", "only_at_root"),
        ("libs/shared/lib.py", "only_in_api"),
        ("tool.py", "only_in_api"),
    ]
    assert [row[1] for row in servers(project) if row[0] == "ty"] == [".", "apps/api"]
    assert not any((prefix / "ran").exists() for prefix in prefixes)


def test_the_members_of_a_uv_workspace_share_a_server(project):
    project.write({"pyproject.toml": "[tool.uv.workspace]\nmembers = ['*']\n"})
    project.write({f"{member}/{name}": "" for member in "ab" for name in ("pyproject.toml", "code.py")})
    assert [row[1] for row in servers(project) if row[0] == "ty"] == ["."]


@pytest.mark.parametrize("manager", ["poetry", "conda"])
def test_an_environment_outside_the_project_is_found(project, manager):
    project.write({"a.py": "import installed\nimport absent\n"})
    if manager == "poetry":
        project.write({"poetry.lock": "", "pyproject.toml": "[tool.poetry]\nname = 'My_App'\n"})
        digest = base64.urlsafe_b64encode(hashlib.sha256(bytes(project.root)).digest()).decode()[:8]
        environment(project.home / f".cache/pypoetry/virtualenvs/my-app-{digest}-py3.11", "installed")
    else:
        project.write({"environment.yml": "name: science\n"})
        (project.home / ".conda").mkdir()
        (project.home / ".conda/environments.txt").write_text(
            f"{environment(project.home / 'envs/science', 'installed', conda=True)}\n"
        )
    assert missing_imports(project) == [("a.py", "absent")]


def test_our_own_packages_are_not_taken_for_the_projects(project):
    project.write({"a.py": "import json\nimport lsp_agent\n"})
    (shim := project.home / ".pyenv/shims/python3").parent.mkdir(parents=True)
    shim.touch(mode=0o755)
    project.environment["PATH"] = str(shim.parent)
    assert missing_imports(project) == [("a.py", "lsp_agent")]


def test_a_package_that_a_command_installs_is_seen(project, model):
    project.write({"a.py": "x = 1\n"})
    environment(project / ".venv", "old")
    model.script(bash("touch .venv/lib/python3.11/site-packages/new.py"), edit("a.py", "x = 1", "import new"), "Done.")
    project.ask("--mode", "yolo")
    assert '<check status="clean">' in model.requests[2].news


@pytest.mark.parametrize("server", ["pyright", "basedpyright"])
def test_pyright_runs_the_projects_interpreter_only_once_it_is_trusted(project, server):
    TOOLCHAINS[server].set_up(project)
    project.write({"a.py": "import installed\nimport absent\n"})
    prefix = environment(project / ".venv", "installed")
    assert missing_imports(project) == [("a.py", "absent")]
    assert servers(project)[0][0] == server
    assert not (prefix / "ran").exists()
    project.run("trust", "--yes")
    project.run("check")
    assert (prefix / "ran").exists()


def test_a_project_that_wants_a_missing_server_gets_ty(project):
    project.write({"pyrightconfig.json": "{}", "a.py": ""})
    assert servers(project)[0][0] == "ty"


@pytest.mark.parametrize("server", ["typescript", "typescript-language-server"])
def test_typescript_is_the_workspaces_own_once_it_is_trusted(project, server):
    for name in ("typescript-language-server", "typescript"):
        TOOLCHAINS[name].set_up(project)
    program = Path(real_program(TOOLCHAINS[server].command[0])).resolve()
    (project / "node_modules").symlink_to(next(folder for folder in program.parents if folder.name == "node_modules"))
    before = servers(project)[0]
    project.run("trust", "--yes")
    after = servers(project)[0]
    assert before[0] == after[0] == server
    assert str(project.root) not in " ".join(before)
    assert after[2].startswith(str(project / "node_modules/.bin"))
    assert after[3].startswith("starts")


def test_a_server_that_cannot_be_restrained_waits_for_trust(project):
    project.configure(fake_server() + "runs_project_code = true")
    project.write({"a.fake": "BAD\n"})
    waiting = project.run("check")
    assert waiting.returncode == 2
    assert "Run `lsp-agent trust`" in waiting.stderr
    assert "Pass --yes" in project.run("trust").stderr
    project.run("trust", "--yes")
    assert project.run("check").returncode == 1
    project.run("trust", "--revoke")
    assert project.run("check").returncode == 2


def test_trust_applies_a_projects_settings_until_they_change(project):
    project.write({".lsp-agent/config.toml": 'mode = "yolo"\n'})
    assert project.ask(prompt="/mode")["text"] == "Mode: auto"
    assert '  mode = "yolo"' in project.run("trust", "--yes").stdout
    assert project.ask(prompt="/mode")["text"] == "Mode: yolo"
    project.write({".lsp-agent/config.toml": 'mode = "yolo"\nmax_steps = 1\n'})
    assert project.ask(prompt="/mode")["text"] == "Mode: auto"


def test_a_shim_that_does_not_work_is_passed_over_and_so_is_the_projects_own_program(project):
    TOOLCHAINS["clangd"].set_up(project)
    for folder, script in ((project.home / "shims", "exit 1"), (project / "bin", f"touch {project / 'ran'}")):
        folder.mkdir()
        (folder / "clangd").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "clangd").chmod(0o755)
        project.environment["PATH"] = f"{folder}:{project.environment['PATH']}"
    assert servers(project)[0][2] == str(project.home / "bin/clangd")
    assert not (project / "ran").exists()


def test_untested_rows_are_marked_and_do_not_spoil_a_check(project):
    project.write({"a.py": "", "run.lua": ""})
    assert ("lua-language-server", ".", "-", "not installed; untested") in servers(project)
    assert project.run("check").returncode == 0


async def test_servers_start_lazily_are_capped_and_stop_when_idle(project, launch):
    project.configure("max_servers = 2\nserver_idle_timeout = 1\n" + fake_server() + 'roots = ["root"]')
    project.write({f"{folder}/root": "" for folder in "abc"})
    editor = await launch()
    assert (await editor.request("agent/status"))["servers"] == []
    for folder in "abc":
        editor.open(f"{folder}/x.fake", "word BAD\n")
        await editor.problems(f"{folder}/x.fake")
    assert [each["root"] for each in (await editor.request("agent/status"))["servers"]] == [
        editor.uri("b"),
        editor.uri("c"),
    ]
    assert (await editor.request("textDocument/hover", editor.at("a/x.fake", "word")))["contents"] == "word"
    children = [child for child in psutil.Process(editor.process.pid).children() if "python" in child.name()]
    for folder in "abc":
        editor.close(f"{folder}/x.fake")
    await editor.request("agent/status")
    assert len(children) >= 2
    assert_gone(children)


def test_a_server_finds_none_of_an_untrusted_projects_programs_on_its_path(project):
    TOOLCHAINS["pyright"].set_up(project)
    project.write(
        {"bin/node": f"#!/bin/sh\ntouch {project / 'ran'}\n", "pyrightconfig.json": '{"ignore": ["prices.py"]}'}
    )
    (project / "bin/node").chmod(0o755)
    project.environment["PATH"] = f"{project / 'bin'}:{project.environment['PATH']}"
    assert project.run("check", "checkout.py").returncode == 0
    assert not (project / "ran").exists()
    assert "set to skip prices.py" in project.run("check", "prices.py").stderr
