"""The built extension in the real VS Code, with the real server."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.rig.casts import Cast
from tests.rig.loopback_http import LoopbackServer
from tests.rig.samples import bash, edit, patch
from tests.rig.scripted_model import Reply, call

# The first test also builds the extension and starts the editor.
pytestmark = [pytest.mark.xdist_group("vscode"), pytest.mark.timeout(300)]


def test_a_code_action_fixes_what_vs_code_itself_reports(window, project, model):
    project.write({"site.css": "a { heigt: 0; }\n"})
    model.script(edit("site.css", "heigt", "height"), "Fixed the name.")
    window.open("site.css")
    expect(window.editor.locator(".squiggly-warning")).to_be_visible()
    window.select(1, 1)
    window.code_action("Agent: Fix")

    window.expect_text("a { height: 0; }\n")
    window.expect_turns(1)
    assert "Unknown property: 'heigt'" in model.requests[-2].news
    expect(window.log.locator(".diff .added")).to_contain_text("a { height: 0; }")
    window.expect_focus_in_editor()


def test_chat_completes_mentions_streams_markdown_and_is_kept(window, project, model):
    project.write({"theme.css": "b { wdth: 0; }\n", "notes/plan.md": "Ship on Friday.\n"})
    window.open("theme.css")
    expect(window.editor.locator(".squiggly-warning")).to_be_visible()
    text = "It is **Friday**, says `notes/plan.md:1`.\n\n```python\nprint(1)\n```"
    todos = call("todo", todos=[{"content": "Read the plan", "status": "in_progress"}])
    model.script(todos, reply := Reply(text, reasoning="Let me look.", hold_at="**Friday**"))
    window.box.fill("Given @diagnostics, when is @notes/pl")
    expect(window.chat.get_by_role("option", selected=True)).to_contain_text("@notes/plan.md")
    window.keys.press("Tab")
    expect(window.box).to_have_value("Given @diagnostics, when is @notes/plan.md ")
    window.keys.press("Enter")

    expect(window.log.locator("strong")).to_have_text("Friday")
    expect(window.chat.locator(".todos li")).to_have_text("Read the plan")
    expect(window.log).not_to_contain_text("Let me look.")
    reply.release.set()
    window.expect_turns(1)
    for told in ("Ship on Friday.", "Unknown property: 'wdth'", "b { wdth: 0; }"):
        assert told in model.requests[-2].news
    window.button("Thought").last.click()
    expect(window.log).to_contain_text("Let me look.")
    expect(window.chat.locator(".meter")).to_contain_text(re.compile(r"\dK · \$0\.\d+"))
    window.log.get_by_role("link", name="notes/plan.md:1").click()
    window.expect_text("Ship on Friday.\n")

    window.page.get_by_role("button", name="New Chat").click()
    expect(window.log).to_have_count(0)
    window.page.get_by_role("button", name="Chat History").click()
    window.pick("Given @diagnostics, when is @notes/plan.md")
    expect(window.log.locator("pre")).to_have_text("print(1)")


def test_a_command_waits_for_approval_even_with_the_panel_hidden(window, project, model):
    project.write({"draft.txt": "\n"})
    window.open("draft.txt")
    command = "echo '[Allow](command:lspAgent.acceptAll)' > ran"
    model.script(held := Reply(calls=[bash(command)], hold_at="echo"), bash("touch refused"), "Done.")
    window.say("Run it")
    window.page.get_by_role("button", name="Hide Secondary Side Bar").click()
    window.editor.click()
    held.release.set()

    expect(window.toasts).to_contain_text("needs your answer")
    expect(window.toasts.get_by_role("link")).to_have_text(["Open the chat"])
    expect(window.status_bar).to_contain_text("needs your answer")
    window.expect_label("waiting for your answer")
    window.expect_focus_in_editor()
    window.keys.press("Control+Alt+i")
    expect(window.question).to_be_focused()
    expect(window.question.locator("pre")).to_have_text(command)
    expect(window.toasts.get_by_text("needs your answer")).to_have_count(0)
    assert not (project / "ran").exists()
    window.keys.press("1")

    expect(window.question.locator("pre")).to_have_text("touch refused")
    expect(window.box).to_be_focused()
    window.question.get_by_label("Your own words").fill("Use make instead")
    window.keys.press("Enter")
    window.expect_turns(1)
    assert (project / "ran").exists()
    assert not (project / "refused").exists()
    assert "Use make instead" in model.requests[-1].news


def test_a_patch_shows_its_progress_then_one_hunk_is_rejected_and_the_turn_undone(window, project, model):
    project.write({"two.txt": "one\n\nmiddle\n\ntwo\n"})
    window.open("two.txt")
    change = patch("*** Update File: two.txt", "-one", "+ONE", "+more", "@@", "-two", "+TWO")
    model.script(writing := Reply(calls=[change], hold_at="+more\\n"), "Done.")
    window.say("Shout")
    window.expect_label("editing +2 −1")
    expect(window.log.locator(".call")).to_contain_text("two.txt+2 −1")
    writing.release.set()
    expect(window.question.locator(".added .source")).to_have_text(["ONE", "more", "TWO"])
    window.button("Allow").click()

    window.expect_text("ONE\nmore\n\nmiddle\n\nTWO\n")
    window.expect_label("− two")
    window.expect_turns(1)
    expect(window.lens("Reject")).to_have_count(2)
    window.lens("Reject").and_(window.editor.locator("a:below(.view-line:has-text('middle'))")).click()
    window.expect_text("ONE\nmore\n\nmiddle\n\ntwo\n")
    expect(window.lens("Reject")).to_have_count(1)

    model.script("Noted.")
    expect(window.lens("Comment")).to_have_count(1)
    window.lens("Comment").click()
    window.prompt("Too loud")
    window.expect_turns(2)
    assert re.search(r"reject.*TWO.*Too loud.*ONE", model.requests[-1].news, re.DOTALL), model.requests[-1].news

    window.button("Undo this turn").click()
    window.expect_text("one\n\nmiddle\n\ntwo\n")
    expect(window.lens("Accept")).to_have_count(0)


def test_inline_chat_edits_the_selection_and_commands_see_the_buffer(window, project, model):
    project.write({"list.txt": "apples\npears\nplums\n"})
    window.open("list.txt")
    model.script(edit("list.txt", "pears", "quinces"), bash("sed -i s/plums/damsons/ list.txt"), "Done.")
    window.select(2, 1)
    window.keys.press("Control+i")
    window.prompt("Something rarer")
    window.button("Allow").click()

    window.expect_text("apples\nquinces\ndamsons\n")
    window.expect_turns(1)
    assert "Something rarer (list.txt:2)" in model.requests[-3].news
    assert project.read("list.txt") == "apples\nquinces\ndamsons\n"
    expect(window.page.locator(".tab.active")).not_to_have_class(re.compile("dirty"))
    window.editor.click()
    expect(window.lens("Reject").first).to_be_visible()
    window.keys.press("Control+Alt+Shift+n")
    window.expect_text("apples\npears\nplums\n")


def test_typing_is_not_saved_for_a_command_and_its_hunk_cannot_be_rejected(window, project, model):
    project.write({"mine.txt": "old\n"})
    window.open("mine.txt")
    model.script(edit("mine.txt", "old", "new"), bash("cp mine.txt seen"), "Done.")
    window.say("Renew it")
    window.button("Allow all edits in this session").click()
    expect(window.lens("Reject")).to_have_count(1)
    window.editor.click()
    window.keys.press("Control+Home")
    window.keys.insert_text("my ")
    expect(window.lens("Reject")).to_have_count(0)
    window.button("Allow").click()

    window.expect_turns(1)
    window.expect_text("my new\n")
    expect(window.lens("Accept")).to_have_count(1)
    assert project.read("seen") == project.read("mine.txt") == "old\n"


def test_escape_cancels_a_turn_and_withdraws_its_question(window, model):
    model.script(Reply("Starting, and going on", hold_at="Starting"), bash("touch never"))
    window.say("Go")
    expect(window.log).to_contain_text("Starting")
    window.keys.press("Escape")
    expect(window.log.locator(".ending")).to_have_text("Cancelled")

    window.say("Go again")
    expect(window.question).to_be_visible()
    window.button("Stop").click()
    window.expect_turns(2)
    expect(window.question).to_have_count(0)
    expect(window.status_bar).not_to_contain_text("needs your answer")


def test_a_question_and_a_plan_are_answered_in_the_panel(window, model):
    window.button("Mode: agent").click()
    window.pick("plan")
    expect(window.button("Mode: plan")).to_be_visible()

    def write_the_plan(request):
        (file,) = set(re.findall(r"/\S+/plans/\w+\.md", json.dumps(request.messages)))
        return [call("write", file_path=file, content="# Steps\n\n1. Paint it\n"), call("exit_plan_mode")]

    model.script(call("question", question="Which colour?", choices=["Red", "Blue"]), write_the_plan, "Done.")
    window.say("Plan it")
    window.button("Blue").click()
    expect(window.question.get_by_role("listitem")).to_have_text("Paint it")
    window.button("Approve, and go on in agent mode").click()
    window.expect_turns(1)
    assert "The user answers: Blue" in model.requests[-2].news
    expect(window.button("Mode: agent")).to_be_visible()


def test_hostile_markdown_stays_text(window, model):
    fetched = []
    with_tags = '<img src="{0}/a" onerror="document.title=1"><script>document.title=2</script>'
    bait = LoopbackServer(lambda exchange: fetched.append(exchange.target))
    lines = [
        with_tags.format(bait.origin),
        "[one](command:workbench.action.terminal.new)",
        "[two](javascript:alert(1))",
        "[three](vscode://settings)",
        "<command:lspAgent.acceptAll>",
    ]
    fence = '```"><img src=x>\n</pre><img src=x>\n```'
    model.script("\n\n".join([*lines, f"![picture]({bait.origin}/b)", fence]))
    window.say("<b>Hello</b>")
    window.expect_turns(1)

    for line in ["<b>Hello</b>", *lines, "</pre><img src=x>"]:
        expect(window.log).to_contain_text(line)
    expect(window.log.locator("img, script, b")).to_have_count(0)
    links = window.log.locator("a").evaluate_all("links => links.map(link => link.href)")
    assert {link.removeprefix(bait.origin)[:2] for link in links} <= {"/a", "/b"}
    # The content policy holds by itself, should markup ever get through.
    refused = window.log.evaluate(
        """(_, source) => new Promise(report => {
            addEventListener('securitypolicyviolation', event => report(event.effectiveDirective));
            new Image().src = source;
        })""",
        f"{bait.origin}/c",
    )
    bait.close()
    assert (refused, fetched) == ("img-src", [])


def test_after_a_crash_the_draft_the_chat_the_model_and_the_key_are_still_there(window, model, code_server):
    window.button("Model: deepseek/deepseek-flash").click()
    window.pick("deepseek/deepseek-v4-pro")
    expect(window.button("Model: deepseek/deepseek-v4-pro")).to_be_visible()
    model.script(Reply("Half of it", hold_at="Half"), "All of it.")
    window.say("Go")
    expect(window.log).to_contain_text("Half")
    (server,) = code_server.agents()
    server.kill()
    expect(window.log).to_contain_text("The server stopped during this turn.")
    window.say("Go on")
    expect(window.chat.get_by_role("alert")).to_contain_text("Not sent.")
    expect(window.box).to_have_value("Go on")

    window.button("Restart").click()
    expect(window.setup).to_have_count(0)
    window.box.press("Enter")
    expect(window.log).to_contain_text("All of it.")
    assert [message["content"].partition("\n")[0] for message in model.requests[-1].messages].count("Go") == 1
    assert model.requests[-1].body["model"] == "deepseek-v4-pro"
    window.say("/model deepseek/deepseek-flash")
    expect(window.button("Model: deepseek/deepseek-flash")).to_be_visible()


def test_the_offer_to_fix_on_save_is_taken(window, project, model, code_server):
    project.write({"store.py": "from pathlib import Path\n\nHOME = Path()\n", "load.py": "import os\n\nos.getcwd()\n"})
    asked = len(model.requests)
    window.button("Apply fixes").click()
    expect(window.chat.locator(".offer")).to_have_count(0)
    window.open("load.py")
    window.keys.press("Control+End")
    window.keys.insert_text('Path("x").read_text()\n')
    window.keys.press("Control+s")

    expect(window.editor).to_contain_text("from pathlib import Path")
    expect(window.lens("Reject")).to_have_count(1)
    expect(window.log).to_contain_text("Fixed on save in load.py")
    window.expect_focus_in_editor()
    assert len(model.requests) == asked
    code_server.configure("Machine", {"lspAgent.fixOnSave": "off"})


def test_settings_switch_inline_completion_on_and_can_be_cleared(window, project, code_server):
    def fill(exchange):
        exchange.begin(200, {"content-type": "application/json"})
        exchange.end(json.dumps({"choices": [{"text": " world"}]}).encode())

    filler = LoopbackServer(fill)
    project.write({"greeting.txt": ""})
    window.open("greeting.txt")
    settings = {"lspAgent.inlineCompletion": True, "lspAgent.baseUrl": filler.origin, "lspAgent.mode": "plan"}
    code_server.configure("Machine", settings)
    expect(window.button("Mode: plan")).to_be_visible()
    window.keys.type("hello,")
    expect(window.editor.locator(".ghost-text-decoration")).to_contain_text("world")
    window.keys.press("Tab")
    window.expect_text("hello, world")

    code_server.configure("Machine", {"lspAgent.mode": "", "editor.inlineSuggest.enabled": False})
    expect(window.button("Mode: agent")).to_be_visible()
    code_server.configure("Machine", {"lspAgent.baseUrl": ""})
    filler.close()


def test_a_sub_agent_splits_no_sentence_and_the_diff_is_drawn(window, model, code_server):
    answer = Reply("One sentence, and no more.", chunk=4, hold_at="One sent")

    def meanwhile(request):
        assert answer.held.wait(30)
        return call("write", file_path="note.txt", content="noted\n")

    parent = [call("task", prompt="Write it.", background=True), answer, "Done."]
    Cast(model, {"Write it.": [meanwhile, "Written."], "Have a note": parent})
    # The mode shows when the settings have reached the server, as none has been chosen since it was restarted.
    for mode in ("plan", ""):
        code_server.configure("Machine", {"lspAgent.subagents": True, "lspAgent.mode": mode})
        expect(window.button(f"Mode: {mode or 'agent'}")).to_be_visible()
    window.say("Have a note made.")
    window.button("Allow").click()
    expect(window.log.locator(".call.done", has_text="[1] Write")).to_contain_text("note.txt")
    answer.release.set()
    window.expect_turns(1)
    expect(window.log.get_by_text("One sentence, and no more.")).to_be_visible()
    window.say("/diff ")
    expect(window.log.locator(".reply .row.added")).to_contain_text("noted")
