"""Chat, questions and review in an editor that has no plugin and no dialogs."""

import asyncio
import time
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from tests.rig.samples import bash, edit
from tests.rig.scripted_model import Reply, call
from tests.rig.waiting import held

TITLE = "# Your message\n\n"


@pytest.fixture
async def editor(project, launch):
    project.write({"a.txt": "one\ntwo\nthree\n"})
    editor = await launch(options={"mode": "agent", "proxy": False}, extended=False)
    editor.open("a.txt")
    await editor.choose("Open the chat", "a.txt", "one")
    return editor


async def send(editor, text):
    editor.type("chat", TITLE, TITLE + text)
    await editor.choose("Send", "chat", TITLE)
    await editor.shows("chat", TITLE + "\n")


async def test_a_chat_is_sent_streamed_and_cancelled_by_code_actions(project, model, editor):
    model.script("First answer.", endless := Reply("Second answer, unfinished", hold_at="answer"))
    await send(editor, "One?\nAnd more?")
    await editor.shows("chat", "## You\n\nOne?\nAnd more?\n\n## Agent\n\nFirst answer.")
    await send(editor, "Two?")
    await held(endless)
    await editor.shows("chat", "Second answer")
    await editor.choose("Cancel the turn", "a.txt", "one")
    page = await editor.shows("chat", "> Cancelled.")
    assert page.index("Two?") < page.index("One?")
    assert model.requests[1].extends_previous
    assert "lsp-agent.md" not in model.requests[0].news
    assert [path.name for path in project.root.iterdir()] == ["a.txt"]
    assert len(editor.all("window/showDocument")) == 1


async def test_streaming_is_batched_and_keeps_what_is_typed_meanwhile(model, editor):
    words = " ".join(f"word{number}" for number in range(2000))
    model.script(reply := Reply(words, chunk=4, hold_at="word1000"))
    started = time.monotonic()
    await send(editor, "Go.")
    await editor.shows("chat", "word1000")
    editor.type("chat", TITLE, TITLE + "my next", report=False)
    editor.type("chat", "## You", "a stray line\n## You", report=False)
    reply.release.set()
    page = await editor.shows("chat", words)
    assert page.startswith(TITLE + "my next\na stray line\n\n# Conversation")
    assert page.count("a stray line") == 1
    assert len(editor.all("workspace/applyEdit")) <= (time.monotonic() - started) / 0.1 + 4


async def test_a_page_that_was_wiped_is_written_again(model, editor):
    model.script("First.", "Second.")
    await send(editor, "One?")
    await editor.shows("chat", "First.")
    editor.type("chat", editor.text("chat"), "Two?\n")
    await editor.choose("Send", "chat", "Two?")
    assert "First." in await editor.shows("chat", "Second.")
    assert model.requests[1].messages[-1]["content"] == "Two?"


async def test_mentions_and_commands_are_completed_in_the_chat(editor):
    async def complete(text):
        editor.type("chat", editor.text("chat").partition("\n\n# Conv")[0], f"{TITLE}{text}|")
        (item,) = (await editor.request("textDocument/completion", editor.at("chat", "|")))["items"]
        return item["textEdit"]

    assert await complete("😀 @a.t") == {"range": editor.span("chat", "@a.t"), "newText": "@a.txt"}
    assert await complete("/hel") == {"range": editor.span("chat", "/hel"), "newText": "/help"}


async def test_a_missing_key_is_explained_in_the_chat(project, launch):
    del project.environment["LSP_AGENT_API_KEY"]
    editor = await launch(extended=False)
    await editor.command("open")
    assert "No API key for deepseek. Set DEEPSEEK_API_KEY" in editor.text("chat")


async def test_a_question_is_marked_where_the_user_is_and_answered_by_code_action(project, model, editor):
    model.script(bash("touch made"), bash("touch other"), "Done.")
    await editor.menu("a.txt", "three")
    await send(editor, "Go.")
    (mark,) = await editor.problems("a.txt")
    assert (mark["range"]["start"]["line"], mark["message"].splitlines()[1:]) == (2, ["touch made"])
    await editor.shows("chat", "```bash\ntouch made\n```")
    allow = (await editor.menu("a.txt", "one"))["Allow (bash touch made)"]["command"]
    await editor.request("workspace/executeCommand", allow)
    await editor.shows("chat", "```bash\ntouch other\n```")
    with pytest.raises(JsonRpcException, match="Nothing is waiting for that answer"):
        await editor.request("workspace/executeCommand", allow)
    await send(editor, "Leave it.")
    assert "Waiting for you" not in await editor.shows("chat", "Done.")
    assert "Do as they say instead: Leave it." in model.requests[-1].news
    assert sorted(path.name for path in project.root.iterdir()) == ["a.txt", "made"]
    await editor.problems("a.txt", lambda marks: not marks)


