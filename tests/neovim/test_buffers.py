"""The agent's work in the user's buffers."""

import contextlib
import json
import re

import pytest

from tests.neovim.conftest import HELP
from tests.rig.loopback_http import LoopbackServer
from tests.rig.samples import SHOP, bash, edit, patch
from tests.rig.scripted_model import Reply


def test_an_inline_prompt_shows_its_progress_and_leaves_the_cursor(project, model, neovim):
    project.write({"a.py": "one = 1\ntwo = 2\nthree = 3\nfour = 4\n"})
    lines = "*** Update File: a.py", "-two = 2", "+two = 20", "+half = 0", "+more = 0", " three = 3"
    writing = Reply(calls=[patch(*lines)], hold_at=r"half = 0\n")
    model.script(writing, "Scaled.")
    editor = neovim("a.py", mode="agent", init="vim.keymap.set('x', 'ge', '<Plug>(lsp-agent-edit)')")
    editor.type("jVjge")
    editor.wait_for("Edit lines 2-3", "Say what to change")
    editor.type("scale it\n")

    screen = editor.wait_for("editing +2 -1")
    assert "two = 2 " in next(line for line in screen.splitlines() if "editing +2 -1" in line)
    assert "a.py, lines 2-3" in model.requests[0].news
    assert editor.value("[mode(), getline('.'), winnr('$')]") == ["n", "three = 3", 1]
    writing.release.set()
    editor.wait_for("more = 0", "Changed a.py. Scaled.")
    assert editor.value("[getline('.'), winnr('$')]") == ["three = 3", 1]


def test_edits_land_under_unbroken_typing(project, model, neovim):
    project.write({"a.py": "first = 0\n\nmiddle = 0\n"})
    model.script(*(edit("a.py", "first = 0", f"first = 0\n# {number}") for number in range(5)), "Landed.")
    editor = neovim("a.py")
    editor.command("LspAgent chat go")
    editor.type("GA  # ")
    typed = []

    def type_on(screen):
        typed.append(str(len(typed) % 10))
        editor.type(typed[-1])
        return "Landed." in screen

    editor.wait_until(type_on)
    expected = ["first = 0", *(f"# {number}" for number in reversed(range(5))), "", f"middle = 0  # {''.join(typed)}"]
    editor.wait_value("getline(1, '$')", expected)


def test_a_buffer_is_saved_for_a_command_and_follows_what_it_wrote(project, model, neovim):
    project.write({"a.py": b"a = 1\nb = 2", "typed.txt": "one\n\ntwo\n"})
    model.script(
        edit("a.py", "a = 1", "a = 10"), bash("cp a.py seen; sed -i s/2/3/ a.py; sed -i s/two/2/ typed.txt"), "Ok."
    )
    formatter = "vim.api.nvim_create_autocmd('BufWritePre', { command = '%s/ = /=/e' })"
    editor = neovim("typed.txt", init=formatter)
    editor.type("Amine")
    editor.command("split a.py")
    editor.wait_attached()
    editor.command("LspAgent chat go")
    assert "Already on disk" not in editor.wait_for("Ok.", "Changed")

    assert project.read("seen") == "a = 10\nb = 2"
    editor.wait_value("[getline(1, '$'), &modified]", [["a = 10", "b = 3"], 0])
    assert editor.value("getbufline('typed.txt', 1, '$')") == ["onemine", "", "2"]
    assert project.read("typed.txt") == "one\n\n2\n"
    editor.command("write")
    editor.wait_for("written")


def test_a_save_never_overwrites_another_programs_change(project, model, neovim):
    project.write({"a.py": "a = 1\n\n\nb = 2\n"})
    command = Reply(calls=[bash("cp a.py seen")], hold_at="seen")
    model.script(edit("a.py", "a = 1", "a = 10"), command, "Ok.")
    editor = neovim("a.py")
    editor.command("LspAgent chat go")
    assert command.held.wait(30)
    project.write({"a.py": "a = 1\n\n\nb = 'theirs'\n"})
    command.release.set()
    editor.wait_for("Ok.")
    assert project.read("seen") == "a = 10\n\n\nb = 'theirs'\n"


def test_undo_and_redo(project, model, neovim):
    project.write(SHOP)
    model.script(edit("prices.py", "sum(", "max("), "Done.")
    editor = neovim("prices.py")
    editor.command("LspAgent edit use max")
    editor.wait_for("Changed prices.py")
    editor.command("LspAgent undo")
    editor.wait_value("getline(2)", "    return sum(items)")
    editor.command("LspAgent redo")
    editor.wait_value("getline(2)", "    return max(items)")


def test_each_project_has_its_own_server_and_chat(project, model, neovim):
    other = project.home / "other"
    (other / ".git").mkdir(parents=True)
    (other / "b.py").write_text("b = 1\n")
    project.write({"a.py": "a = 1\n"})
    model.script("About a.", "About b.")
    editor = neovim("a.py")
    editor.command("LspAgent chat first")
    editor.wait_for("About a.")
    (project.home / "library").mkdir()
    (project.home / "library" / "go.mod").touch()
    editor.command(f"tabedit {project.home / 'library' / 'go.mod'}")
    editor.command(f"tabedit {other / 'b.py'}")
    editor.wait_attached()
    editor.command("LspAgent chat second")
    assert "About a." not in editor.wait_for("About b.")
    assert editor.value('luaeval("#vim.lsp.get_clients()")') == 2
    assert f"Workspace: {other}" in model.requests[1].news


def test_neovims_own_menu_fixes_what_the_users_linter_reports(project, model, neovim):
    project.write({"a.py": "colour = 1\n"})
    model.script(edit("a.py", "colour", "color"), "Respelled.", "It is a number.")
    editor = neovim("a.py", mode="agent", settings="proxy = false")
    editor.wait_attached()
    editor.command(
        "lua vim.diagnostic.set(vim.api.nvim_create_namespace('x'), 0, {{lnum=0, col=0, message='Too British'}})"
    )
    editor.type("gra")
    editor.choose("Fix")
    editor.wait_for("color = 1", "Changed a.py. Respelled.")
    assert "Too British" in model.requests[0].news

    editor.command("LspAgent action")
    editor.choose("Explain")
    editor.wait_for("Respelled.", "It is a number.")
    assert editor.value("[bufname(), winnr('$')]") == ["a.py", 3]


def test_inline_completion(project, neovim):
    def complete(exchange):
        assert json.loads(exchange.body)["prompt"].endswith("answer = ")
        exchange.begin(200, {})
        exchange.end(b'{"choices": [{"text": "6 * 7"}]}')

    project.write({"a.py": "\n"})
    with contextlib.closing(LoopbackServer(complete)) as endpoint:
        project.environment["LSP_AGENT_BASE_URL"] = f"{endpoint.origin}/v1"
        (recipe,) = re.findall(r"accept a suggestion: >lua\n(.*?)\n<\n", HELP, re.DOTALL)
        editor = neovim("a.py", init=recipe)
        if not editor.value("has('nvim-0.12')"):
            pytest.skip("Neovim has inline completion from 0.12")
        editor.wait_attached()
        editor.type("ianswer = ")
        editor.wait_for("answer = 6 * 7")
        assert editor.value("getline(1)") == "answer = "
        editor.press("Tab")
        editor.wait_value("getline(1)", "answer = 6 * 7")
