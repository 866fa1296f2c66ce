"""The terminal chat, as a user has it in tmux."""

import re

import pytest

from tests.rig.samples import bash, edit
from tests.rig.scripted_model import Reply, call

pytestmark = pytest.mark.usefixtures("unchecked")

ANSWERABLE = "Enter chooses"
IDLE = "Ask anything"


def conversation(terminal):
    """The scrollback, between the banner and the message box."""
    return terminal.scrollback().partition("new line\n")[2].partition("─" * 50)[0].strip()


def test_a_session_from_the_first_message_to_its_replay(project, model, chat, snapshot):
    project.write({"cart.py": "total = 1\n"})
    model.script(
        Reply("I'll change **total**.", calls=[edit("cart.py", "1", "2")]),
        edit("cart.py", "1", "3"),
        call("question", question="Which test?", choices=["Unit", "All"]),
        bash("tee copy.py < cart.py"),
        "It is `3` now.",
    )
    terminal = chat()
    terminal.wait_for("deepseek/deepseek-flash · agent mode · $0.00 · 0 of 1M context")
    terminal.type("Raise the total in @car")
    terminal.wait_for("@cart.py")
    terminal.press("Tab", "Enter")
    terminal.type("by one\n")
    terminal.wait_for("+ total = 2", ANSWERABLE)
    assert "total = 1" in model.requests[0].news
    terminal.type("make it 3\n")
    terminal.wait_for("+ total = 3", ANSWERABLE)
    assert "make it 3" in model.requests[1].news
    terminal.press("Enter")
    terminal.wait_for("Which test?", ANSWERABLE)
    terminal.press("Down", "Enter")
    terminal.wait_for("│ tee copy.py", ANSWERABLE)
    assert model.requests[3].results == ["The user answers: All"]
    terminal.type("y\n")
    terminal.wait_for("It is 3 now.", IDLE, "$0.000")
    terminal.type("/di")
    terminal.wait_for("show what this session changed")
    terminal.press("Tab", "Enter")
    terminal.wait_until(lambda screen: "total = 3" in screen.partition("▌ /diff")[2])
    snapshot("session", conversation(terminal))
    assert terminal.show("alternate_on") == "0"
    assert re.search(r"\x1b\[32m\S*\+ total = 3", terminal.scrollback(styled=True))
    terminal.press("C-d")
    assert terminal.wait_for_exit() == 0
    assert "lsp-agent --resume " in terminal.scrollback()

    terminal = chat("--continue", "--mode", "plan", "--thinking")
    terminal.wait_for("plan mode")
    snapshot("replay", conversation(terminal))
    terminal.press("Up", "Up")
    terminal.wait_for("› Raise the total in @cart.py by one")
    terminal.press("C-c")
    terminal.type("/exit\n")
    assert terminal.wait_for_exit() == 0


def test_steering_cancelling_pasting_and_a_long_answer(project, model, chat):
    long = Reply("".join(f"- point {number}\n" for number in range(400)) + "\nHalf", chunk=40, hold_at="point 200")
    endless = Reply("Never" + " at all" * 200 + " \x1b]2;owned\x07 ending, and on", hold_at="ending")
    model.script(long, endless, "Pasted.")
    terminal = chat(rows=12)
    terminal.type("List\n")
    terminal.wait_for("point 200", "Ctrl-C cancels")
    terminal.type("Shorter\n")
    terminal.wait_for("▌ Shorter")
    long.release.set()
    terminal.wait_for("ending")
    assert model.requests[1].news == "Shorter"
    terminal.type("one\\\n")
    terminal.press("C-c")
    terminal.wait_for("Cancelled.", "› one")
    terminal.paste("two\n\tthree\n/exit")
    terminal.press("M-Enter")
    terminal.type("five\n")
    terminal.wait_for("Pasted.", IDLE)
    assert model.requests[2].news.endswith("one\ntwo\n\tthree\n/exit\nfive")
    terminal.press("C-c")
    terminal.wait_for("Ctrl-D or /exit leaves")
    shown = conversation(terminal)
    assert [line for line in shown.split("\n") if "point" in line] == [f"  • point {n}" for n in range(400)]
    assert (shown.count("Shorter"), shown.count("Never"), shown.count("Ctrl-C cancels")) == (1, 1, 0)
    assert terminal.show("pane_title") != "owned"


def test_keys_typed_ahead_answer_nothing(project, model, chat):
    first = Reply("Wait", calls=[bash("touch made")], hold_at="Wait")
    model.script(first, "Fine.", bash("touch made"))
    terminal = chat()
    terminal.type("Go\n")
    terminal.wait_for("Wait")
    terminal.type("\n\ny")
    terminal.wait_for("› y")
    first.release.set()
    terminal.wait_for("│ touch made", "A question waits")
    terminal.type("\n\n1\n\n")
    terminal.wait_for("▌ y", "▌ 1", ANSWERABLE)
    terminal.press("Escape")
    terminal.wait_for("Fine.", IDLE)
    assert model.requests[1].results[0].startswith("Error: The user rejected")
    terminal.type("Again\n")
    terminal.wait_for(ANSWERABLE)
    terminal.press("C-c")
    terminal.wait_for("└ Cancelled", IDLE)
    assert not (project / "made").exists()


def test_trust_and_vi_keys_in_a_narrow_terminal_without_colour(project, model, chat):
    project.configure("vi_mode = true\ncheck_edits = false")
    project.write({".lsp-agent/config.toml": 'mode = "yolo"'})
    model.script("Hello.")
    terminal = chat(variables={"NO_COLOR": "1"}, columns=32)
    terminal.type("wrong words")
    terminal.press("Escape", "0", "d", "w", "A")
    terminal.type(" here\n")
    terminal.wait_for("? Trust", "yolo", ANSWERABLE)
    terminal.type("1\n")
    terminal.wait_for("Hello.", "yolo mode")
    assert model.requests[0].news.endswith("words here")
    assert not any(f"[{colour}m" in terminal.scrollback(styled=True) for colour in range(30, 38))


def test_ctrl_c_at_a_plain_question_leaves_at_once(chat):
    terminal = chat("trust", ready="[y/N]")
    terminal.press("C-c")
    assert terminal.wait_for_exit() == 130


def test_the_first_run_sets_a_model_up(project, model, chat):
    del project.environment["LSP_AGENT_API_KEY"]
    (settings := project.home / "state" / "config.toml").write_bytes(mine := b"\xef\xbb\xbfcheck_edits = false\r\n")
    model.script("OK", "Hello.")
    terminal = chat("--model", "deepseek/deepseek-flash", ready="API key:")
    assert "No API key for deepseek" in terminal.screen
    terminal.type(f"{model.key}\n")
    terminal.wait_for(IDLE)
    terminal.type("Hi\n")
    terminal.wait_for("Hello.")
    assert model.key not in terminal.scrollback()
    assert settings.read_bytes() == mine + b'model = "deepseek/deepseek-flash"\r\n'
