"""Several servers behind one: merging, returning to the owner, and what servers ask of the editor."""

import asyncio

import pytest
from lsprotocol.types import CancelParams
from pygls.exceptions import JsonRpcException

from tests.rig.samples import fake_server


@pytest.fixture
async def pair(project, launch):
    project.configure(fake_server("one", name="one") + fake_server("two", name="two"))
    editor = await launch("vscode", encoding="utf-8")
    editor.open("a.fake", "😀 BAD é BAD\n")
    await editor.problems("a.fake", lambda found: len(found) == 4)
    return editor


async def test_completions_are_merged_and_each_is_resolved_by_its_owner(pair):
    items = (await pair.request("textDocument/completion", pair.at("a.fake", "BAD")))["items"][::2]
    assert [item["textEdit"] for item in items] == [
        {"range": pair.span("a.fake", "BAD"), "newText": name} for name in ("one", "two")
    ]
    resolved = [await pair.request("completionItem/resolve", item) for item in items]
    assert [item["detail"] for item in resolved] == ["one got one", "two got two"]
    assert resolved[1]["textEdit"] == items[1]["textEdit"]


async def test_one_servers_completions_are_translated_without_being_marked(project, launch):
    project.configure(fake_server())
    editor = await launch(encoding="utf-8")
    editor.open("a.fake", "😀 BAD\n")
    answer = await editor.request("textDocument/completion", editor.at("a.fake", "BAD"))
    edit = {"range": editor.span("a.fake", "BAD"), "newText": "x"}
    assert answer == {
        "isIncomplete": False,
        "itemDefaults": {"data": "fake", "editRange": edit["range"]},
        "items": [{"label": "fake", "additionalTextEdits": [edit]}, {"label": "x", "textEdit": edit}],
    }
    assert (await editor.request("completionItem/resolve", {"label": "x", "data": 1}))["detail"] == "fake got 1"


async def test_a_server_is_not_asked_for_a_trigger_that_is_not_its_own(pair):
    def triggered(character):
        return pair.request(
            "textDocument/completion",
            pair.at("a.fake", "BAD") | {"context": {"triggerKind": 2, "triggerCharacter": character}},
        )

    assert (await triggered("<"), len((await triggered("."))["items"])) == (None, 4)


async def test_an_action_its_command_and_its_edit_stay_with_one_server(pair):
    pair.type("a.fake", "\n", "!\n")
    context = {
        "diagnostics": [
            *(await pair.problems("a.fake"))[1:3],
            {"range": pair.span("a.fake", "é"), "message": "", "source": "editor"},
        ]
    }
    actions = await pair.request(
        "textDocument/codeAction",
        {"textDocument": {"uri": pair.uri("a.fake")}, "range": pair.span("a.fake", "BAD"), "context": context},
    )
    assert [action["title"] for action in actions[:3]] == [
        "one saw ['one', 'editor']",
        "two saw ['two', 'editor']",
        "Agent: Fix this",
    ]
    command = (await pair.request("codeAction/resolve", actions[1]))["command"]
    assert command["command"] in pair.offered["executeCommandProvider"]["commands"]
    assert await pair.request("workspace/executeCommand", command) == {"applied": True}
    assert pair.text("a.fake") == "😀 two é two!\n"


async def test_semantic_tokens_are_put_in_our_legend_and_the_editors_columns(pair):
    legend = pair.offered["semanticTokensProvider"]["legend"]
    answer = await pair.request("textDocument/semanticTokens/full", {"textDocument": {"uri": pair.uri("a.fake")}})
    assert answer["data"] == [
        0,
        12,
        3,
        legend["tokenTypes"].index("class"),
        1 << legend["tokenModifiers"].index("static"),
    ]


async def test_a_name_can_be_renamed_by_a_server_that_cannot_prepare(pair):
    assert await pair.request("textDocument/prepareRename", pair.at("a.fake", "AD")) == pair.span("a.fake", "BAD")


async def test_an_unknown_method_finds_the_server_that_knows_it(pair):
    assert await pair.request("fake/two", {"novel": [1]}) == ["two", {"novel": [1]}]
    with pytest.raises(JsonRpcException) as refusal:
        await pair.request("fake/three", {})
    assert refusal.value.code == -32601


async def test_what_a_server_says_and_asks_reaches_the_editor(pair):
    pair.answers["fake/question"] = lambda params: {"echo": params}
    assert await pair.request("fake/ask", {"method": "fake/question", "params": {"a": 1}}) == {"echo": {"a": 1}}
    registration = {"registrations": [{"id": "1", "method": "fake/feature"}]}
    await pair.request("fake/ask", {"method": "client/registerCapability", "params": registration})
    assert pair.all("client/registerCapability") == [registration]
    await pair.request("fake/tell", {"method": "fake/news", "params": {"b": 2}})
    assert pair.all("fake/news") == [{"b": 2}]


