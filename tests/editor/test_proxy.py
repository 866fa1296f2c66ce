import asyncio

import psutil
import pytest
from pygls.exceptions import JsonRpcException

from tests.rig.fake_editor import CLIENTS
from tests.rig.samples import SHOP, edit, fake_server
from tests.rig.waiting import assert_gone, fifo


def sources(found):
    return {item["source"] for item in found}


@pytest.mark.parametrize("client", CLIENTS)
async def test_hover_definition_and_diagnostics_on_unsaved_text(project, launch, client):
    editor = await launch(client)
    project.write(SHOP)
    editor.open("checkout.py")
    editor.type("checkout.py", "return total([1, 2])", "return len('😀é') + total([1, 2]) + nope")
    here = editor.at("checkout.py", "total([")
    hover = await editor.request("textDocument/hover", here)
    assert "def total(items: list[int]) -> int" in hover["contents"]["value"]
    assert hover["range"]["start"] == here["position"]
    (definition,) = await editor.request("textDocument/definition", here)
    assert (definition.get("targetUri") or definition["uri"]) == editor.uri("prices.py")

    found = await editor.problems("checkout.py", lambda found: sources(found) == {"ty", "Ruff"})
    assert [item["range"]["start"] for item in found] == [editor.at("checkout.py", "nope")["position"]] * 2
    editor.type("checkout.py", " + nope", "")
    await editor.problems("checkout.py", lambda found: not found)


async def test_typing_in_one_file_updates_another_and_closing_undoes_that(project, editor):
    project.write(SHOP)
    editor.open("prices.py")
    editor.open("checkout.py")
    editor.type("prices.py", "items: list[int]", "items: list[int], tax: int")
    assert (await editor.problems("checkout.py"))[0]["code"] == "missing-argument"
    editor.close("prices.py")
    await editor.problems("checkout.py", lambda found: not found)


async def test_answers_name_files_as_the_editor_does(project, launch):
    (project.home / "link").symlink_to(project.root)
    project.write(SHOP)
    editor = await launch(root=project.home / "link")
    editor.open("checkout.py")
    (definition,) = await editor.request("textDocument/definition", editor.at("checkout.py", "total(["))
    assert definition["uri"] == (project.home / "link/prices.py").as_uri()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-32"])
async def test_columns_are_translated_for_a_server_that_counts_differently(project, launch, encoding):
    project.configure(fake_server())
    editor = await launch(encoding=encoding)
    editor.open("a.fake", "\f\n😀é word here\n")
    await editor.problems("a.fake", lambda found: not found)
    editor.type("a.fake", "here", "😀 BAD")
    (found,) = await editor.problems("a.fake")
    assert found["range"]["start"] == editor.at("a.fake", "BAD")["position"]
    assert found["data"] == {"line": 0, "character": 7}
    span = {"start": editor.at("a.fake", "word")["position"], "end": editor.at("a.fake", " 😀 B")["position"]}
    hover = await editor.request("textDocument/hover", editor.at("a.fake", "word"))
    assert hover == {"contents": "word", "range": span, "novel": [1]}


async def test_a_request_is_answered_for_the_text_that_it_was_sent_for(project, launch):
    project.configure(fake_server())
    editor = await launch()
    editor.open("a.fake", "word0\n")
    await editor.problems("a.fake", lambda found: not found)
    hovers = []
    for n in range(30):
        hovers.append(editor.request("textDocument/hover", editor.at("a.fake", "word")))
        editor.type("a.fake", f"word{n}", f"word{n + 1}")
    assert [hover["contents"] for hover in await asyncio.gather(*hovers)] == [f"word{n}" for n in range(30)]


async def test_a_server_is_never_sent_a_method_that_it_lacks(project, launch, tmp_path):
    project.configure(fake_server("record", tmp_path / "log"))
    editor = await launch()
    editor.open("a.fake", "word\n")
    assert await editor.request("textDocument/definition", editor.at("a.fake", "word")) is None
    assert await editor.request("textDocument/hover", editor.at("a.fake", "word"))
    assert "textDocument/definition {" not in (tmp_path / "log").read_text()


async def test_a_late_answer_for_older_text_is_discarded(project, model, launch, tmp_path):
    gate = fifo(tmp_path / "gate")
    project.configure(fake_server("late", gate))
    editor = await launch(options={"mode": "yolo", "proxy": False})
    editor.open("a.fake", "fine\n")
    model.script(edit("a.fake", "fine", "HOLD BAD"), "Done.")
    turn = await editor.request("agent/chat", {"text": "Go."})
    await asyncio.to_thread(gate.read_text)
    editor.type("a.fake", "HOLD BAD", "mended")
    await editor.turn_end(turn)
    assert [check["status"] for check in editor.events("checked")] == ["clean"]


@pytest.mark.parametrize(
    ("word", "said"),
    [("crash", "exited with code 3"), ("hang", "answered nothing for 3 s"), ("babble", "does not speak LSP")],
)
async def test_a_server_that_fails_costs_only_the_request_in_flight(project, launch, word, said):
    project.configure("server_hang_timeout = 3\n" + fake_server())
    editor = await launch()
    editor.open("a.fake", f"{word}\n")
    editor.type("a.fake", "\n", " unsaved BAD\n")
    await editor.problems("a.fake")
    with pytest.raises(JsonRpcException, match=f"fake {said}"):
        await editor.request("textDocument/hover", editor.at("a.fake", word))
    assert (await editor.request("textDocument/hover", editor.at("a.fake", "unsaved")))["contents"] == "unsaved"
    assert len(await editor.problems("a.fake")) == 1


async def test_a_killed_server_comes_back_by_itself_with_the_unsaved_text(project, editor):
    editor.open("a.py", "x: int = 'unsaved'\n")
    await editor.problems("a.py")
    (ty,) = (child for child in psutil.Process(editor.process.pid).children() if child.name() == "ty")
    ty.kill()
    await editor.until("window/showMessage", lambda params: "ty exited" in params["message"])
    assert "unsaved" in (await editor.problems("a.py"))[0]["message"]


async def test_with_the_proxy_off_the_editor_gets_nothing_and_the_agent_still_checks(project, model, launch):
    editor = await launch(options={"mode": "yolo", "proxy": False})
    editor.open("a.py", "x = 1\n")
    model.script(edit("a.py", "1", "nope"), "Done.", "It stays.")
    await editor.chat()
    assert editor.events("checked")[0]["status"] == "errors"
    assert "hoverProvider" not in editor.offered
    assert editor.all("textDocument/publishDiagnostics") == []


async def test_half_a_surrogate_pair_breaks_nothing(project, editor):
    editor.open("a.py", "x = '\ud83d' + nope\n")
    found = await editor.problems("a.py", lambda found: sources(found) == {"ty", "Ruff"})
    assert found[0]["range"]["start"] == editor.at("a.py", "nope")["position"]


@pytest.mark.parametrize("how", ["exit", "the editor dies", "we are killed"])
async def test_no_server_outlives_us(project, cold_start, editor, how):
    project.write(SHOP)
    editor.open("checkout.py")
    await asyncio.gather(*(editor.request("textDocument/hover", editor.at("checkout.py", "total")) for _ in range(2)))
    children = psutil.Process(editor.process.pid).children()
    assert [child.name() for child in children].count("ty") == 1
    if how == "exit":
        await editor.quit()
    elif how == "the editor dies":
        editor.process.stdin.close()
    else:
        editor.process.kill()
    assert await editor.process.wait() == {"exit": 0, "the editor dies": 1, "we are killed": -9}[how]
    assert_gone(children)
