"""The real Helix in a terminal, with the real ty, driven by its keys."""

import re
from pathlib import Path

from tests.rig.project import EXECUTABLE, real_program
from tests.rig.samples import bash, edit
from tests.rig.scripted_model import Reply
from tests.rig.terminal import Terminal

CART = """\
from prices import discount


def subtotal(prices: list[int], quantity: int) -> int:
    return sum(prices)


def total(prices: list[int], code: str) -> int:
    return subtotal(prices, 1) - discount(code)
"""
PRICES = "def discount(code: str, cents: int) -> int:\n    return cents // 10 if code else 0\n"


def choose(helix, title):
    """From the menu of code actions, whose entries line up under the first of ours."""
    helix.type(" a")
    rows = helix.wait_for(f"Agent: {title}").splitlines()
    wanted = next(number for number, row in enumerate(rows) if f"Agent: {title}" in row)
    first = next(number for number, row in enumerate(rows) if re.search("(Agent|Ruff): ", row))
    helix.press(*["Down"] * (wanted - first), "Enter")


def stop_inserting(helix):
    helix.wait_for(" INS ")
    helix.press("Escape")
    helix.wait_for(" NOR ")


def test_a_whole_session(project, model, helix):
    project.write({"cart.py": CART, "prices.py": PRICES})
    helix = helix("cart.py", columns=160, rows=44)
    helix.wait_for("NOR")
    helix.type("9gg")
    helix.wait_for("No argument provided")

    edits = [edit("cart.py", "sum(prices)", "sum(prices) * quantity"), edit("cart.py", "(code)", "(code, 100)")]
    model.script(writing := Reply(calls=edits, hold_at="(code, 1"), "Both are fixed.")
    choose(helix, "Fix this")
    helix.wait_for("cart.py +1 -1")
    writing.release.set()
    helix.wait_for("Both are fixed.", "* quantity", "discount(code, 100)", "The agent changed this (+1 -1)", "9:1")
    assert "def discount(code: str, cents: int)" in model.requests[0].news

    helix.type("5gg")
    choose(helix, "Reject this hunk")
    assert "discount(code, 100)" in helix.wait_gone("* quantity")

    model.script(bash("touch ran"), "It ran.")
    helix.type(" Ac")
    helix.wait_for("# Your message")
    helix.type("iRun @pri")
    helix.wait_for("@prices.py")
    helix.press("Tab", "Space", "M-Enter")
    stop_inserting(helix)
    helix.wait_for("## Waiting for you", "touch ran", "The agent is waiting")
    choose(helix, "Allow (bash touch ran)")
    helix.wait_for("It ran.")
    assert (project / "ran").exists()
    assert "rejected these changes" in model.requests[2].news
    assert "The user points at prices.py" in model.requests[2].news

    model.script(Reply("I will go on and on", hold_at="go on"))
    helix.type("iMore.")
    stop_inserting(helix)
    choose(helix, "Send")
    helix.wait_for("I will go on")
    helix.type(" Ak")
    helix.wait_for("> Cancelled.")

    helix.type(" Au")
    helix.wait_for("Undid turn 2")
    choose(helix, "Undo the last turn")
    helix.wait_gone("discount(code, 100)")
    helix.type(":write-all!\n")
    helix.wait_gone("[+]")
    helix.wait_until(lambda _: project.read("cart.py") == CART)
    assert not (project / "ran").exists()


def test_keys_act_on_the_selection_and_typing_goes_on_during_a_turn(project, model, helix):
    project.write({"src/cart.py": CART, "src/prices.py": PRICES})
    helix = helix("src/cart.py")
    helix.wait_for("NOR")
    helix.type("9gg")
    helix.wait_for("No argument provided")
    model.script(writing := Reply(calls=[edit("src/cart.py", "(code)", "(code, 100)")], hold_at="(code, 1"), "Fixed.")
    helix.type("8ggxx Af")
    helix.wait_for("cart.py +1 -1")
    helix.type("ggOimport ")
    writing.release.set()
    helix.wait_for("discount(code, 100)")
    helix.type("os")
    helix.wait_for("import os", "INS")
    assert "src/cart.py:8-9" in model.requests[0].news
    stop_inserting(helix)
    helix.type("10gg Ar")
    assert "import os" in helix.wait_gone("discount(code, 100)")
    helix.type(" Ar")
    helix.wait_for("No change is waiting for review there.")


def test_with_servers_of_the_users_own_the_chat_reaches_the_same_process(project, model, helix):
    settings = project.home / ".config" / "helix"
    settings.mkdir(parents=True)
    (settings / "languages.toml").write_text('[[language]]\nname = "python"\nlanguage-servers = ["ty"]\n')
    project.write({"api/pyproject.toml": "", "api/cart.py": CART, "api/prices.py": PRICES})
    helix = helix("api/cart.py", columns=160)
    helix.wait_for("NOR")
    helix.type("9gg")
    assert helix.wait_for("No argument provided").count("No argument provided") == 1
    helix.wait_until(lambda screen: "Agent: " in screen or helix.press("Escape", "Space", "a"), "has our actions")
    helix.press("Escape")
    helix.wait_gone("Agent: ")
    model.script("It adds up the cart.")
    choose(helix, "Explain in the chat")
    helix.wait_for("## Agent", "It adds up the cart.")
    assert len([child for child in helix.process.children() if "serve" in child.cmdline()]) == 1


def test_a_key_acts_on_the_file_in_view_though_the_root_has_one_of_that_name(project, model):
    project.write({".git/HEAD": "", "main.py": "outer = 1\n", "api/main.py": "inner: int = ''\n"})
    project.run("setup", "helix", "--yes")
    shell = {"PATH": f"{Path(EXECUTABLE).parent}:{project.environment['PATH']}", "PWD": str(project / "api")}
    command = [real_program("hx"), "main.py", "../main.py"]
    model.script("It is the inner one.")
    with Terminal(command, cwd=project / "api", environment=project.environment | shell) as helix:
        helix.wait_for("inner", "not assignable")
        helix.type(" Ae")
        helix.wait_for("It is the inner one.")
    assert "(api/main.py:1)" in model.requests[0].news
