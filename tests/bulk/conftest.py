import pytest


@pytest.fixture(autouse=True)
def _no_checks(unchecked):
    pass
