"""The chat split, under real keys."""

import re

from tests.rig.casts import Cast
from tests.rig.samples import SHOP, bash, break_the_caller, repair_the_caller
from tests.rig.scripted_model import Reply, call


def test_a_turn_is_drawn_as_it_streams_before_any_file_is_open(project, model, neovim):
    project.write(SHOP)
    todos = [{"content": "Add the tax", "status": "in_progress"}, {"content": "Tell the user"}]
    answer = Reply("Both **files** are done.\n```python\npay()\n```\nBye.", hold_at="pay()")
    reasoning = "Callers come first, as a changed signature will break them.\nA second thought."
    model.script(
        Reply(calls=[call("todo", todos=todos), break_the_caller()], reasoning=reasoning), repair_the_caller(), answer
    )
    editor = neovim(rows=50)
    editor.say("add a tax")

    screen = editor.wait_for(
        "Both files are done.",
        "pay()",
        "answering",
        "+     return total([1, 2], 0)",
        "● Add the tax",
        "○ Tell the user",
    )
    for drawn in ("❯ add a tax", "▸ Callers come first", "✓ edit prices.py +1 -1", "✗ check 1 new error"):
        assert drawn in screen
    assert not any(hidden in screen for hidden in ("A second thought", "```", "Bye."))
    answer.release.set()
    editor.wait_for("Bye.", "Changed checkout.py, prices.py")

    editor.command("wincmd k | call search('Callers come')")
    editor.press("Enter")
    editor.wait_for("▾ Thinking", "A second thought.")
    editor.command("call search('checkout.py:5')")
    editor.type("gf")
    editor.wait_value("[expand('%:t'), line('.')]", ["checkout.py", 5])


def test_the_view_follows_only_from_the_end(model, neovim):
    lines = "".join(f"row {number}.\n" for number in range(200))
    first, second = Reply(lines + "first end", hold_at="row 99."), Reply(lines + "second end", hold_at="row 99.")
    model.script(first, second)
    editor = neovim()
    editor.say("count")
    editor.wait_for("row 99.")
    editor.command("wincmd k | 20")
    editor.wait_for("row 15.")
    first.release.set()
    assert "row 15." in editor.wait_idle()
    assert editor.value("[line('.'), getline(line('$') - 1)]") == [20, "first end"]

    editor.type("iagain\n")
    editor.wait_for("row 99.")
    second.release.set()
    editor.wait_for("second end")


def test_a_turn_is_steered_and_cancelled(model, neovim):
    first, second = Reply("Looking.", [bash("true")], hold_at="Looking."), Reply("On it. Never", hold_at="On it.")
    model.script(first, second)
    editor = neovim()
    editor.say("start")
    editor.wait_for("Looking.", "Type to steer")
    editor.type("use tabs\n")
    editor.wait_for("use tabs (queued)")
    first.release.set()
    assert "(queued)" not in editor.wait_for("❯ use tabs", "On it.")
    assert "use tabs" in model.requests[1].news

    editor.press("C-c")
    editor.wait_for("Cancelled.", "-- INSERT --")
    assert "Never" not in editor.wait_idle()


def test_a_retried_step_is_shown_once(model, neovim):
    model.script(Reply("A false start.", drop_at="false"), "The real answer.")
    editor = neovim()
    editor.say("go")
    assert "A false" not in editor.wait_for("Trying again", "The real answer.")


def test_model_text_stays_text(project, model, neovim):
    name = "%{execute('let g:ran=1')}|let g:ran=1"
    text = "vim: set tabstop=3 :\n```2html\nx\n```\n\x1b[31m nul\x00\n```python\nnever closed"
    model.script(Reply(text, [call("write", file_path=name, content="x\n")]), "Then **bold**.\nvim: set tabstop=3 :")
    editor = neovim(init="vim.o.modeline = true", rows=50)
    editor.say("go")
    editor.wait_for("^[[31m nul^@", "Then bold.", "Changed %{execute(")
    editor.command("wincmd k | doautocmd BufEnter")
    editor.wait_value("[&filetype, &tabstop, exists('g:ran'), winnr('$')]", ["lsp-agent-chat", 8, 0, 3])
    assert project.read(name) == "x\n"


def test_a_message_that_is_refused_goes_back_to_the_draft(project, model, neovim):
    editor = neovim(settings="no_such_setting = 1")
    editor.say("keep my words")
    editor.wait_for("no_such_setting")
    editor.wait_value("getline(1, '$')", ["keep my words"])

    project.configure("")
    model.script("Heard.")
    editor.press("Enter")
    editor.wait_for("Heard.")


def test_the_session_outlives_its_server_and_its_buffers(model, neovim):
    model.script(Reply("Half an answer", hold_at="Half"), "Back again.")
    editor = neovim()
    editor.say("remember plums")
    editor.wait_for("Half")
    editor.server.terminate()
    editor.wait_for("quit with exit code")
    editor.press("Escape")
    editor.wait_for("The server stopped.")

    editor.command("bwipeout")
    editor.wait_gone("remember plums")
    editor.say("go on")
    editor.wait_for("❯ remember plums", "Back again.")
    assert "remember plums" in model.requests[-1].raw.decode()


