"""`validate`, `generate_image`, `artifact`, and the flags of features."""

import base64
import io
import json

from PIL import Image
from playwright.async_api import async_playwright

from lsp_agent.system.paths import path_of
from tests.rig.loopback_http import LoopbackServer
from tests.rig.project import real_program
from tests.rig.scripted_model import call


def test_validate(project, calls):
    schema = {
        "type": "object",
        "required": ["on"],
        "properties": {"port": {"type": "integer"}, "day": {"type": "string"}},
    }
    project.write(
        {
            "good.yml": "\ufeffon: push\r\nday: 2027-01-04\r\nref: !Ref x\r\n".encode(),
            "many.yaml": "on: 1\n---\nport: x\n",
            "twice.yaml": "a: 1\na: 2\n",
            "bad.json": '{\n"a": 1\n"b": 2}',
            "bad.toml": "a = \n",
            "schema.json": json.dumps(schema),
            ".env": "{hunter2",
        }
    )
    aliases = "".join(f"a{number + 1}: &a{number + 1} [*a{number}, *a{number}]\n" for number in range(40))
    merged = {"x": 2, "true": 0}
    cases = {
        "Valid YAML, and it fits the schema.": {"file_path": "good.yml", "schema_path": "schema.json"},
        "document 2, $.port: 'x' is not of type 'integer'": {"file_path": "many.yaml", "schema": schema},
        "the key 'a' stands twice": {"file_path": "twice.yaml"},
        "line 3 column 1": {"file_path": "bad.json"},
        "line 1, column 5": {"file_path": "bad.toml"},
        "no other schema is fetched": {
            "content": "1",
            "format": "json",
            "schema": {"$ref": (project / "schema.json").as_uri()},
        },
        "the schema is not valid: $.type": {"content": "1", "format": "json", "schema": {"type": "thing"}},
        "Valid YAML.": {"content": f"a0: &a0 [x]\n{aliases}", "format": "yaml"},
        "Valid YAML, and it fits": {
            "content": "a: &a {x: 1}\nb: [22:22, 1e3, 010, 2027-13-45, no, ~, {<<: *a, x: 2, true: 0}]",
            "format": "yaml",
            "schema": {"properties": {"b": {"const": ["22:22", 1000, 10, "2027-13-45", "no", None, merged]}}},
        },
        "nested too deeply": {"content": "[" * 100_000, "format": "json"},
        "needs approval": {"file_path": ".env", "format": "json"},
    }
    for expected, result in zip(cases, calls([call("validate", **given) for given in cases.values()]), strict=True):
        assert expected in result


def test_an_image_is_drawn_only_if_that_is_switched_on_and_allowed(project, model, calls):
    Image.new("RGB", (8, 4), "red").save(picture := io.BytesIO(), "PNG")
    seen = []

    def answer(exchange):
        seen.append(exchange)
        exchange.begin(200, {})
        exchange.end(json.dumps({"data": [{"b64_json": base64.b64encode(picture.getvalue()).decode()}]}).encode())

    def draw(name):
        return call("generate_image", prompt="Red.", file_path=name)

    assert "no tool named" in calls(draw("a.png"))[0]
    with LoopbackServer(answer) as server:
        project.environment["PAINT_API_KEY"] = "dummy-paint-key"
        project.configure(f"""
            check_edits = false
            features.images = true
            image_model = "paint/brush"
            providers.paint.base_url = "{server.origin}/v1"
        """)
        assert "needs approval" in calls(draw("a.png"), mode="auto")[0]
        project.write({"file": ""})
        protected, nowhere = calls([draw(".git/hooks/a.png"), draw("file/a.png")])
        assert ("needs approval" in protected, "cannot be made" in nowhere) == (True, True)
        assert not seen
        png, _, again = calls([draw("a.png"), draw("b.jpg"), draw("a.png")])
    assert (png.startswith("Wrote a.png, 8x4"), "exists" in again) == (True, True)
    assert (seen[0].target, seen[0].headers["authorization"]) == ("/v1/images/generations", "Bearer dummy-paint-key")
    assert json.loads(seen[0].body) == {"model": "brush", "prompt": "Red.", "response_format": "b64_json"}
    assert (project / "a.png").read_bytes() == picture.getvalue()
    assert Image.open(project / "b.jpg").format == "JPEG"
    assert project.run("undo").returncode == 0
    assert not (project / "a.png").exists()


async def test_artifacts_are_shown_and_a_page_reaches_nothing(project, model, launch):
    Image.new("RGB", (2, 2)).save(project / "dot.png")
    (project / "dot.html").symlink_to("dot.png")
    editor, reached = await launch(), []
    editor.answers["window/showDocument"] = lambda params: {"success": True}
    with LoopbackServer(
        lambda exchange: (reached.append(exchange.target), exchange.begin(200, {}), exchange.end(b"x"))
    ) as server:
        page = f"""<h1>Sales "up"</h1><img src="{server.origin}/img"><link rel="stylesheet" href="{server.origin}/css">
            <script>fetch("{server.origin}/script")</script><a href="{server.origin}/link">more</a>"""
        shown = [{"content": "# Hi", "title": "../a b"}, {"file_path": "dot.html"}, {"content": page, "format": "html"}]
        model.script(*(call("artifact", **given) for given in shown), "Done.")
        await editor.chat()
        text, image, html = editor.all("window/showDocument")
        assert [each["external"] for each in (text, image, html)] == [False, True, True]
        assert image["uri"].endswith(".png")
        assert (path_of(text["uri"]).read_text(), path_of(text["uri"]).name[:4]) == ("# Hi", "a-b-")
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=real_program("chromium"))
            tab = await browser.new_page()
            await tab.goto(html["uri"])
            assert await tab.frame_locator("iframe").locator("h1").inner_text() == 'Sales "up"'
            async with tab.expect_console_message(lambda message: "frame-src" in message.text):
                await tab.frame_locator("iframe").locator("a").click()
            await browser.close()
    assert reached == []

    assert "artifacts (beta) is off" in (await editor.chat("/experimental artifacts off"))["text"]
    assert "The features are" in (await editor.chat("/experimental warp on"))["error"]
    model.script(call("artifact", content="x"), "Done.")
    await editor.chat()
    assert "no tool named" in model.requests[-1].results[0]
