"""Which of a server's settings are kept out of results."""

import pytest

from lsp_agent.extensions.mcp import Declared, Entry
from lsp_agent.models import keys
from lsp_agent.system.processes import Processes
from lsp_agent.tools.mcp.launch import prepare

TOKEN = "dummy-0123456789-abcdef"


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("GITHUB_TOKEN", TOKEN, "[key]"),
        ("AWS_SECRET_ACCESS_KEY", f"/{TOKEN}", "[key]"),
        ("AUTH_URL", f"https://me:{TOKEN}@example.com/", "https://me:[key]@example.com/"),
        ("DATABASE", f"postgres://me:{TOKEN}@db/main", "postgres://me:[key]@db/main"),
        ("TOKEN_ENDPOINT", f"https://example.com/?api_key={TOKEN}&v=2", "https://example.com/?api_key=[key]&v=2"),
        ("SECRET_WEBHOOK_URL", f"https://example.com/{TOKEN}", "[key]"),
        ("TOKEN_URL", "https://example.com/oauth/token", None),
        ("SECRET_FILE", "settings/of/the/server.json", None),
        ("GIT_AUTHOR_EMAIL", "somebody@example.com", None),
        ("SIGNING_KEY", __file__, None),
    ],
    ids=lambda value: value if str(value).isupper() else "",
)
async def test_a_secret_is_blanked_and_what_only_points_to_one_is_not(tmp_path, monkeypatch, name, value, shown):
    monkeypatch.setattr(keys, "_secrets", set())
    server = Declared("one", Entry(command="true", env={name: value}), tmp_path / ".mcp.json", trusted=True)
    await prepare(server, tmp_path, Processes(()))
    assert keys.without_keys(value) == (shown or value)
