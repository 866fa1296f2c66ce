"""`make release-check`: the wheel and the git URL, each in a clean environment of each Python, do the main job.

It takes minutes, so its name keeps it out of the suite. The git URL gives the last commit.
"""

import asyncio
import os
import shutil
import subprocess
import sys

import pytest
from acp import PROTOCOL_VERSION, schema, spawn_agent_process

from tests.rig.project import REPOSITORY
from tests.rig.samples import SHOP, bash, break_the_caller, repair_the_caller
from tests.rig.terminal import Terminal
from tests.sandbox.systems import prefix

pytestmark = pytest.mark.timeout(600)
PYTHONS = os.environ.get("PYTHONS", "").split() or [sys.executable]
IMPORT_EVERYTHING = """
import importlib, pkgutil, lsp_agent
for module in pkgutil.walk_packages(lsp_agent.__path__, "lsp_agent."):
    if not module.name.endswith(("__main__", "_script")):
        try:
            importlib.import_module(module.name)
        except ModuleNotFoundError as error:
            print(error.name)
"""


def run(*command, env=None):
    done = subprocess.run(command, capture_output=True, text=True, cwd="/", env=env, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def source(request, tmp_path_factory):
    if request.param == "git":
        return f"git+{REPOSITORY.as_uri()}"
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=PYTHONS)
def programs(request, source, tmp_path_factory):
    environment = tmp_path_factory.mktemp("mes outils é")
    run(request.param, "-m", "venv", environment)
    run(environment / "bin/python", "-m", "pip", "install", "--no-compile", source)
    yield environment / "bin"
    shutil.rmtree(environment)


@pytest.fixture(autouse=True)
def _as_pipx_leaves_it(project, programs):
    """The command is a link, and nothing else of its environment is on PATH."""
    project.program = str(project.home / "lsp-agent")
    os.symlink(programs / "lsp-agent", project.program)
    project.write(SHOP)


def test_every_module_imports_without_the_extras_or_a_warning(programs):
    missing = run(programs / "python", "-W", "error:::lsp_agent", "-c", IMPORT_EVERYTHING)
    assert set(missing.split()) <= {"pydantic_monty"}


def test_a_turn_hears_of_the_caller_that_it_broke(project, model):
    model.script(break_the_caller(), repair_the_caller(), "Done.")
    outcome = project.ask()
    assert (outcome["code"], sorted(outcome["changed_files"])) == (0, ["checkout.py", "prices.py"])
    assert "checkout.py:5" in model.requests[1].news


def test_fix_mends_the_example_as_the_demo_does(project):
    shutil.copytree(REPOSITORY / "examples/shop", project.root, dirs_exist_ok=True)
    assert "Fixed 1 error" in project.run("fix", "--max-cost", "0").stderr
    assert "from pathlib import Path" in project.read("shop/storage.py")


@pytest.mark.parametrize("backend", ["bubblewrap", "Landlock"])
def test_a_command_runs_in_the_sandbox(project, model, backend):
    """Landlock's warden runs on the installed Python, which may lack what ours has."""
    model.script(bash("sleep 0.2; echo $((6 * 7)) | tee answer"), "Done.")
    run(*prefix(backend), project.program, "--cwd", project.root, "-p", "Go.", env=project.environment)
    assert model.requests[1].results == ["42"]


async def test_the_server_edits_a_buffer_and_reports_its_errors(editor, model):
    editor.open("prices.py")
    editor.open("checkout.py")
    model.script(break_the_caller(), *["Done."] * 3)
    await editor.chat()
    assert "tax: int" in editor.text("prices.py")
    assert "tax" in (await editor.problems("checkout.py"))[0]["message"]


def test_the_chat_answers_in_a_terminal(project, model):
    model.script("It adds **prices** up.")
    with Terminal([project.program], cwd=project.root, environment=project.environment) as terminal:
        terminal.wait_for(" mode")
        terminal.type("What does it do?")
        terminal.press("Enter")
        terminal.wait_for("It adds prices up.")


async def test_acp_answers(project, model):
    class Client:
        updates = asyncio.Queue()

        async def session_update(self, update, **_):
            self.updates.put_nowait(update)

    model.script("Hello.")
    async with spawn_agent_process(Client(), project.program, "acp", env=project.environment) as (agent, _):
        await agent.initialize(protocol_version=PROTOCOL_VERSION)
        session = await agent.new_session(cwd=str(project.root), mcp_servers=[])
        answer = await agent.prompt(
            session_id=session.session_id, prompt=[schema.TextContentBlock(type="text", text="Go.")]
        )
        assert answer.stop_reason == "end_turn"
        while (update := await Client.updates.get()).session_update != "agent_message_chunk":
            pass
        assert "Hello.".startswith(update.content.text)


def test_it_carries_what_setup_and_completion_need(project):
    assert project.run("setup", "helix", "--yes").returncode == 0
    assert "lsp-agent" in (project.home / ".config/helix/languages.toml").read_text()
    assert "run-due" in project.run("completion", "bash").stdout
    assert "Nothing to fix." in project.run("doctor").stdout
