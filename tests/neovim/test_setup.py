"""Installing, the command line, health and help."""

import re
import shutil

from tests.neovim.conftest import HELP, PLUGIN
from tests.rig.samples import SHOP


def test_the_help_covers_every_subcommand_mapping_option_and_group(project, neovim):
    shutil.copytree(PLUGIN / "doc", project.home / "copy" / "doc")
    editor = neovim(init=f"vim.opt.runtimepath:prepend([[{project.home / 'copy'}]])")
    editor.command(f"helptags {project.home / 'copy' / 'doc'} | help :LspAgent-accept")
    editor.wait_for("lsp-agent.txt", ":LspAgent accept")

    tags = set(editor.value("map(taglist('.'), 'v:val.name')"))
    subcommands = editor.value("getcompletion('LspAgent ', 'cmdline')")
    assert {f":LspAgent-{name}" for name in subcommands} == {tag for tag in tags if tag.startswith(":LspAgent-")}
    assert set(re.findall(r"(?<=\s)\|([^\s|]+)\|", HELP)) <= tags
    keys = editor.value("map(filter(maplist(), {_, m -> get(m, 'desc', '') =~ '^LspAgent'}), 'v:val.lhs')")
    assert set(keys) == set(re.findall(r"<Plug>\(lsp-agent-[a-z-]+\)", HELP))
    options = editor.value("""keys(luaeval("require('lsp-agent.config').defaults"))""")
    assert [name for name in options if f"  {name} = " not in HELP] == []
    assert set(editor.value("getcompletion('LspAgent', 'highlight')")) == set(re.findall(r"LspAgent[A-Z]\w+", HELP)) - {
        "LspAgentStatus"
    }


def test_arguments_are_completed_and_checked(neovim):
    editor = neovim()
    assert editor.value("getcompletion('LspAgent re', 'cmdline')") == ["redo", "reject", "restart"]
    assert editor.value("getcompletion('1,1LspAgent reject f', 'cmdline')") == ["file"]
    for line, complaint in {
        "LspAgent frob": "There is no subcommand frob",
        "LspAgent reject everything": "reject takes hunk, file, turn, all",
        "LspAgent allow": "Nothing is waiting",
        "LspAgent cancel": "No turn is running",
        "LspAgent edit it": "This buffer is not a file",
        "LspAgent next": "There is nothing to review",
    }.items():
        editor.command(line)
        editor.wait_for(complaint)


def test_health_and_the_proxy(project, neovim):
    project.write(SHOP | {"notes.md": "word " * 30})
    editor = neovim("prices.py", init="require('lsp-agent').setup({ widht = 50 })")
    editor.type("Onope")
    editor.press("Escape")
    editor.wait_value("""luaeval("#vim.diagnostic.get(0) > 0")""", True)
    editor.command("split notes.md")
    editor.wait_attached()
    editor.type("gqq")
    editor.wait_value("line('$')", 2)
    editor.command("checkhealth lsp-agent")
    screen = editor.wait_for("There is no option", "in yolo mode", "ty: running", "The proxy is on")
    assert "ERROR" not in screen


def test_the_proxy_is_off_for_a_user_with_servers_of_their_own(neovim):
    editor = neovim(init="vim.lsp.config('mine', { cmd = { 'true' }, filetypes = { 'go' } }) vim.lsp.enable('mine')")
    editor.command("checkhealth lsp-agent")
    editor.wait_for("The proxy is off")


def test_a_missing_program_is_explained_only_when_it_is_needed(project, neovim):
    project.write(SHOP)
    editor = neovim("prices.py", init="vim.g.lsp_agent = { cmd = { 'no-such-program' } }")
    assert editor.value("execute('messages')") == ""
    editor.say("hello")
    editor.wait_for("The program no-such-program was not found.")
    editor.wait_value("getline(1)", "hello")
    editor.command("checkhealth lsp-agent")
    editor.wait_for("ERROR The program no-such-program was not found.")


def test_a_repository_of_dotfiles_does_not_make_the_home_folder_a_project(project, neovim):
    for folder in (".git", "tool/src"):
        (project.home / folder).mkdir(parents=True)
    (project.home / "tool" / "package.json").write_text("{}")
    editor = neovim(str(project.home / ".profile"), str(project.home / "tool" / "src" / "a.txt"))
    editor.command("next")
    editor.wait_attached()
    roots = editor.value("""luaeval("vim.tbl_map(function(c) return c.root_dir end, vim.lsp.get_clients())")""")
    assert roots == [str(project.home / "tool")]


def test_fix_on_save_is_offered_once_and_remembered(project, model, neovim):
    project.write(
        {"other.py": "from pathlib import Path\n\nHOME = Path.home()\n", "a.py": "x = 1\n", "b.py": "y = 1\n"}
    )

    def save_a_fault(editor):
        editor.type('otext = Path("x").read_text()')
        editor.press("Escape")
        editor.wait_for("E text = Path")
        editor.command("write")
        screen = editor.wait_for("from pathlib import Path", "1 hunk")
        assert ("lsp-agent:" in screen, editor.value("winnr('$')"), model.requests) == (False, 1, [])

    first = neovim("a.py")
    first.wait_for("run :LspAgent fix-on-save")
    first.command("LspAgent fix-on-save")
    first.choose("apply")
    first.wait_for("On saving: fix new errors")
    save_a_fault(first)

    second = neovim("b.py")
    second.wait_attached()
    save_a_fault(second)
    assert "fix-on-save" not in second.value("execute('messages')")