async def test_the_models_question_is_answered_by_number(model, editor):
    model.script(call("question", question="Which?", choices=["Tabs", "Spaces"]), "Done.")
    await send(editor, "Go.")
    await editor.shows("chat", "1. Tabs\n2. Spaces")
    await send(editor, "2")
    await editor.shows("chat", "Done.")
    assert model.requests[-1].results == ["The user answers: Spaces"]


async def test_trust_is_answered_by_code_action(project, model, editor):
    project.write({".lsp-agent/config.toml": 'mode = "yolo"\n'})
    asking = asyncio.ensure_future(editor.command("chat", "/trust"))
    await editor.problems("a.txt")
    await editor.choose(f"Trust (Trust {project.root}?)", "a.txt", "one")
    await asking
    await editor.shows("chat", "This project is trusted.")


async def test_hunks_are_diagnostics_and_verdicts_are_code_actions(model, editor):
    model.script(Reply(calls=[edit("a.txt", "one", "1"), edit("a.txt", "three", "3")]), "Done.")
    await editor.choose("Refactor", "a.txt", "one")
    await editor.shows("chat", "Done.")
    marks = await editor.problems("a.txt", lambda marks: len(marks) == 2)
    assert [mark["message"] for mark in marks] == [
        f"The agent changed this (+1 -1)\n- {was}" for was in ("one", "three")
    ]
    assert "Fix this" not in await editor.menu("a.txt", "3", diagnostics=marks[1:])

    await editor.choose("Comment on this hunk", "a.txt", "3")
    await editor.shows("chat", TITLE + "/comment a.txt:3 \n")
    await editor.choose("Reject this hunk", "a.txt", "3")
    assert editor.text("a.txt") == "1\ntwo\nthree\n"
    await editor.choose("Accept this file's hunks (1)", "a.txt", "two")
    await editor.problems("a.txt", lambda marks: not marks)
    await editor.choose("Undo the last turn", "a.txt", "two")
    assert editor.text("a.txt") == "one\ntwo\nthree\n"


async def test_an_explanation_opens_the_chat_and_an_edit_does_not(model, launch):
    editor = await launch(extended=False)
    editor.open("a.txt", "one\n")
    model.script("Documented.", "It is a number.")
    await editor.choose("Document", "a.txt", "one")
    await editor.until("window/showMessage", lambda shown: shown["message"] == "Documented.")
    assert editor.all("window/showDocument") == []
    await editor.choose("Explain in the chat", "a.txt", "one")
    await editor.shows("chat", "It is a number.")
    assert editor.all("window/showDocument")[0]["takeFocus"] is False


async def test_another_session_replaces_the_page(model, editor):
    model.script("First answer.")
    await send(editor, "One?")
    await editor.shows("chat", "First answer.")
    await send(editor, "/clear")
    assert "First answer." not in await editor.shows("chat", "New session.")
    await send(editor, "/resume")
    assert "## You\n\nOne?" in await editor.shows("chat", "First answer.")


@pytest.mark.parametrize("wiped", [False, True])
async def test_lines_typed_further_down_are_kept_though_the_page_has_them_too(model, editor, wiped):
    model.script("```\nx\n```\nFirst.", "Second.")
    await send(editor, "Go on.")
    await editor.shows("chat", "First.\n")
    await editor.shows("chat", "tokens")
    message = "Go on.\n\n```\ny\n```"
    editor.type("chat", *((editor.text("chat"), message) if wiped else ("First.\n", f"First.\n{message}\n")))
    await editor.command("send")
    await editor.shows("chat", "Second.")
    assert model.requests[1].messages[-1]["content"] == message


async def test_a_page_that_the_users_undo_brings_back_is_not_their_message(model, editor):
    model.script(reply := Reply("First answer.", hold_at="First"))
    await send(editor, "Go.")
    earlier = await editor.shows("chat", "First")
    reply.release.set()
    editor.type("chat", await editor.shows("chat", "tokens"), earlier)
    editor.type("chat", "## You", "mine\n# Conversation, latest first\n## You")
    await editor.command("open")
    assert editor.text("chat").startswith(f"{TITLE}mine\n\n# Conversation")


@pytest.mark.parametrize("wiped", [False, True])
async def test_what_was_typed_and_saved_is_there_when_the_chat_is_opened_again(editor, wiped):
    path = Path(to_fs_path(editor.uri("chat")))
    editor.type("chat", editor.text("chat"), ("" if wiped else editor.text("chat")) + "mine\n")
    path.write_text(editor.text("chat"))
    editor.close("chat")
    await editor.command("open")
    assert editor.text("chat").startswith(f"{TITLE}mine\n\n# Conversation")


