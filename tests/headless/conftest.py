import pytest


@pytest.fixture
def unchecked(project):
    """For tests that are not about the check, and need not wait for a language server."""
    project.configure("check_edits = false")
