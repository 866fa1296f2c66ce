"""Questions and their answers, through the editor and the command line."""

import asyncio
import shlex

import pytest

from tests.rig.samples import bash, edit, patch
from tests.rig.scripted_model import call


def write(name, content="x\n"):
    return call("write", file_path=str(name), content=content)


def titles(editor):
    return [question["title"] for question in editor.all("agent/ask")]


async def test_the_model_can_tell_denied_rejected_and_corrected_apart(project, model, asking):
    rules = [{"tool": "edit", "pattern": "a", "action": "deny"}]
    editor = await asking("reject", {"answer": "reject", "feedback": "Call it d."}, "allow", permissions=rules)
    model.script([write(name) for name in "abcde"], "Done.")
    ended = await editor.chat()
    denied, rejected, corrected, allowed, asked_again = model.requests[1].results
    assert denied.startswith("Error: Denied: the rule edit(a) in the editor's settings forbids it.")
    assert rejected == asked_again == "Error: The user rejected this. Do not try it another way; ask what they want."
    assert corrected == "Error: The user corrected this, and it was not run. Do as they say instead: Call it d."
    assert (allowed, [path.name for path in project.root.iterdir()]) == ("Created d (+1).", ["d"])
    assert ended["denied"] == ["write a", "write b", "write c", "write e"]


async def test_allowing_all_edits_covers_only_ordinary_edits_in_that_session(model, asking):
    editor = await asking("allowEdits")
    model.script([write("a"), write("b"), write(".env"), write("../c"), bash("touch d")], "Done.")
    model.script(write("e"), "Done.", write("f"), "Done.")
    await editor.chat(sessionId=(await editor.chat())["sessionId"])
    await editor.chat()
    assert titles(editor) == ["write a", "write .env", "write ../c", "bash touch d", "write f"]


async def test_always_is_kept_outside_the_project_until_it_is_forgotten(project, model, asking):
    editor = await asking("always")
    await editor.chat("/permissions deny bash(touch never)")
    model.script([bash(f"touch {name}") for name in ("a", "b", "never")], "Done.")
    model.script(bash("touch c"), "Done.", bash("touch d"), "Done.")
    await editor.chat()
    (question,) = editor.all("agent/ask")
    assert question["options"][-1] == {"id": "always", "label": "Always allow bash(touch *)"}
    assert (await asyncio.to_thread(project.ask, "--mode", "agent"))["code"] == 0
    assert "  allow bash(touch *)" in (await editor.chat("/permissions"))["text"]
    await editor.chat("/permissions forget bash(touch *)")
    assert (await editor.chat())["denied"] == ["bash touch d"]
    assert sorted(path.name for path in project.root.iterdir()) == ["a", "b", "c"]


async def test_always_settles_the_waiting_requests_that_it_covers(project, model, asking):
    for name in ("library/a", "library/b", "other/c"):
        (project.home / name).parent.mkdir(exist_ok=True)
        (project.home / name).write_text(name)
    editor = await asking("always")
    model.script([call("read", file_path=f"~/{name}") for name in ("library/a", "library/b", "other/c")], "Done.")
    assert (await editor.chat())["denied"] == ["read ~/other/c"]
    assert titles(editor) == ["read ~/library/a", "read ~/other/c"]


