import pytest

from tests.rig.long_sessions import Worker


@pytest.fixture(autouse=True)
def _unhindered(request):
    if "project" in request.fixturenames:
        request.getfixturevalue("configure")('sandbox = "off"\nmode = "yolo"')


@pytest.fixture
def configure(project):
    """Adds to the settings, where `project.configure` replaces them."""

    def add(text):
        project.configure(f"{(project.home / 'state/config.toml').read_text()}\n{text}")

    return add


@pytest.fixture
def worker(model):
    yield Worker(model)
    assert model.refusals == []
