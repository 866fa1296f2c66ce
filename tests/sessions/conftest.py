import pytest

from tests.rig.long_sessions import Worker


@pytest.fixture(autouse=True)
def unchecked(request):
    if "project" in request.fixturenames:
        request.getfixturevalue("project").configure('check_edits = false\nsandbox = "off"\nmode = "yolo"')


@pytest.fixture
def configure(project):
    def add(text):
        project.configure(f"{(project.home / 'state/config.toml').read_text()}\n{text}")

    return add


@pytest.fixture
def worker(model):
    yield Worker(model)
    assert model.refusals == []
