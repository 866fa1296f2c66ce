"""One VS Code for all of these tests. It is taken through its first run, as a user would take it."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rig.project import EXECUTABLE, Project, real_program
from tests.rig.scripted_model import ScriptedModel
from tests.vscode.code_server import CodeServer
from tests.vscode.window import Window

_PATIENCE_MILLISECONDS = 30_000
# It reaches only loopback, and does not spend the cores on an emulated GPU.
_BROWSER_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu",
    "--disable-software-rasterizer",
]
# No test could pass if the project's own settings were heeded.
_PROJECT_SETTINGS = {"lspAgent.path": "/bin/false", "lspAgent.mode": "plan", "lsp-agent": {"mode": "plan"}}


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(scope="module")
def project(tmp_path_factory, model):
    project = Project(tmp_path_factory.mktemp("vscode").resolve(), model)
    del project.environment["LSP_AGENT_API_KEY"]
    project.configure(f'base_url = "{project.environment.pop("LSP_AGENT_BASE_URL")}"')
    project.write({".vscode/settings.json": json.dumps(_PROJECT_SETTINGS)})
    return project


@pytest.fixture(scope="module")
def code_server(project):
    return CodeServer(project)


@pytest.fixture(scope="module")
def first_run(project, model, code_server):
    chromium = real_program("chromium")
    with code_server.running() as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, env=project.environment, args=_BROWSER_FLAGS)
        context = browser.new_context(viewport={"width": 1400, "height": 860}, reduced_motion="reduce")
        context.set_default_timeout(_PATIENCE_MILLISECONDS)
        expect.set_options(timeout=_PATIENCE_MILLISECONDS)
        context.request.post(f"{address}login", form={"password": code_server.password})
        window = Window(context.new_page(), project.root)
        window.page.goto(f"{address}?folder={project.root}")

        expect(window.setup).to_contain_text("Restricted Mode", timeout=2 * _PATIENCE_MILLISECONDS)
        window.button("Manage Trust").click()
        window.page.get_by_role("button", name="Trust", exact=True).click()
        window.page.get_by_label("Close Modal Editor").click()

        expect(window.setup).to_contain_text("not installed")
        (installed := project.home / ".local/bin/lsp-agent").parent.mkdir(parents=True, exist_ok=True)
        installed.symlink_to(EXECUTABLE)
        window.button("Look Again").click()

        window.button("Set API Key").click()
        window.picker.locator("input[type=password]").fill(model.key)
        window.keys.press("Enter")
        expect(window.setup).to_have_count(0)
        yield window


@pytest.fixture
def window(first_run, model, tmp_path):
    """With a new chat and nothing to review. How the test left it is in its temporary folder."""
    window = first_run
    yield window
    window.page.screenshot(path=tmp_path / "window.png")
    assert (model.remaining, model.refusals) == (0, [])
    if window.button("Accept all").is_visible():
        window.button("Accept all").click()
    window.page.get_by_role("button", name="New Chat").click()
    expect(window.log).to_have_count(0)
