import pytest

from tests.tasks.desk import Desk


@pytest.fixture
def desk(project):
    project.configure("check_edits = false")
    return Desk(project)