async def test_a_servers_progress_gets_a_token_of_its_own_and_ends_when_it_dies(pair):
    await pair.request("fake/ask", {"method": "window/workDoneProgress/create", "params": {"token": 1}})
    await pair.request(
        "fake/tell", {"method": "$/progress", "params": {"token": 1, "value": {"kind": "begin", "title": "Indexing"}}}
    )
    (created,) = pair.all("window/workDoneProgress/create")
    assert created["token"] == pair.all("$/progress")[0]["token"] != 1
    pair.type("a.fake", "é", "DIE")
    await pair.until("$/progress", lambda params: params == created | {"value": {"kind": "end"}})


async def test_settings_pass_through_with_the_editors_on_top(project, launch):
    project.configure(fake_server() + "[servers.fake.settings.tool]\nlevel = 1\nname = 'ours'")
    editor = await launch()
    editor.sections["tool"] = {"level": 2, "extra": True}
    editor.open("a.fake", "")
    await editor.problems("a.fake", lambda found: True)
    asking = {"method": "workspace/configuration", "params": {"items": [{"section": "tool"}, {"section": "other"}]}}
    assert await editor.request("fake/ask", asking) == [{"level": 2, "name": "ours", "extra": True}, None]


async def test_cancellations_saves_and_file_operations_reach_the_server(project, launch, tmp_path):
    project.configure(fake_server("record", tmp_path / "log"))
    editor = await launch()
    editor.open("a.fake", "")
    await editor.problems("a.fake", lambda found: True)
    never = asyncio.wrap_future(editor.protocol.send_request("fake/never", {}, msg_id="slow"))
    editor.protocol.notify("$/cancelRequest", CancelParams(id="slow"))
    with pytest.raises(JsonRpcException, match="canceled"):
        await never
    editor.save("a.fake")
    for operation in ("Rename", "Delete"):
        editor.protocol.notify(f"workspace/did{operation}Files", {"files": []})
    await editor.request("fake/record", {})
    methods = [line.split()[0] for line in (tmp_path / "log").read_text().splitlines()]
    assert {"$/cancelRequest", "textDocument/didSave", "workspace/didRenameFiles"} < set(methods)
    assert "workspace/didDeleteFiles" not in methods


async def test_initialize_does_not_wait_for_a_server_and_offers_helix_everything(project, launch):
    project.configure('[servers.ty]\ncommand = ["sleep", "500"]')
    editor = await launch("helix")
    editor.open("a.py", "import os\n")
    assert (await editor.problems("a.py"))[0]["source"] == "Ruff"
    wanted = ["completion", "hover", "codeAction", "rename", "documentFormatting", "inlayHint", "workspaceSymbol"]
    assert all(editor.offered[f"{name}Provider"] for name in wanted)
    assert editor.all("client/registerCapability") == []


@pytest.mark.parametrize(
    ("files", "formats"), [({}, False), ({"pyproject.toml": "[tool.ruff]\n"}, True), ({"app/ruff.toml": ""}, True)]
)
async def test_ruff_formats_only_where_the_project_uses_it(project, launch, files, formats):
    project.write(files)
    editor = await launch("helix")
    editor.open("app/a.py", "import os;x=1\n")
    await editor.problems("app/a.py", lambda found: any(item["source"] == "Ruff" for item in found))
    params = {"textDocument": {"uri": editor.uri("app/a.py")}, "options": {"tabSize": 4, "insertSpaces": True}}
    assert bool(await editor.request("textDocument/formatting", params)) == formats


async def test_ty_and_ruff_both_offer_their_fixes(editor):
    editor.open("a.py", "import os\nprint(Path)\n")
    found = await editor.problems("a.py", lambda found: {item["source"] for item in found} == {"ty", "Ruff"})
    everything = {"start": {"line": 0, "character": 0}, "end": {"line": 2, "character": 0}}
    params = {"textDocument": {"uri": editor.uri("a.py")}, "range": everything, "context": {"diagnostics": found}}
    titles = "\n".join(action["title"] for action in await editor.request("textDocument/codeAction", params))
    assert titles.index("pathlib.Path") < titles.index("Remove unused import")


async def test_a_feature_that_no_server_has_gives_the_empty_answer_that_lsp_requires(pair):
    document = {"textDocument": {"uri": pair.uri("a.fake")}}
    assert await pair.request("textDocument/documentColor", document) == []
    assert await pair.request("textDocument/foldingRange", document) is None


async def test_hierarchies_symbols_and_file_renames_on_a_real_server(project, launch):
    project.write({"base.py": "class Base: ...\n", "child.py": "from base import Base\n\nclass Child(Base): ...\n"})
    editor = await launch("vscode")
    editor.open("child.py")
    (child,) = await editor.request("textDocument/prepareTypeHierarchy", editor.at("child.py", "Child"))
    (base,) = await editor.request("typeHierarchy/supertypes", {"item": child})
    assert [item["name"] for item in await editor.request("typeHierarchy/subtypes", {"item": base})] == ["Child"]
    assert [item["location"]["uri"] for item in await editor.request("workspace/symbol", {"query": "Base"})] == [
        editor.uri("base.py")
    ]
    moving = {"files": [{"oldUri": editor.uri("base.py"), "newUri": editor.uri("core.py")}]}
    assert "'newText': 'core'" in str(await editor.request("workspace/willRenameFiles", moving))
