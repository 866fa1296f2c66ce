import os
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from tests.rig.fake_editor import FakeEditor
from tests.rig.project import EXECUTABLE, Project, real_program
from tests.rig.scripted_model import ScriptedModel
from tests.rig.terminal import Terminal

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=300, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with SIGINT ignored, which the product would inherit and respect.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Few tests in these folders are about the check, so none waits for a language server unless it asks.
_UNCHECKED_FOLDERS = ("bulk", "delegation", "extensions", "safety", "sessions")


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def project(tmp_path, model):
    project = Project(tmp_path.resolve(), model)
    # A folder of certificates is read on demand. The default bundle is parsed at each start, and loopback needs none.
    project.environment["SSL_CERT_DIR"] = "/etc/ssl/certs"
    return project


@pytest.fixture
def cold_start(project):
    """The executable itself in place of a fork, for tests of what differs between them."""
    project.program = EXECUTABLE
    del project.environment["SSL_CERT_DIR"]


@pytest.fixture
def unchecked(project):
    """For tests that are not about the check, and need not wait for a language server."""
    project.configure("check_edits = false")


@pytest.fixture(autouse=True)
def _unchecked_by_folder(request):
    if request.path.parent.name in _UNCHECKED_FOLDERS and "project" in request.fixturenames:
        request.getfixturevalue("unchecked")


@pytest.fixture
def git(project):
    """The user's git, outside the sandbox, in a repository with one commit."""

    def run(*arguments, cwd=project.root):
        return subprocess.check_output(["git", *arguments], cwd=cwd, env=project.environment, text=True).rstrip()

    (project.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    project.write({"a.txt": "one\n"})
    run("init", "-qb", "main")
    run("add", "-A")
    run("commit", "-qm", "First")
    return run


@pytest.fixture
def calls(project, model):
    """Run steps of calls in one headless turn, and return the results of the last."""

    def run(*steps, mode="yolo"):
        model.script(*steps, "Done.")
        outcome = project.ask("--mode", mode)
        assert (outcome["status"], model.refusals) == ("completed", []), model.requests[-1].news
        return model.requests[-1].results

    return run


@pytest.fixture
async def launch(project):
    """Start the server under a fake editor. The mode is yolo unless the options say otherwise."""
    editors = []

    async def start(client="generic", *, options=None, root=None, **traits):
        editors.append(FakeEditor(project, client, **traits))
        editors[-1].root = root or project.root
        return await editors[-1].launch({"mode": "yolo"} if options is None else options)

    yield start
    for editor in editors:
        await editor.quit()


@pytest.fixture
async def editor(launch):
    return await launch()


@pytest.fixture
def helix(project):
    """The real Helix, set up by `lsp-agent setup helix`."""
    terminals = []

    def start(file, **size):
        assert project.run("setup", "helix", "--yes").returncode == 0
        (project / ".git").mkdir(exist_ok=True)
        path = os.pathsep.join([str(Path(EXECUTABLE).parent), project.environment["PATH"]])
        environment = project.environment | {"PATH": path}
        terminals.append(Terminal([real_program("hx"), file], cwd=project.root, environment=environment, **size))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()
