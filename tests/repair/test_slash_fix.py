"""`/fix`, with the real ty."""

from tests.repair.test_command import CHECKOUT, GOOD, PRICES
from tests.rig.scripted_model import Reply
from tests.rig.waiting import held

WAIT = "print(timedelta(1))\n"


def test_it_fixes_the_named_files_by_both_tiers_in_a_turn_that_can_be_undone(project, model):
    project.write({"prices.py": PRICES, "checkout.py": CHECKOUT, "my wait.py": WAIT, "other.py": WAIT})
    model.script(GOOD)
    ended = project.ask(prompt='/fix checkout.py "my wait.py"')
    assert (ended["code"], ended["changed_files"]) == (0, ["checkout.py", "my wait.py"])
    assert "Fixed 2 errors: 1 by the language servers and 1 by the model. 0 left." in ended["text"]
    assert ended["usage"]["input"] == model.requests[0].prompt_tokens
    assert '"/fix checkout.py' in project.run("undo").stdout
    assert (project.read("checkout.py"), project.read("my wait.py")) == (CHECKOUT, WAIT)


def test_the_mode_and_the_rules_hold(project):
    project.write({"a.py": WAIT, "b.py": WAIT})
    assert project.ask("--mode", "plan", prompt="/fix")["code"] == 1
    assert project.ask("--mode", "agent", prompt="/fix")["denied"] == ["fix a.py, b.py"]
    assert project.read("a.py") == WAIT
    project.configure('[[permissions]]\ntool = "edit"\npattern = "b.py"\naction = "deny"\n')
    ended = project.ask(prompt="/fix")
    assert (ended["changed_files"], "Denied" in ended["text"]) == (["a.py"], True)


async def test_in_an_editor_it_fixes_unsaved_text_for_review_and_can_be_cancelled(project, model, launch):
    project.write({"a.py": "", "prices.py": PRICES, "checkout.py": CHECKOUT})
    editor = await launch(options={"mode": "auto"})
    editor.open("a.py")
    editor.insert("a.py", 0, WAIT)
    assert "does not exist" in (await editor.chat("/fix absent.py"))["error"]
    model.script(thinking := Reply(GOOD, hold_at="```"))
    turn = await editor.request("agent/chat", {"text": "/fix"})
    await held(thinking)
    await editor.request("agent/cancel", {"sessionId": turn["sessionId"]})
    assert ((await editor.turn_end(turn))["status"], editor.text("a.py")) == ("cancelled", WAIT)

    ended = await editor.chat("/fix a.py")
    assert (editor.text("a.py"), project.read("a.py")) == ("from datetime import timedelta\n" + WAIT, "")
    assert (await editor.until("agent/review/changed"))["hunks"][0]["turnId"] == ended["turnId"]
    await editor.request("agent/review/reject", {})
    assert editor.text("a.py") == WAIT
