"""Approvals and questions: seen at once, and never in the way of typing."""

from tests.rig.samples import SHOP, bash, break_the_caller
from tests.rig.scripted_model import Reply, call


def test_a_command_is_shown_in_a_corner_while_typing_goes_on(project, model, neovim):
    project.write({"notes.txt": "\n"})
    asking = Reply(calls=[bash("echo '**a**' > made")], hold_at="made")
    model.script(asking, "It is made.\n" + "A long story. " * 30)
    editor = neovim("notes.txt", mode="agent")
    editor.command("LspAgent chat make it")
    editor.wait_for("❯ make it")
    editor.command("LspAgent toggle")
    editor.type("ibefore ")
    editor.wait_for("before")
    asking.release.set()

    editor.wait_for("lsp-agent is waiting for you", "echo '**a**' > made", "1 Allow", "2 Reject", "4 Always allow")
    editor.type("1y\n2")
    editor.wait_value("[mode(), getline(1, '$')]", ["i", ["before 1y", "2"]])
    assert not (project / "made").exists()

    editor.command("LspAgent allow")
    editor.type("A after")
    editor.wait_idle()
    editor.type(" all")
    editor.press("Escape")
    editor.wait_for("2 after all", "Changed made. It is made. A long story.")
    assert project.read("made") == "**a**\n"
    assert project.read("notes.txt") == "\n"


def test_an_edit_is_rejected_with_feedback_but_not_by_an_earlier_draft(project, model, neovim):
    project.write(SHOP)
    asking = Reply(calls=[break_the_caller()], hold_at="tax")
    model.script(asking, "Understood.")
    editor = neovim(mode="agent")
    editor.say("add a tax")
    editor.wait_for("editing")
    editor.type("1")
    editor.wait_for("❯ 1")
    asking.release.set()

    editor.wait_for("- def total(items: list[int]) -> int:", "+ def total(items: list[int], tax", "Send or clear")
    editor.press("Enter")
    editor.wait_for("1 (queued)", "Answer here")
    editor.type("call it vat\n")
    editor.wait_for("Understood.")
    assert "Do as they say instead: call it vat" in model.requests[-1].results[0]
    assert project.read("prices.py") == SHOP["prices.py"]


def test_questions_and_a_plan(project, model, neovim):
    def write_the_plan(request):
        (path,) = (word.rstrip(",") for word in request.raw.decode().split() if "/plans/" in word)
        return call("write", file_path=path, content="# Steps\n\n- Paint it **blue**\n")

    model.script(
        call("question", question="Which colour?", choices=["Red", "Blue"]),
        call("question", question="How many coats?"),
        write_the_plan,
        call("exit_plan_mode"),
        "Painted.",
    )
    editor = neovim(mode="plan")
    editor.say("paint")
    editor.wait_for("? Which colour?", "1 Red", "2 Blue")
    editor.type("2\n")
    editor.wait_for("? How many coats?", "Type your answer")
    editor.type("3\n")
    editor.wait_for("• Paint it blue", "? Approve this plan?")
    editor.command("wincmd k | call search('go on in auto')")
    editor.press("Enter")
    editor.wait_for("Painted.", "auto · ")
    assert [request.results for request in model.requests[1:3]] == [["The user answers: Blue"], ["The user answers: 3"]]


def test_a_long_command_is_never_cut_silently_and_cancelling_withdraws_it(project, model, neovim):
    project.write(SHOP)
    model.script(bash("echo harmless\n" + "true\n" * 30 + "touch hidden"))
    editor = neovim("prices.py", mode="agent")
    editor.command("LspAgent action test")
    editor.wait_for("echo harmless", "not shown. :LspAgent answer", "1 Allow")
    editor.command("LspAgent answer")
    assert "is waiting for you" not in editor.wait_for("touch hidden", "Answer here")
    editor.press("C-c")
    editor.wait_for("Cancelled.")
    editor.wait_gone("1 Allow")
    assert not (project / "hidden").exists()


def test_trust(project, neovim):
    project.write({".lsp-agent/config.toml": '[servers.mine]\ncommand = ["my-server"]\nextensions = [".mine"]\n'})
    editor = neovim()
    editor.say("/trust")
    editor.wait_for("my-server", "? Trust", "Answer here")
    editor.type("yes\n")
    editor.wait_for("This project is trusted.")
