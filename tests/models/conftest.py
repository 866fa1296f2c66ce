import os

import pytest

from lsp_agent.models.keys import SECRET_VARIABLES


@pytest.fixture(autouse=True)
def _nobodys_keys(monkeypatch, tmp_path):
    """These tests run the product in this process, where it must not find the keys of whoever runs them."""
    for name in list(os.environ):
        if name in SECRET_VARIABLES or name.startswith(("AWS_", "AZURE_", "GOOGLE_", "CLOUD_ML_", "LSP_AGENT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LSP_AGENT_HOME", str(tmp_path / "own"))