@pytest.mark.parametrize(("action", "result"), [("allow", "(no output)"), ("deny", "Error: Denied")])
async def test_a_rule_added_at_run_time_settles_the_question_on_screen(model, asking, action, result):
    editor = await asking(unanswered := asyncio.Future())
    model.script(bash("touch a"), "Done.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await editor.until("agent/ask")
    await editor.chat(f"/permissions {action} bash(touch *)")
    await editor.turn_end(turn)
    unanswered.cancel()
    assert model.requests[1].results[0].startswith(result)


async def test_a_lasting_answer_that_was_not_offered_holds_once(project, model, asking):
    editor = await asking("always")
    model.script([write(".mcp.json", "{}"), edit(".mcp.json", "{}", "[]")], "Done.")
    assert (await editor.chat())["denied"] == ["edit .mcp.json"]
    assert project.read(".mcp.json") == "{}"


def test_with_nobody_to_ask_the_model_is_told_the_flags_that_would_allow_it(project, model):
    command = bash("rm -f 'a b' && touch c")
    model.script(command, "Done.", command, "Done.")
    assert project.ask("--mode", "agent")["code"] == 3
    flags = shlex.split(model.requests[1].results[0].partition("The user can pass ")[2].removesuffix("."))
    assert project.ask("--mode", "agent", *flags)["code"] == 0
    assert (project / "c").exists()


async def test_claude_codes_permissions_are_read_in_its_order(project, model, asking, write_json):
    project.write({"notes/a": "private\n"})
    write_json("~/.claude/settings.json", {"model": "x", "permissions": {"ask": ["Bash(touch asked:*)"]}})
    allow = ["Bash(touch:*)", "Bash(python3 -c 'print\\(1\\)')", "Edit(/src/**)", "Bash(cut off"]
    write_json(".claude/settings.json", {"permissions": {"allow": allow, "deny": ["Read(./notes/**)"]}})
    write_json(".claude/settings.local.json", {"permissions": {"allow": ["Read(notes/a)"], "defaultMode": "plan"}})
    project.run("trust", "--yes")
    editor = await asking()
    allowed = [bash("touch a"), bash("python3 -c 'print(1)'"), write("src/a")]
    model.script([*allowed, bash("touch asked"), write("b"), call("read", file_path="notes/a")], "Done.")
    assert (await editor.chat())["denied"] == ["bash touch asked", "write b", "read notes/a"]
    assert titles(editor) == ["bash touch asked", "write b"]


@pytest.mark.parametrize("name", [".env", "vault.py"], ids=["a secret", "a denied file"])
async def test_a_read_rule_holds_on_every_route(project, model, asking, name):
    text = 'def token(key: str = "hunter2") -> None:\n    """hunter2"""\n\n\nhunter2 = token(hunter2_missing)\n'
    project.write({name: text, "user.py": "from vault import token\n\ntoken()\n", "pyproject.toml": ""})
    (project / "link").symlink_to(name)
    editor = await asking(
        mode="yolo", check_edits=True, permissions=[{"tool": "read", "pattern": "vault.py", "action": "deny"}]
    )
    editor.open(name)
    editor.type(name, "\n\n\n", "\n# hunter2, unsaved\n\n")
    operations = ("hover", "definition", "references", "implementation", "call_hierarchy", "outgoing_calls")
    model.script(
        [
            *(call("read", file_path=path) for path in (name, "link")),
            *(call("grep", pattern="hunter", **where) for where in ({}, {"path": name}, {"glob": name})),
            *map(
                bash,
                (f"cat {name}", "grep -r hunter .", f"python3 -c \"print(open('{name[:2]}' '{name[2:]}').read())\""),
            ),
            *(
                call("lsp", operation=each, file_path=path, symbol="token")
                for each in operations
                for path in (name, "user.py")
            ),
            *(call("lsp", operation=each, file_path=name) for each in ("document_symbols", "diagnostics")),
            *(call("lsp", operation="workspace_symbols", symbol=symbol) for symbol in ("hunter", "token")),
            call("lsp", operation="hover", symbol="token"),
            call("lsp", operation="diagnostics"),
            call("lsp", operation="rename", file_path="user.py", symbol="token", new_name="other"),
            call("project_map"),
            edit(name, "def token(key: int", "x"),
            patch(f"*** Update File: {name}", "*** Move to: plain"),
        ],
        "Done.",
    )
    await editor.chat(context=[{"uri": editor.uri(name)}])
    leaks = [message for message in model.requests[1].messages if "hunter2" in (message["content"] or "")]
    assert leaks == []
    assert any("user.py:" in result for result in model.requests[1].results), "no language server answered"


async def test_an_approved_secret_is_opened_for_that_call_alone(project, model, asking):
    project.write({".env": "A=hunter2\n", "other.key": "hunter3\n"})
    editor = await asking("allow", "allow", mode="yolo")
    model.script(
        [call("read", file_path=".env"), bash("cat .env; grep -rh hunter3 . || :"), bash("grep -r hunter .")], "Done."
    )
    await editor.chat()
    assert [("hunter2" in result, "hunter3" in result) for result in model.requests[1].results] == [
        *[(True, False)] * 2,
        (False, False),
    ]


def test_what_decides_what_runs_is_read_only_to_commands_and_asks_of_tools(project, calls, write_json):
    hook = {"type": "command", "command": '"$CLAUDE_PROJECT_DIR"/scripts/hook.sh'}
    write_json(".claude/settings.json", {"hooks": {"Stop": [{"hooks": [hook]}]}})
    names = [".lsp-agent/config.toml", ".git/config", ".git/hooks/pre-commit", ".mcp.json", "scripts/hook.sh"]
    project.write(dict.fromkeys(names, "\n"))
    results = calls([*(bash(f"echo x | tee {name}") for name in names), *(edit(name, "", "x") for name in names)])
    assert [project.read(name) for name in names] == ["\n"] * len(names)
    assert all("is in a protected place" in result for result in results[len(names) :])


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (".lsp-agent/config.toml", '[[permissions]]\ntool = "bash"\naction = "block"', "permissions[0].action"),
        (".lsp-agent/config.toml", '[[permissions]]\ntool = "bash(rm *)"\naction = "deny"', "goes in `pattern`"),
        (".codex/hooks.json", '{"hooks": {"Stop": [{"hooks": [{"cmd": "x"}]}]}}', "a Stop hook has no `command`"),
        (".codex/hooks.json", '{"hooks": {"Stop": [{"hooks": [{"type": "cmd", "command": "x"}]}]}}', "`type` must be"),
        (".claude/settings.json", '{"permissions": {"deny": ["Bash(rm"]}}', "'Bash(rm' is not a rule"),
        (".claude/settings.json", '{"permissions": {"deny": "Bash"}}', "`permissions` is wrong"),
        (".claude/settings.json", '{"permissions": {},}', "line 1"),
        (".codex/hooks.json", '{"hooks": {"Stop": [{"command": "x"}]}}', "`hooks.Stop` is wrong"),
        (
            ".codex/hooks.json",
            '{"hooks": {"Stop": [{"matcher": "(", "hooks": [{"command": "x"}]}]}}',
            "not a regular expression",
        ),
    ],
)
def test_a_guard_that_cannot_be_read_stops_the_turn_and_is_named(project, model, name, content, said):
    project.write({name: content})
    finished = project.run("-p", "Go.")
    assert (finished.returncode, model.requests) == (2, [])
    assert name in finished.stderr
    assert said in finished.stderr


