"""Ordinary work, through the real command in auto mode, with the real tools and a home folder that has no caches."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.rig.project import real_program
from tests.rig.samples import bash
from tests.rig.toolchains import TOOLCHAINS


def test_pytest_with_a_server_a_pool_and_a_terminal(project, auto):
    project.write(
        {
            "test_it.py": """
                import asyncio, multiprocessing, os

                def test_a_server():
                    async def talk():
                        server = await asyncio.start_server(lambda _, writer: writer.write(b"x"), "localhost", 0)
                        reader, _ = await asyncio.open_connection(*server.sockets[0].getsockname()[:2])
                        return await reader.read(1)
                    assert asyncio.run(talk()) == b"x"

                def test_the_rest(tmp_path):
                    (tmp_path / "a").touch()
                    os.openpty()
                    with multiprocessing.get_context("forkserver").Pool(1) as pool:
                        assert pool.map(abs, [-1]) == [1]
            """
        }
    )
    [result] = auto(bash(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"))
    assert result.splitlines()[-1].startswith("2 passed")


def test_npm_test(project, auto):
    folders = [str(Path(real_program(name)).parent) for name in ("node", "npm")]
    project.environment["PATH"] = os.pathsep.join([*folders, project.environment["PATH"]])
    (project.home / ".npmrc").write_text("//registry.invalid/:_authToken=dummy")
    project.environment["npm_config_update_notifier"] = "false"
    project.write(
        {
            "package.json": '{"scripts": {"test": "node check.js"}}',
            "check.js": """
                const server = require("http").createServer((_, reply) => reply.end("served"));
                server.listen(0, async () => {
                    console.log(await (await fetch(`http://localhost:${server.address().port}`)).text());
                    process.exit();
                });
            """,
        }
    )
    assert auto(bash("npm test --silent")) == ["served"]
    assert not (project.home / ".npm").exists()


@pytest.fixture(scope="module")
def compiled_go(tmp_path_factory):
    """What one backend has compiled of Go's own library, the next need not."""
    return tmp_path_factory.mktemp("go-build")


@pytest.mark.xdist_group("go")
def test_go_test(project, auto, compiled_go):
    TOOLCHAINS["gopls"].set_up(project)
    # Where the checkout is in /tmp, so is Go, and the sandbox shows only what a variable names there.
    project.environment["GOROOT"] = str(Path(real_program("go")).resolve().parents[1])
    project.write({"pay_test.go": 'package shop\n\nimport "testing"\n\nfunc TestPay(t *testing.T) { pay() }\n'})
    [cache] = auto(bash("go env GOCACHE"))
    shutil.copytree(compiled_go, cache, dirs_exist_ok=True)
    [result] = auto(bash("go test -vet=off -gcflags='all=-N -l' ."))
    assert (result.startswith("ok"), "(cached)" in result) == (True, False)
    assert not (project.home / ".cache").exists()
    shutil.copytree(cache, compiled_go, dirs_exist_ok=True)


@pytest.mark.parametrize("needs", [None, "network"])
def test_cargo_build_and_no_way_to_plant_a_program(project, calls, system, needs):
    TOOLCHAINS["rust-analyzer"].set_up(project)
    (project.home / ".cargo/bin").mkdir(parents=True)
    plant = "touch ~/.cargo/bin/ls ~/.cargo/config.toml $CARGO_HOME/bin/ls"
    built, planted = calls([bash("cargo build", needs=needs), bash(plant, needs=needs)])
    assert ("Finished" in built.splitlines()[-1], "cannot touch" in planted) == (True, True)
    assert [path.name for path in (project.home / ".cargo").rglob("*")] == ["bin"]
