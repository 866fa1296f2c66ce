"""Hunks in the buffer, and the verdicts on them."""

import pytest

from tests.rig.samples import bash, edit

FILES = {"a.py": "first = 1\n\n\n\nlast = 2\n", "b.py": "keep = 1\ngone = 2\n"}


@pytest.fixture
def editor(project, model, neovim):
    """Two hunks in the open `a.py`, and a deletion at the end of `b.py` on disk."""
    project.write(FILES)
    model.script([edit("a.py", "= 1", "= 10"), edit("a.py", "= 2", "= 20"), edit("b.py", "gone = 2\n", "")], "Done.")
    editor = neovim("a.py", init="vim.keymap.set('n', 'ghr', '<Plug>(lsp-agent-reject)')")
    editor.command("LspAgent edit scale them")
    editor.wait_for("Changed a.py, b.py", "3 hunks")
    return editor


def test_one_hunk_of_two_is_rejected_after_typing_has_moved_it(model, editor):
    shown = [line.strip("▎ ").partition("  ")[0] for line in editor.screen.splitlines()[:7]]
    assert shown == ["first = 1", "first = 10", "", "", "", "last = 2", "last = 20"]
    editor.type("jomine = 0")
    editor.command("LspAgent next")
    editor.wait_for("Hunk 2 of 3", "ghr reject · :LspAgent accept|comment")
    editor.type("ghr")
    editor.wait_for("2 hunks")
    assert editor.value("getline(1, '$')") == ["first = 10", "", "mine = 0", "", "", "last = 2"]

    editor.command("LspAgent prev")
    editor.command("LspAgent accept")
    assert "first = 1\n" not in editor.wait_for("1 hunk\n")
    model.script("Noted.")
    editor.say("next")
    editor.wait_for("Noted.")
    assert "last = 20" in model.requests[-1].news


def test_the_quickfix_list_reaches_files_on_disk_and_stays_current(project, editor):
    editor.command("LspAgent hunks")
    editor.wait_for("a.py|1| +1 -1 was: first = 1", "a.py|5| +1 -1", "b.py|2| +0 -1 was: gone = 2")
    editor.type("G\n")
    editor.wait_for("keep = 1", "  gone = 2", "ghr reject")
    editor.command("LspAgent reject file")
    editor.wait_gone("b.py|2|")
    assert editor.value("getline(1, '$')") == ["keep = 1", "gone = 2"]
    editor.command("LspAgent reject turn")
    editor.wait_gone("a.py|1|", "a.py|5|")
    editor.command("wall")
    editor.wait_until(lambda _: {name: project.read(name) for name in FILES} == FILES)


def test_a_comment_and_a_comparison(model, editor):
    model.script("I will halve it.")
    editor.command("5 | LspAgent comment")
    editor.wait_for("Comment on this hunk")
    editor.type("too much\n")
    editor.wait_for("❯ too much", "I will halve it.")
    assert "last = 20" in model.requests[-1].news
    assert "first = 10" not in model.requests[-1].news

    editor.command("LspAgent diff")
    editor.wait_for("Before the agent")
    assert editor.value("[&diff, getline(1, '$')]") == [1, FILES["a.py"].splitlines()]
    editor.type("q")
    editor.wait_value("[tabpagenr('$'), &diff, bufname()]", [1, 0, "a.py"])


def test_a_hunk_with_typing_in_it_is_not_rejected(editor):
    editor.type("A0")
    editor.press("Escape")
    editor.wait_for("first = 100", "  :LspAgent accept|comment")
    editor.command("LspAgent reject all")
    editor.wait_for("1 hunk\n")
    assert editor.value("getline(1, '$')") == ["first = 100", "", "", "", "last = 2"]


def test_a_file_that_a_command_deleted_comes_back(project, model, neovim):
    project.write(FILES)
    model.script(bash("rm b.py"), "Done.")
    editor = neovim("a.py")
    editor.command("LspAgent edit tidy up")
    editor.wait_for("Changed b.py", "1 hunk")
    editor.command("LspAgent next")
    editor.wait_for("keep = 1", "gone = 2")
    editor.command("LspAgent reject")
    editor.wait_value("getline(1, '$')", ["keep = 1", "gone = 2"])
    editor.command("update")
    editor.wait_until(lambda _: (project / "b.py").exists() and project.read("b.py") == FILES["b.py"])
