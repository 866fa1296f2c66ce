import os
import textwrap

import pytest

from lsp_agent.config.settings import Settings
from lsp_agent.models.conversation import Conversation
from lsp_agent.models.keys import SECRET_VARIABLES
from lsp_agent.models.messages import UserMessage
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.system.http import Http
from lsp_agent.system.validation import validate
from tests.rig.loopback_http import LoopbackServer


@pytest.fixture(autouse=True)
def _nobodys_keys(monkeypatch, tmp_path):
    """These tests run the product in this process, where it must not find the keys of whoever runs them."""
    for name in list(os.environ):
        if name in SECRET_VARIABLES or name.startswith(("AWS_", "AZURE_", "GOOGLE_", "CLOUD_ML_", "LSP_AGENT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LSP_AGENT_HOME", str(tmp_path / "own"))


@pytest.fixture
def configure(project):
    """Settings for a run that has no address or key but those that the test gives it."""
    del project.environment["LSP_AGENT_BASE_URL"], project.environment["LSP_AGENT_API_KEY"]
    # A request for a provider's real address stops here.
    with LoopbackServer(_refuse) as dead_end:
        project.environment["HTTPS_PROXY"] = dead_end.origin
        yield lambda toml: project.configure(f'check_edits = false\nsandbox = "off"\n{textwrap.dedent(toml)}')


@pytest.fixture
async def talk():
    """Makes a conversation in this process, with the settings given."""
    http = Http()

    def start(*messages, tools=(), **values):
        settings = validate(values, Settings)
        conversation = Conversation(http, choose_endpoint(settings), settings, "Be brief.", tools)
        for message in messages or [UserMessage("Go.")]:
            conversation.append(message)
        return conversation

    start.http = http
    yield start
    await http.close()


def _refuse(exchange):
    exchange.begin(403, {})
    exchange.end(b"")
