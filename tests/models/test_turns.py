"""Whole turns in each wire format, against the scripted model."""

import io
import os
from functools import partial

import pytest
from PIL import Image as Pillow

from lsp_agent.models.images import read_image
from lsp_agent.models.messages import AssistantMessage, Image, Retrying, ToolCall, ToolResult, UserMessage
from lsp_agent.workspace.files import FileError
from tests.rig.long_sessions import refusal
from tests.rig.samples import bash
from tests.rig.scripted_model import Reply, ScriptedModel, call

CLAUDE, GPT = "anthropic/claude-sonnet-5-6", "openai/gpt-6-luna"


def picture(size=(30, 20), kind="png", **options):
    Pillow.new("RGB", size, "red").save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


async def one_session(editor):
    return partial(editor.chat, sessionId=(await editor.chat("/status"))["sessionId"])


@pytest.mark.parametrize(
    ("name", "wire", "path", "replayed"),
    [
        (CLAUDE, None, "/v1/messages", b'"signature"'),
        (GPT, None, "/v1/responses", b'"encrypted_content":"'),
        ("deepseek/deepseek-flash", "messages", "/v1/messages", b'"thinking":"Thinking."'),
        ("deepseek/deepseek-flash", None, "/v1/chat/completions", b'"reasoning_content":"Thinking."'),
    ],
)
def test_a_session_with_calls_and_an_image_goes_on_after_a_restart(project, model, name, wire, path, replayed):
    own = f'[providers.deepseek]\nformat = "{wire}"' if wire else ""
    project.configure(f'check_edits = false\nmodel = "{name}"\n{own}')
    project.write({"shot.png": picture(), "a.txt": "alpha"})
    reads = [call("read", file_path="shot.png"), call("read", file_path="a.txt")]
    model.script(Reply("Looking.", reads, chunk=7), "Red.", "Still red.")
    first, second = project.ask(), project.ask("--continue")
    assert (first["text"], second["text"], model.refusals) == ("Red.", "Still red.", [])
    assert model.requests[1].results == ["shot.png, an image of 30x20 pixels", "1\talpha"]
    last = model.requests[-1]
    assert (last.target, last.raw.count(replayed), last.raw.count(b"iVBORw0KGgo")) == (path, 2, 1)
    assert all(request.extends_previous for request in model.requests)
    assert (second["usage"]["input"], second["usage"]["cached"]) == (last.prompt_tokens, last.cached_tokens)
    assert last.cached_tokens > 0
    assert 0 < second["cost_usd"] < first["cost_usd"]


async def test_a_session_moves_between_providers_and_each_gets_only_its_own_key(project, model, configure, launch):
    with ScriptedModel() as anthropic, ScriptedModel() as openai:
        anthropic.key, openai.key = "sk-anthropic-dummy-key", "sk-openai-dummy-key-0"
        project.environment |= {"LSP_AGENT_BASE_URL": model.base_url, "LSP_AGENT_API_KEY": model.key}
        project.environment |= {"ANTHROPIC_API_KEY": anthropic.key, "OPENAI_API_KEY": openai.key}
        configure(
            f'providers.anthropic.base_url = "{anthropic.base_url}"\nproviders.openai.base_url = "{openai.base_url}"'
        )
        editor = await launch()
        chat = await one_session(editor)
        assert {CLAUDE, GPT} < set((await editor.request("agent/status"))["models"])
        deepseek = "deepseek/deepseek-flash"
        for name, server in [
            (deepseek, model),
            (CLAUDE, anthropic),
            (GPT, openai),
            (CLAUDE, anthropic),
            (deepseek, model),
        ]:
            server.script(bash("true"), f"From {name}.")
            await chat(f"/model {name}")
            assert (await chat())["text"] == f"From {name}.", server.refusals
        assert model.refusals + anthropic.refusals + openai.refusals == []
        assert anthropic.requests[2].extends_previous
        assert model.requests[2].extends_previous
        assert (await editor.request("agent/status"))["keyVariable"] == "DEEPSEEK_API_KEY"

        await chat("/model gemini/any")
        assert "No API key for gemini. Set GEMINI_API_KEY" in (await chat())["error"]
        assert (await editor.request("agent/status"))["keyVariable"] == "GEMINI_API_KEY"


async def test_claude_is_sent_no_thinking_from_before_a_compaction(project, model, launch):
    editor = await launch(options={"mode": "yolo", "model": CLAUDE, "check_edits": False, "sandbox": "off"})
    chat = await one_session(editor)
    model.script(*(bash(f"seq {number} 999") for number in range(4)), "Done.", bash("true"), "Done again.")
    await chat()
    assert (await chat("/snip"))["status"] == "completed"
    assert ((await chat())["text"], model.refusals) == ("Done again.", [])
    assert not model.requests[-2].extends_previous
    assert b'"signature"' in model.requests[-1].raw
    assert (await editor.request("agent/status"))["contextWindow"] == 1_000_000


