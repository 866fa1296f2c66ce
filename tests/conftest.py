import signal

import pytest
from hypothesis import settings

from tests.rig.fake_editor import FakeEditor
from tests.rig.project import Project
from tests.rig.scripted_model import ScriptedModel

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=300, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with SIGINT ignored, which the product would inherit and respect.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def project(tmp_path, model):
    return Project(tmp_path.resolve(), model)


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