def test_a_new_server_gets_the_users_switches_and_their_unsent_words(model, neovim):
    model.script("First.")
    editor = neovim()
    editor.say("/agents explore\n/mode plan\n/model deepseek/other")
    editor.wait_for("plan · other")
    editor.server.suspend()
    editor.type("one\ntwo\n")
    editor.wait_value("""luaeval("#require('lsp-agent.projects').running().outbox")""", 2)
    editor.server.kill()
    editor.wait_for("quit with exit code")
    editor.press("Escape")
    editor.wait_value("getline(1, '$')", ["one", "two"])
    editor.say("")
    editor.wait_for("First.")
    assert (model.requests[0].body["model"], "Mode: plan" in model.requests[0].news) == ("other", True)
    assert "one\ntwo" in model.requests[0].news
    assert "apply_patch" not in str(model.requests[0].body["tools"])


def test_a_restart_never_loosens_the_mode(project, model, neovim):
    model.script("First.", "Second.")
    editor = neovim()
    editor.say("/model nowhere/none\n/mode auto")
    editor.wait_for("auto · ")
    project.configure('mode = "agent"\nmodel = "deepseek/other"')
    editor.command("LspAgent restart")
    editor.say("one")
    editor.wait_for("First.")
    assert (model.requests[0].body["model"], "Mode: agent" in model.requests[0].news) == ("other", True)

    editor.say("/mode plan")
    editor.wait_for("plan · ")
    project.configure("mode = [")
    editor.command("LspAgent restart")
    editor.wait_for("config.toml")
    project.configure('mode = "yolo"')
    editor.say("two")
    editor.wait_for("Second.")
    assert "Mode: plan" in model.requests[1].news


def test_quitting_the_last_file_leaves_neovim(project, neovim):
    project.write(SHOP)
    editor = neovim("prices.py")
    editor.command("LspAgent")
    editor.wait_for("Ask about this project")
    editor.command("wincmd h | quit")
    editor.wait_until(lambda _: editor.has_ended)


def test_commands_and_mentions_are_completed_as_they_are_typed(project, model, neovim):
    project.write(SHOP | {"my notes.md": "first\nbuy milk\n"})
    model.script("Seen.")
    editor = neovim("my notes.md")
    editor.command("LspAgent")
    editor.wait_for("yolo · ")
    editor.type("/mo")
    editor.wait_for("/mode ", "/model ")
    editor.type("de pl")
    editor.wait_for("/mode pl", " plan")
    editor.press("Tab", "Enter", "Enter")
    editor.wait_for("plan · ")

    editor.type("é😀")
    editor.press("C-j")
    editor.type("😀 @chec")
    editor.wait_for("@checkout.py")
    editor.press("Tab", "Enter")
    editor.wait_value("getline(1, '$')", ["é😀", "😀 @checkout.py "])
    editor.command("wincmd h")
    editor.type("jV:LspAgent\n")
    editor.wait_for('@"my notes.md":2-2')
    editor.type("@pri")
    editor.wait_for("@prices.py")
    editor.press("Enter")
    editor.wait_for("Seen.")
    news = model.requests[0].news
    assert ("total([1, 2])" in news, "buy milk" in news, "sum(items)" in news) == (True, True, False)
    editor.press("Up", "Up")
    editor.wait_value("getline(1, '$')", ["/mode plan "])


def test_the_pickers_and_going_back_to_a_session(model, neovim):
    model.script("Plums are purple.", "Limes are green.", "Still purple.")
    editor = neovim()
    editor.say("about plums")
    editor.wait_for("Plums are purple.", "tokens")
    editor.command("LspAgent new")
    editor.wait_gone("Plums are purple.")
    editor.type("iabout limes\n")
    editor.wait_for("Limes are green.")
    editor.wait_idle()

    editor.command("LspAgent sessions")
    editor.choose("about plums")
    assert "Limes" not in editor.wait_for("❯ about plums", "Plums are purple.")
    editor.command("LspAgent mode")
    editor.choose("auto")
    editor.wait_for("auto · ")
    editor.command("LspAgent model")
    editor.choose("-pro")
    editor.wait_until(lambda screen: re.search(r"auto · \S+-pro", screen))
    editor.type("iand now?\n")
    editor.wait_for("Still purple.")
    assert "Plums are purple." in model.requests[-1].raw.decode()
    assert model.requests[-1].body["model"].endswith("-pro")

    editor.wait_idle()
    editor.type("/undo --rewind\n")
    editor.wait_until(lambda screen: "Still purple." not in screen and "Plums are purple." in screen)


def test_a_missing_key_is_explained_in_the_chat(project, neovim):
    del project.environment["LSP_AGENT_API_KEY"], project.environment["LSP_AGENT_BASE_URL"]
    editor = neovim()
    editor.command("LspAgent")
    editor.wait_for("DEEPSEEK_API_KEY")


def test_a_skill_its_sub_agent_an_artifact_and_the_diff(project, model, neovim):
    project.write({".claude/commands/team/note.md": "Have a note made.", "a.txt": "a\n"})
    answer = Reply("One sentence, and no more.", chunk=4, hold_at="One sent")

    def meanwhile(request):
        assert answer.held.wait(30)
        return call("write", file_path="note.txt", content="noted\n")

    parent = [call("task", prompt="Write it.", background=True), answer, call("artifact", content="# Report"), "Done."]
    Cast(model, {"Write it.": [meanwhile, "Written."], "Have a note": parent})
    editor = neovim("a.txt", settings="subagents = true\ncheck_edits = false", rows=50)
    editor.say("/team:note now")
    editor.wait_for("✓ [1] edit note.txt")
    answer.release.set()
    screen = editor.wait_for("Changed note.txt")
    assert (screen.count("/team:note now"), screen.count("One sentence, and no more.")) == (1, 1)
    assert re.search(r"^# Report", screen, re.MULTILINE)
    editor.type("/diff\n")
    assert "```" not in editor.wait_until(lambda screen: "+ noted" in screen.partition("❯ /diff")[2])
