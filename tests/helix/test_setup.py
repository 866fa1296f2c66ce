import tomllib

import pytest

LANGUAGES = """\
# Mine.
[[language]]
name = "python"   # the one I use
auto-format = true

[[language]]
name = "toml"
language-servers = ["taplo"]
"""


@pytest.fixture
def settings(project):
    (folder := project.home / ".config" / "helix").mkdir(parents=True)
    return folder


def languages(settings):
    whole = tomllib.loads((settings / "languages.toml").read_text("utf-8-sig"))
    return whole["language-server"]["lsp-agent"], {entry.pop("name"): entry for entry in whole["language"]}


def test_the_users_settings_and_comments_stay_and_a_second_run_changes_nothing(project, settings):
    (settings / "languages.toml").write_bytes(b"\xef\xbb\xbf" + LANGUAGES.replace("\n", "\r\n").encode())
    (project.home / "dotfile.toml").write_text('theme = "nord"\n[keys.normal]\nspace = { A = { c = "undo" } }\n')
    (settings / "config.toml").symlink_to(project.home / "dotfile.toml")
    assert "Kept your own keys.normal.space.A.c" in project.run("setup", "helix", "--yes").stdout

    server, found = languages(settings)
    assert found["python"] == {"auto-format": True, "language-servers": ["lsp-agent"], "roots": []}
    assert (found["toml"], "config" in server) == ({"language-servers": ["taplo"]}, False)
    written = (settings / "languages.toml").read_bytes()
    assert written.startswith(b'\xef\xbb\xbf# Mine.\r\n[[language]]\r\nname = "python"   # the one I use\r\n')
    config = tomllib.loads((project.home / "dotfile.toml").read_text())
    assert (config["theme"], config["keys"]["normal"]["space"]["A"]["c"]) == ("nord", "undo")
    assert "lsp-agent.send" in config["keys"]["normal"]["space"]["A"]["s"]

    assert "set up already" in project.run("setup", "helix").stdout
    assert (settings / "languages.toml").read_bytes() == written


@pytest.mark.parametrize(
    "text",
    [
        'editor.mouse = false\neditor.lsp.snippets = false\nkeys.normal.space.w = ":w"\nkeys.normal.C-s = ":w"\n',
        '[editor]\nlsp.snippets = false\nmouse = false\n[keys.normal]\nspace.w = ":w"\nC-s = ":w"\n',
        '[editor]\nlsp = { snippets = false }\nmouse = false\n[keys.normal]\nspace = { w = ":w" }\nC-s = ":w"\n',
        'editor = {mouse = false, lsp = {snippets = false}}\n[keys]\nnormal = {C-s = ":w", space = {w = ":w"}}',
    ],
)
def test_dotted_keys_and_inline_tables_keep_their_meaning(project, settings, helix, text):
    (settings / "config.toml").write_text(text)
    helix = helix("a.py")
    editor, keys = map(tomllib.loads((settings / "config.toml").read_text()).get, ("editor", "keys"))
    assert (editor["mouse"], editor["lsp"]) == (False, {"snippets": False, "display-progress-messages": True})
    assert (keys["normal"]["C-s"], keys["normal"]["space"]["w"]) == (":w", ":w")
    helix.wait_for("NOR")
    helix.type(" A")
    helix.wait_for("lsp-agent.open")


@pytest.mark.parametrize(
    ("text", "servers"),
    [
        ('[[language]]\nname = "rust"\nlanguage-servers = [{ name = "ra" }]', [{"name": "ra"}, "lsp-agent"]),
        ("language-server = { clangd = { args = [] } }\n", ["rust-analyzer", "lsp-agent"]),
        ('language = [{ name = "rust", language-servers = ["ra"] }]\n', ["ra", "lsp-agent"]),
        ('[language-server.rust-analyzer.config]\ncheck.command = "clippy"\n', ["rust-analyzer", "lsp-agent"]),
    ],
)
def test_servers_that_the_user_chose_or_configured_go_on_running(project, settings, text, servers):
    (settings / "languages.toml").write_text(text)
    project.run("setup", "helix", "--yes")
    server, found = languages(settings)
    assert (server["config"], found["rust"]) == ({"proxy": False}, {"language-servers": servers})
    assert found["c"] == {"language-servers": ["clangd", "lsp-agent"]}
    assert "set up already" in project.run("setup", "helix").stdout


@pytest.mark.parametrize(
    ("text", "arguments", "said"),
    [("theme = \n", ["--yes"], "config.toml cannot be merged into"), ("", [], "Pass --yes")],
)
def test_nothing_is_written_without_consent_or_over_a_broken_file(project, settings, text, arguments, said):
    (settings / "config.toml").write_text(text)
    finished = project.run("setup", "helix", *arguments)
    assert (finished.returncode, said in finished.stderr) == (2, True)
    assert [(path.name, path.read_text()) for path in settings.iterdir()] == [("config.toml", text)]
