"""Mentions, completion, and what a plugin needs to draw sessions."""

import pytest

from tests.rig.samples import SHOP, edit


@pytest.fixture(autouse=True)
def files(project):
    project.write(SHOP | {"my notes.md": "first\nsecond\nthird\n", "broken.py": "x: int = 'text'\n"})


async def test_mentions_are_quoted_as_the_user_sees_them(project, model, editor):
    (project.home / "outside.txt").write_text("private")
    editor.open("checkout.py")
    editor.type("checkout.py", "[1, 2]", "[3, 4]")
    model.script("Done.")
    await editor.chat('See @checkout.py, @"my notes.md":2-3 (@total) and @diagnostics. Not @~/outside.txt or @nobody.')
    asked = model.requests[0].news
    assert "5\t    return total([3, 4])" in asked
    assert "my notes.md, lines 2-3:\n2\tsecond\n3\tthird\n" in asked
    assert "prices.py:1\n1\tdef total(items" in asked
    assert "broken.py:1:10: error" in asked
    assert "private" not in asked


async def test_addresses_and_quoted_code_mention_nothing(model, editor):
    model.script("Done.")
    await editor.chat(text := "Mail me@prices.py about `@prices.py` and\n```\n@total\n```\n@ @.")
    assert model.requests[0].messages[-1]["content"] == text


@pytest.mark.parametrize(
    ("text", "start", "first"),
    [
        ("/un", 0, ["/undo"]),
        ("/mode a", 6, ["plan", "agent", "auto"]),
        ("😀 @PRI", 3, ["@prices.py"]),
        ("one\n@note", 4, ['@"my notes.md"']),
        ('@"my n', 0, ['@"my notes.md"']),
        ("@diag", 0, ["@diagnostics"]),
        ("/reject @check", 8, ["@checkout.py"]),
        ("a /un", 5, []),
        ("me@pri", 6, []),
    ],
)
async def test_completion(launch, text, start, first):
    editor = await launch(options={"servers": {"ty": {"enabled": False}}})
    found = await editor.request("agent/complete", {"text": text})
    assert (found["start"], [item["label"] for item in found["items"]]) == (start, first)


async def test_symbols_are_completed(editor):
    editor.open("broken.py")
    await editor.problems("broken.py")
    assert {"label": "@total", "detail": "prices.py"} in (await editor.request("agent/complete", {"text": "@tot"}))[
        "items"
    ]


async def test_a_stored_session_is_listed_and_told_again(model, launch):
    first = await launch()
    model.script(edit("my notes.md", "second", "2nd"), "Done.")
    session = (await first.chat("Shorten @prices.py"))["sessionId"]
    assert "-second\n+2nd" in first.events("toolEnded")[0]["diff"]

    editor = await launch()
    (stored,) = (await editor.request("agent/session/list"))["sessions"]
    assert (stored["sessionId"], stored["title"]) == (session, "Shorten @prices.py")
    events = (await editor.request("agent/session/history", {"sessionId": session}))["events"]
    assert [
        (event["type"], event.get("text") or event.get("title")) for event in events if event["type"] != "reasoning"
    ] == [
        ("turnStarted", "Shorten @prices.py"),
        ("toolStarted", "edit my notes.md"),
        ("toolEnded", None),
        ("text", "Done."),
        ("turnEnded", "Done."),
    ]
    assert events[-1]["changedFiles"] == ["my notes.md"]
    status = await editor.request("agent/status")
    assert (status["sessionId"], status["usage"]) == (session, events[-1]["usage"])
    assert model.requests[-1].prompt_tokens < status["contextTokens"] < status["contextWindow"]

    await editor.chat("/undo --rewind", sessionId=session)
    assert len(editor.events("rewound")) == 1
    assert await editor.request("agent/session/history", {"sessionId": session}) == {"events": []}


async def test_the_model_is_switched_for_the_next_message(model, editor):
    other = (await editor.request("agent/status"))["models"][1]
    assert (await editor.chat("/model nonsense"))["status"] == "failed"
    assert "needs an address" in (await editor.chat("/model compatible/other"))["error"]
    await editor.chat(f"/model {other}")
    model.script("Done.")
    await editor.chat()
    assert f"deepseek/{model.requests[0].body['model']}" == other == (await editor.request("agent/status"))["model"]


async def test_a_key_in_a_mentioned_file_is_blanked(project, model, editor):
    project.write({"run.sh": f"export KEY={model.key}\n"})
    model.script("Done.")
    await editor.chat("See @run.sh")
    assert "export KEY=[key]" in model.requests[0].news