@pytest.mark.parametrize("kept", ["open", "saved", "saved long ago"])
async def test_a_line_typed_further_down_outlasts_the_server(model, editor, launch, kept):
    uri = editor.uri("chat")
    model.script("First.")
    await send(editor, "One?")
    await editor.shows("chat", "tokens")
    editor.type("chat", "## You", "mine\n## You", report=kept != "open")
    if kept != "open":
        Path(to_fs_path(uri)).write_text(editor.text("chat"))
        editor.protocol.notify("textDocument/didSave", {"textDocument": {"uri": uri}})
        await editor.request("agent/status")
    for mode in ("plan", "auto", "yolo", "agent", "plan") if kept == "saved long ago" else ():
        await editor.command("chat", "/clear")
        await editor.command("chat", f"/mode {mode}")
        await editor.shows("chat", f"{mode} mode")
    editor.process.kill()
    await editor.process.wait()

    again = await launch(extended=False)
    if kept == "open":
        again.open("chat", editor.text("chat"), uri)
    await again.command("open")
    assert again.text("chat").startswith(f"{TITLE}mine\n\n# Conversation")


async def test_a_message_is_sent_once_however_often_the_key_is_pressed(model, editor):
    model.script("Done.")
    editor.type("chat", TITLE, TITLE + "See @total.")
    outcomes = await asyncio.gather(editor.command("send"), editor.command("send"), return_exceptions=True)
    assert [isinstance(outcome, JsonRpcException) for outcome in outcomes] == [False, True]
    await editor.shows("chat", "Done.")


async def test_a_message_that_cannot_be_sent_stays(project, editor):
    project.configure("mode = \n")
    editor.type("chat", TITLE, TITLE + "Mine.")
    with pytest.raises(JsonRpcException, match=r"config\.toml"):
        await editor.command("send")
    project.configure("")
    await editor.command("open")
    assert editor.text("chat").startswith(f"{TITLE}Mine.\n\n# Conversation")


async def test_trust_is_asked_for_and_given_in_the_chat(project, editor):
    project.write({".lsp-agent/config.toml": 'mode = "yolo"\n'})
    editor.type("chat", TITLE, TITLE + "/trust")
    asking = editor.command("send")
    assert (await editor.shows("chat", "Waiting for you")).startswith(TITLE + "\n")
    await send(editor, "1")
    await asking
    await editor.shows("chat", "This project is trusted.")


async def test_a_mention_or_a_command_joins_what_is_written_already(editor):
    editor.type("chat", TITLE, TITLE + "Why")
    await editor.choose("Ask about this in the chat", "a.txt", "two", selected=True)
    await editor.command("open", "/comment a.txt:1 ")
    assert editor.text("chat").startswith(f"{TITLE}/comment a.txt:1 Why @a.txt:2 \n")


async def test_the_agents_own_edit_is_not_where_the_user_is(project, model, editor):
    model.script(edit("b.txt", "one", "1"), bash("touch made"), "Done.")
    editor.open("b.txt", "one\n")
    await editor.menu("a.txt", "three")
    await editor.command("action", "refactor", "b.txt", 1)
    assert "The agent is waiting" in (await editor.problems("a.txt"))[0]["message"]


async def test_an_approval_does_not_dismiss_the_models_question(model, editor):
    model.script(call("question", question="Which?", choices=["Tabs", "Spaces"]), "Done.")
    await send(editor, "Go.")
    await editor.shows("chat", "1. Tabs")
    with pytest.raises(JsonRpcException, match="takes an answer"):
        await editor.command("approve")


async def test_arguments_that_are_no_list_are_refused(editor):
    with pytest.raises(JsonRpcException, match="must be a list"):
        await editor.request("workspace/executeCommand", {"command": "lsp-agent.chat", "arguments": {"text": "Hi."}})


async def test_a_comment_on_a_turn_carries_the_hunks_of_all_its_files(model, editor):
    model.script(
        Reply(calls=[edit("a.txt", "one", "1"), call("write", file_path="b.txt", content="b\n")]), "Done.", "Will do."
    )
    await editor.command("chat", "/mode auto")
    await send(editor, "Go.")
    await editor.shows("chat", "Done.")
    await editor.choose("Comment on the turn's hunks (2)", "a.txt", "1")
    editor.type("chat", " \n\n# Conv", " Too terse.\n\n# Conv")
    await editor.choose("Send", "chat", TITLE)
    await editor.shows("chat", "Will do.")
    assert all(part in model.requests[-1].news for part in ("Too terse.", "a.txt:1\n-one\n+1", "b.txt:1\n+b"))
