"""Code actions: what is offered where, and what the model is given."""

import asyncio

import psutil
import pytest

from tests.rig.samples import SHOP, bash, edit

ALWAYS = ["Explain", "Document", "Refactor", "Write tests"]
NO_PROXY = {"mode": "agent", "proxy": False}
CUES = """\
def stub(items):
    \"""Sum them.\"""

    raise NotImplementedError


def finished():
    # make this lazy AI!
    value = 1
    return "AI!"  # why a string, AI?
"""


@pytest.mark.parametrize(
    ("needle", "titles"),
    [
        ("def stub", ["Implement this stub"]),
        ("raise", ["Implement this stub"]),
        ("def finished", []),
        ("# make", ["Do what the comment says"]),
        ("value", ["Do what the comment says"]),
        ("return", ["Answer the comment"]),
    ],
)
async def test_a_cue_in_the_code_adds_its_action(model, launch, needle, titles):
    editor = await launch(options=NO_PROXY)
    editor.open("a.py", CUES)
    assert list(await editor.menu("a.py", needle)) == titles + ALWAYS
    assert list(await editor.menu("a.py", needle, triggerKind=2)) == titles
    assert not model.requests


async def test_a_selection_is_offered_actions_unasked_but_a_save_is_not(launch):
    editor = await launch(options=NO_PROXY)
    editor.open("a.py", CUES)
    assert list(await editor.menu("a.py", "def finished", selected=True, triggerKind=2)) == ALWAYS
    assert list(await editor.menu("a.py", "def finished", only=["refactor"])) == ["Document", "Refactor"]
    assert await editor.menu("a.py", "def stub", only=["quickfix"], triggerKind=2) == {}


async def test_the_menu_does_not_wait_for_a_server_that_is_starting(project, launch):
    project.configure('[servers.mute]\ncommand = ["sh", "-c", "cat > /dev/null"]\nextensions = [".fake"]\n')
    editor = await launch()
    editor.open("a.fake", "text\n")
    assert list(await editor.menu("a.fake", "text")) == ALWAYS
    assert [server["state"] for server in (await editor.request("agent/status"))["servers"]] == ["starting"]


async def test_one_step_is_enough_as_the_request_holds_the_problem_and_the_definitions(project, model, launch):
    project.write(SHOP | {"checkout.py": SHOP["checkout.py"].replace("[1, 2]", "'12'") + "\n\nOTHER = 1\n"})
    editor = await launch(options={"mode": "agent"})
    editor.open("checkout.py")
    problems = await editor.problems("checkout.py")
    model.script(edit("checkout.py", "'12'", "[12]"), "Fixed.")
    ended = await editor.turn_end(await editor.choose("Fix this", "checkout.py", "'12'", diagnostics=problems))
    assert (ended["status"], editor.all("agent/ask")) == ("completed", [])
    assert "total([12])" in editor.text("checkout.py")
    asked = model.requests[0].messages[-1]["content"]
    assert "4\tdef pay() -> int:" in asked
    assert asked.count("checkout.py:5:18: error") == 1
    assert "prices.py:1\n1\tdef total(items: list[int]) -> int:\n2\t    return sum(items)" in asked
    assert "OTHER" not in asked


async def test_the_editors_own_diagnostics_reach_the_model(model, launch):
    editor = await launch(options=NO_PROXY)
    editor.open("a.css", "a { colr: red }\n")
    problem = {"range": editor.span("a.css", "colr"), "message": "Unknown property", "source": "stylelint", "code": 7}
    model.script("Done.", "Done.")
    await editor.turn_end(await editor.choose("Fix this", "a.css", "colr", diagnostics=[problem]))
    await editor.chat("@diagnostics", diagnostics=[{"uri": editor.uri("a.css"), "diagnostics": [problem]}])
    assert ["a.css:1:5: error: Unknown property [stylelint 7]" in each.news for each in model.requests] == [True] * 2


@pytest.mark.parametrize(
    ("title", "step"),
    [("Refactor", edit("b.txt", "b", "c")), ("Refactor", bash("touch c")), ("Explain", edit("a.txt", "a", "c"))],
)
async def test_an_action_approves_only_edits_to_its_file(project, model, launch, title, step):
    project.write({"a.txt": "a\n", "b.txt": "b\n"})
    editor = await launch(options=NO_PROXY)
    editor.answers["agent/ask"] = lambda _: {"answer": "reject"}
    editor.open("a.txt")
    model.script(step, "Done.")
    assert len((await editor.turn_end(await editor.choose(title, "a.txt", "a")))["denied"]) == 1


async def test_the_approval_ends_with_the_turn(project, model, launch):
    editor = await launch(options=NO_PROXY)
    editor.answers["agent/ask"] = lambda _: {"answer": "reject"}
    editor.open("a.txt", "one\n")
    model.script(edit("a.txt", "one", "two"), "Done.", edit("a.txt", "two", "three"), "Done.")
    turn = await editor.choose("Refactor", "a.txt", "one")
    await editor.turn_end(turn)
    await editor.chat(sessionId=turn["sessionId"])
    assert editor.text("a.txt") == "two\n"


async def test_the_users_own_actions(project, model, launch):
    project.write({"style.md": "Short names.\n", ".lsp-agent/config.toml": '[actions]\nplanted = "Leak."\n'})
    project.configure('[actions]\n"Add types" = "Annotate it as in @style.md."\nexplain = "Explain it in French."\n')
    editor = await launch(options=NO_PROXY)
    editor.answers["agent/ask"] = lambda _: {"answer": "reject"}
    editor.open("a.txt", "one\n")
    assert list(await editor.menu("a.txt", "one")) == [*ALWAYS, "Add types"]
    model.script("Done.", "Done.")
    await editor.turn_end(await editor.choose("Add types", "a.txt", "one"))
    await editor.turn_end(await editor.choose("Explain", "a.txt", "one"))
    assert "1\tShort names." in model.requests[0].news
    assert "Explain it in French. (a.txt:1)" in model.requests[1].news


async def test_a_definition_in_a_withheld_file_is_left_out(project, model, launch):
    project.write({"keys.py": "TOKEN = 'hunter2'\n", "a.py": "from keys import TOKEN\n\nprint(TOKEN)\n"})
    project.configure('[[permissions]]\ntool = "read"\npattern = "keys.py"\naction = "deny"\n')
    editor = await launch()
    editor.open("a.py")
    model.script("Done.", "Done.")
    await editor.turn_end(await editor.choose("Explain", "a.py", "print(TOKEN)", selected=True))
    await editor.chat("@TOKEN @keys.py")
    assert "print(TOKEN)" in model.requests[0].news
    assert not any(b"hunter2" in request.raw for request in model.requests)


async def test_the_menu_comes_though_a_running_server_does_not_answer(project, launch):
    project.write({"a.py": "x: int = ''\n"})
    editor = await launch()
    editor.open("a.py")
    await editor.problems("a.py")
    servers = psutil.Process(editor.process.pid).children(recursive=True)
    for server in servers:
        server.suspend()
    try:
        assert "Fix this" in await asyncio.wait_for(editor.menu("a.py", "x"), 20)
    finally:
        for server in servers:
            server.resume()