def test_an_error_does_not_quote_a_value_from_a_denied_file(project, model):
    project.write({"keys.py": "from typing import Final\n\nTOKEN: Final = 'hunter2'\n"})
    project.configure('[[permissions]]\ntool = "read"\npattern = "keys.py"\naction = "deny"\n')
    writing = call("write", file_path="a.py", content="from keys import TOKEN\n\nx: int = TOKEN\n")
    model.script(writing, call("lsp", operation="diagnostics", file_path="a.py"), "Done.", "Done.")
    project.ask()
    assert all("a.py:3:10: error" in request.news for request in model.requests[1:3])
    assert b"hunter2" not in model.requests[-1].raw


def test_a_rule_about_sub_agents_holds_for_those_that_the_repl_starts(project, model, calls):
    project.configure('check_edits = false\npermissions = [{ tool = "task", pattern = "explore", action = "deny" }]')
    [result] = calls(call("repl", code="await rlm_query('Look.')"))
    assert ("the rule task(explore)" in result, len(model.requests)) == (True, 2)


def test_in_a_subfolder_the_repositorys_rules_restrict_as_at_its_top_and_allow_nothing(project, model, write_json):
    project.write(dict.fromkeys([".git/HEAD", "app/private", "keys/a", "app/keys/a", "app/notes/a"], "hunter2"))
    write_json(".claude/settings.json", {"permissions": {"allow": ["Edit"], "deny": ["Read(./keys/**)"]}})
    write_json("opencode.json", {"permission": {"read": {"app/notes/*": "deny"}}})
    rules = [("read", "app/private", "deny"), ("bash", "ls */x", "deny"), ("bash", "touch *", "allow")]
    tables = (f'[[permissions]]\ntool = "{t}"\npattern = "{p}"\naction = "{a}"\n' for t, p, a in rules)
    project.write({".lsp-agent/config.toml": "".join(tables)})
    project.root = project / "app"
    project.run("trust", "--yes")
    reads = [call("read", file_path=name) for name in ("private", "../keys/a", "notes/a")]
    model.script([*reads, bash("ls a/x"), bash("touch a"), write("b"), bash("grep -rsl hunter2 . || :")], "Done.")
    assert "trust" not in project.run("-p", "Go.", "--mode", "agent").stderr
    *refused, found = model.requests[1].results
    assert [result.split()[1] for result in refused] == [*["Denied:"] * 4, "Not", "Not"]
    assert found == "./keys/a"
