"""`lsp-agent setup` brings over the servers that other agents know."""

import json

CODEX = """
[mcp_servers.docs]
url = "https://example.com/mcp"
bearer_token_env_var = "DOCS_TOKEN"
tool_timeout_sec = 5
disabled_tools = ["delete"]

[mcp_servers.mine]
command = "theirs"
"""
OPENCODE = """{
  // A comment, and trailing commas.
  "mcp": {"db": {"type": "local", "command": ["serve", "db"], "environment": {"A": "{env:B}"}, "enabled": false,},},
}"""


def test_setup_offers_them_and_keeps_the_users_own(project, model, declare):
    declare(mine={"command": "mine"})
    here, elsewhere = ({"mcpServers": {name: {"command": name}}} for name in ("here", "elsewhere"))
    claude = {"history": "x" * (2 << 20), "projects": {str(project.root): here, "/elsewhere": elsewhere}}
    for name, text in {
        ".claude.json": json.dumps(claude),
        ".codex/config.toml": CODEX,
        ".config/opencode/opencode.json": OPENCODE,
    }.items():
        (project.home / name).parent.mkdir(parents=True, exist_ok=True)
        (project.home / name).write_text(text, "utf-8-sig", newline="\r\n")
    file = project.home / "state/mcp.json"

    model.script("OK")
    declined = project.run("setup", "--model", "deepseek/deepseek-flash", stdin="\nn\n")
    assert (declined.returncode, "Import them?" in declined.stderr) == (0, True)
    assert "docs" not in file.read_text()

    assert project.run("setup", "mcp", stdin="y\n").returncode == 0
    assert file.stat().st_mode & 0o777 == 0o600
    assert json.loads(file.read_text())["mcpServers"] == {
        "mine": {"command": "mine"},
        "docs": {
            "type": "http",
            "url": "https://example.com/mcp",
            "headers": {"Authorization": "Bearer ${DOCS_TOKEN}"},
            "timeout": 5000,
            "disabledTools": ["delete"],
        },
        "db": {"command": "serve", "args": ["db"], "env": {"A": "${B:-}"}, "disabled": True},
    }
    states = [(line.split()[0], line.rpartition(": ")[2]) for line in project.ask(prompt="/mcp")["text"].splitlines()]
    assert states == [("mine", "not started"), ("docs", "not started"), ("db", "disabled"), ("here", "not started")]
    assert "no MCP server that lsp-agent lacks" in project.run("setup", "mcp").stdout
