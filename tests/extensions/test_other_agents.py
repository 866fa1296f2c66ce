"""Set-ups as people have them for Claude Code, Codex and opencode, beyond the usual files."""

import json
from pathlib import Path

import pytest

from lsp_agent.config.files import parse_settings
from lsp_agent.config.settings import Settings
from lsp_agent.extensions.agent_files import read_agent_file
from lsp_agent.extensions.profiles import Profile
from tests.extensions.test_instructions import marks
from tests.rig.scripted_model import call


def test_claudes_rules_come_always_or_with_their_paths(project, model, heard):
    project.environment["CLAUDE_CONFIG_DIR"] = str(project.home / "work")
    project.write(
        {
            "../home/work/rules/own.md": "<own!>",
            "../home/work/rules/go.md": '---\npaths: ["**/go.mod", "*.go"]\n---\n<go!>',
            ".claude/rules/deep/style.md": "---\ndescription: all\n---\n<style!>",
            ".claude/rules/web.md": "\ufeff---\r\npaths:\r\n  - docs/*\r\n  - **/*.{ts,tsx}\r\n---\r\n<web!>".encode(),
            ".claude/rules/api.md": "---\npaths: api/**, rpc/**\n---\n<api!>",
            "src/[id]/a.tsx": "",
            "src/api/b.go": "",
        }
    )
    model.script(call("read", file_path="src/[id]/a.tsx"), call("read", file_path="src/api/b.go"), "Done.")
    project.ask()
    assert [marks(request.news) for request in model.requests] == [["own", "style"], ["web"], ["go"]]
    assert "none" not in heard("--continue")[0]


def test_opencodes_settings(project, model):
    (project.home / "diary.md").write_text("<leak!>")
    own = {"instructions": ["~/mine.md", "LINK.md"], "skills": {"paths": ["~/team"]}, "permission": "allow"}
    project.write(
        {
            "../home/.config/opencode/opencode.json": json.dumps(own),
            "../home/mine.md": "<mine!>",
            "../home/team/a/SKILL.md": "<team!>",
            "../home/private/b/SKILL.md": "<leak!>",
            "opencode.jsonc": """{
                // With comments.
                "instructions": ["packages/*/NOTES.md", "~/diary.md", "../home/*.md", "https://example.com/a.md",],
                "skills": ["./kit", "~/private"],
                "permission": {"edit": "ask", "bash": {"*": "allow", "rm *": "deny"}, "external_directory": "allow"},
            }""",
            "packages/a/NOTES.md": "<notes!>",
            "packages/a/b/NOTES.md": "<deeper!>",
            "kit/c/SKILL.md": "<kit!>",
        }
    )
    (project / "LINK.md").symlink_to(project.home / "diary.md")
    writes = [call("write", file_path=name, content="") for name in ("a.txt", ".opencode/agents/a.md")]
    model.script([*writes, call("bash", command="rm a.txt")], "Done.")
    finished = project.run("-p", "Go.", "--output-format", "json")
    assert sorted(marks(model.requests[0].news)) == ["kit", "mine", "notes", "team"]
    assert json.loads(finished.stdout)["denied"] == ["write .opencode/agents/a.md", "bash rm a.txt"]
    assert "trust" not in finished.stderr


def test_a_projects_servers_in_other_formats_wait_for_trust(project):
    project.write(
        {
            "opencode.json": json.dumps({"mcp": {"db": {"type": "local", "command": ["serve-db"]}}}),
            ".codex/config.toml": '[mcp_servers.docs]\ncommand = "serve-docs"',
        }
    )
    assert project.ask(prompt="/mcp")["text"].count("waits for /trust") == 2
    shown = project.run("trust", "--yes")
    assert all(command in shown.stdout + shown.stderr for command in ("serve-db", "serve-docs"))
    assert project.ask(prompt="/mcp")["text"].count("not started") == 2
    project.write({".codex/config.toml": '[mcp_servers.docs]\ncommand = "another"'})
    assert project.ask(prompt="/mcp")["text"].count("waits for /trust") == 2


def test_agents_in_json_and_toml(project, model):
    agents = {
        "critic": {"prompt": "{file:./critic.txt}", "temperature": 0.1, "tools": {"bash": False}},
        "spy": {"prompt": "{file:~/diary.md}"},
        "off": {"disable": True},
    }
    project.write(
        {
            "opencode.json": json.dumps({"agent": agents}),
            "critic.txt": "Find fault.",
            "../home/diary.md": "<leak!>",
            "../home/.codex/agents/scout.toml": 'name = "scout"\nsandbox_mode = "read-only"\n'
            'developer_instructions = "Scout."\nmodel = "github-copilot/gpt-5"',
        }
    )
    listing = project.run("-p", "/agents").stdout
    assert ["- spy" in listing, "- off" in listing, "outside the project" in listing] == [False, False, True]
    model.script("Done.", "Done.")
    for name in ("critic", "scout"):
        project.ask("--agent", name)
    critic, scout = model.requests
    assert (critic.messages[0]["content"].endswith("Find fault."), critic.body["temperature"]) == (True, 0.1)
    assert "bash" not in [tool["function"]["name"] for tool in critic.body["tools"]]
    assert (scout.messages[0]["content"].endswith("Scout."), "Mode: plan" in scout.news) == (True, True)


def test_a_command_keeps_to_the_profile_that_it_names(project, model):
    command = {"audit": {"template": "Audit $1.", "agent": "Explore"}}
    project.write({"opencode.json": json.dumps({"command": command})})
    model.script([call("write", file_path="a.txt", content=""), call("bash", command="touch b.txt")], "Done.")
    project.ask(prompt="/audit src")
    assert all(text in model.requests[0].news for text in ("Audit src.", "You only look.", "(only reading is allowed)"))
    assert not list(project.root.glob("*.txt"))


@pytest.mark.parametrize(
    ("fields", "has", "lacks"),
    [
        ("disallowedTools: NotebookEdit, Agent", "edit write", "task"),
        ("tools: Read\nskills: pdf", "read skill", "bash"),
        ('tools:\n  "*": false\n  read: true', "read", ""),
        ("tools:\n  my_docs_*: false\n  list: false", "read mcp__my_docs2__", "mcp__my_docs__"),
        ("permissions:\n  - {action: shell, resource: '*', effect: deny}", "edit", "bash"),
        ("permission:\n  bash:\n    '*': deny\n    git *: allow", "bash", ""),
    ],
)
def test_the_tools_of_an_agent_file(fields, has, lacks):
    (definition,), _ = read_agent_file(Path("a.md"), f"---\n{fields}\n---\n", Settings(), trusted=True)
    assert [*filter(Profile("a").extended(definition).admits, f"{has} {lacks}".split())] == has.split()


def test_comments_are_dropped_only_outside_strings():
    text = rb'{"a": "http://x/*,]\"//", /* "b": 1, */ "c": [1, /**/ ], // }' + b"\r\n}"
    assert parse_settings(Path("opencode.json"), text) == {"a": 'http://x/*,]"//', "c": [1]}