async def test_an_image_is_attached_by_a_mention_or_by_the_editor(project, model, launch):
    project.write({"a.png": picture(), "b.JPG": picture(kind="jpeg"), "broken.png": b"\0no", "hidden.png": picture()})
    rules = [{"tool": "read", "pattern": "hidden.png", "action": "deny"}]
    editor = await launch(options={"check_edits": False, "permissions": rules})
    model.script("Red.")
    await editor.chat("Compare @a.png, @broken.png and @hidden.png", context=[{"uri": editor.uri("b.JPG")}])
    text, *images = model.requests[0].messages[-1]["content"]
    assert [image["image_url"]["url"].partition(";")[0] for image in images] == ["data:image/jpeg", "data:image/png"]
    assert "broken.png cannot be read as an image" in text["text"]


def test_a_large_image_is_scaled_and_a_photo_loses_its_place(tmp_path):
    Pillow.frombytes("RGB", (3000, 1500), os.urandom(3000 * 1500 * 3)).save(tmp_path / "noise.bmp")
    (image,) = read_image(tmp_path / "noise.bmp", "noise.bmp").images
    assert (Pillow.open(io.BytesIO(image.data)).size, len(image.data) < 1 << 20) == ((1568, 784), True)

    exif = Pillow.Exif()
    exif[0x0112], exif[0x010E] = 6, "At home"
    (tmp_path / "photo.jpg").write_bytes(picture(kind="jpeg", exif=exif, comment="At home"))
    (image,) = read_image(tmp_path / "photo.jpg", "photo.jpg").images
    assert (Pillow.open(io.BytesIO(image.data)).size, b"At home" in image.data) == ((20, 30), False)

    (tmp_path / "cut.png").write_bytes(picture((500, 500))[:200])
    with pytest.raises(FileError, match="cannot be read as an image"):
        read_image(tmp_path / "cut.png", "cut.png")


@pytest.fixture
def keyed(model, monkeypatch, talk):
    monkeypatch.setenv("LSP_AGENT_API_KEY", model.key)
    return lambda *messages, **values: talk(*messages, base_url=model.base_url, **values)


async def test_a_model_without_eyes_is_told_of_an_image(model, keyed):
    asked, deltas = UserMessage("Look.", images=(Image("image/png", picture()),)), []
    model.script("Blind.", refusal(500, "image input is not supported"), "Blind.", refusal(400, "No image, please"))
    await keyed(asked, model="deepseek/deepseek-v4-pro").respond(deltas.append)
    conversation = keyed(asked, model="compatible/any")
    assert (await conversation.respond(deltas.append)).message.text == "Blind."
    assert [b"image_url" in request.raw for request in model.requests] == [False, True, False]
    assert "An image is left out here" in model.requests[2].news
    assert "Going on without the images" in next(delta for delta in deltas if isinstance(delta, Retrying)).reason
    assert (await conversation.respond(deltas.append)).kind == "refused"


async def test_a_passing_fault_costs_no_image(model, keyed):
    model.script(refusal(429, "The provisioned capacity of image-and-text-1 is used up"), "Red.")
    await keyed(UserMessage("Look.", images=(Image("image/png", picture()),))).respond(lambda delta: None)
    assert model.requests[0].raw == model.requests[1].raw


async def test_reasoning_that_the_provider_cannot_read_is_left_out(model, keyed):
    opaque = {"type": "reasoning", "summary": [], "encrypted_content": "00"}
    earlier = AssistantMessage("Hi.", replay={"items": [{"opaque": opaque}]}, origin=GPT)
    model.script(refusal(400, "The encrypted content could not be verified."), "Done.")
    response = await keyed(UserMessage("Hi."), earlier, UserMessage("Go."), model=GPT).respond(lambda delta: None)
    assert response.message.text == "Done."
    assert [b'"00"' in request.raw for request in model.requests] == [True, False]


async def test_a_signature_on_a_call_is_left_out_too(model, keyed):
    signed, gemini = (
        ToolCall("x", "a", "{}", {"extra_content": {"google": {"thought_signature": "00"}}}),
        "gemini/gemini",
    )
    earlier = AssistantMessage(calls=(signed,), origin=gemini)
    model.script(refusal(400, "Corrupted thought signature."), "Done.")
    conversation = keyed(UserMessage("Hi."), earlier, ToolResult("x", "ok"), model=gemini)
    assert (await conversation.respond(lambda delta: None)).message.text == "Done."


async def test_what_was_refused_stays_out_when_something_else_is_refused(model, keyed):
    opaque = {"type": "reasoning", "summary": [], "encrypted_content": "00"}
    earlier = AssistantMessage("Hi.", replay={"items": [{"opaque": opaque}]}, origin=GPT)

    def answer(request):
        if b"input_image" in request.raw:
            return refusal(400, "Images are not supported.")
        return refusal(400, "The encrypted content could not be verified.") if b'"00"' in request.raw else "Done."

    model.script(*[answer] * 3)
    conversation = keyed(UserMessage("Hi.", images=(Image("image/png", b""),)), earlier, UserMessage("Go."), model=GPT)
    assert (await conversation.respond(lambda delta: None)).message.text == "Done."


@pytest.mark.parametrize("failed", ["", Reply("Cut off", drop_at="Cut")], ids=["empty", "dropped"])
async def test_a_failed_attempt_is_billed_but_is_no_part_of_the_context(model, keyed, failed):
    model.script(failed, "Done.")
    response = await keyed(model="deepseek/m", providers={"deepseek": {"format": "messages"}}).respond(print)
    tokens = model.requests[0].prompt_tokens
    assert (response.message.usage.input, response.usage.input) == (tokens, 2 * tokens)
