"""The same requests go to each real server directly and through us, and the answers must agree.

The direct client and the proxied one count columns differently, so positions are compared as offsets. What the
proxy wraps on purpose, an item's `data` and a server's command, is compared by following it: see `resolved`.
"""

import asyncio
import json
import shutil
from pathlib import Path

import psutil
import pytest
from pygls.exceptions import JsonRpcException

from tests.rig.fake_editor import FakeEditor
from tests.rig.project import EXECUTABLE
from tests.rig.toolchains import TOOLCHAINS

FORMATTING = {"options": {"tabSize": 4, "insertSpaces": True}}
AT_THE_CALL = {
    "hover": {},
    "definition": {},
    "declaration": {},
    "typeDefinition": {},
    "documentHighlight": {},
    "references": {"context": {"includeDeclaration": True}},
    "prepareRename": {},
    "rename": {"newName": "Amount"},
    "completion": {"context": {"triggerKind": 1}},
    "prepareCallHierarchy": {},
}
ON_THE_FILE = ["documentSymbol", "foldingRange", "codeLens", "documentLink", "semanticTokens/full"]
CAPABILITIES = {
    "prepareRename": "rename",
    "prepareCallHierarchy": "callHierarchy",
    "semanticTokens/full": "semanticTokens",
    "formatting": "documentFormatting",
}
# What the proxy gives each server, so that both run alike.
SETTINGS = {
    "ty": {"diagnosticMode": "workspace"},
    "typescript-language-server": {"tsserver": {"useSyntaxServer": "never"}, "disableAutomaticTypingAcquisition": True},
    "rust-analyzer": {
        "cargo": {"buildScripts": {"enable": False}},
        "procMacro": {"enable": False},
        "checkOnSave": False,
    },
}


def plain(editor, value, name):
    """An answer in terms that do not depend on the encoding, the version or the server's session."""
    if isinstance(value, list):
        return [plain(editor, item, name) for item in value]
    if not isinstance(value, dict):
        return value
    uri = (
        value.get("uri")
        or value.get("targetUri")
        or value.get("textDocument", {}).get("uri")
        or value.get("from", {}).get("uri")
    )
    name = next((known for known in editor.buffers if editor.uri(known) == uri), None) if uri else name
    if value.keys() == {"line", "character"}:
        lines = editor.text(name).split("\n") if name else []
        counted = value["line"] < len(lines) and not lines[value["line"]].isascii()
        return editor.offset(editor.text(name), value) if counted else value
    if value.get("command") == "lsp-agent.run":
        value = {key: part for key, part in value.items() if key != "arguments"} | value["arguments"][1]
    return {
        key: plain(editor, part, editor.subject if key == "originSelectionRange" else name)
        for key, part in (changes(editor, value) if "changes" in value else value).items()
        # Some servers number their answers, and clangd scores a completion by how it came by its index.
        if key
        not in ("data", "version", "resultId", "arguments", "score", "sortText", "startCharacter", "endCharacter")
    }


def changes(editor, edit):
    return {"edited": [{"uri": uri, "edits": edits} for uri, edits in sorted(edit["changes"].items())]}


def tokens(editor, answer, name):
    legend, line, start, found = editor.offered["semanticTokensProvider"]["legend"], 0, 0, []
    for down, right, length, kind, bits in zip(*[iter(answer["data"])] * 5, strict=True):
        line, start = line + down, right if down else start + right
        ends = [editor.offset(editor.text(name), {"line": line, "character": at}) for at in (start, start + length)]
        modifiers = {each for bit, each in enumerate(legend["tokenModifiers"]) if bits >> bit & 1}
        found.append(
            (*ends, legend["tokenTypes"][kind], modifiers & {"declaration", "definition", "readonly", "defaultLibrary"})
        )
    return found


async def answers(editor, family, offered):
    name = editor.subject = family.caller
    document, text = {"textDocument": {"uri": editor.uri(name)}}, editor.text(name)
    call = editor.position(text, text.rindex(f"{family.name}(") + 2)
    whole = {"start": editor.position(text, 0), "end": editor.position(text, len(text) - 1)}
    requests = {
        **{method: {"position": call, **more} for method, more in AT_THE_CALL.items()},
        **{method: {} for method in ON_THE_FILE},
        "signatureHelp": {"position": editor.position(text, text.rindex(f"{family.name}(") + len(family.name) + 1)},
        "selectionRange": {"positions": [call]},
        "inlayHint": {"range": whole},
        "codeAction": {"range": {"start": call, "end": call}, "context": {"diagnostics": []}},
        "formatting": FORMATTING,
    }
    found = {}
    for method, params in requests.items():
        if offered.get(CAPABILITIES.get(method, method) + "Provider") not in (None, False):
            found[method] = await ask(editor, f"textDocument/{method}", document | params)
    found["codeAction"] = [each for each in found["codeAction"] or () if not each["title"].startswith("Agent: ")]
    if found.get("prepareCallHierarchy"):
        found["incomingCalls"] = await ask(
            editor, "callHierarchy/incomingCalls", {"item": found["prepareCallHierarchy"][0]}
        )
    items = found["completion"]["items"] if isinstance(found["completion"], dict) else found["completion"]
    found["completion"] = next(item for item in items if family.name in item["label"])
    found["resolved"] = (
        await ask(editor, "completionItem/resolve", found["completion"])
        if offered["completionProvider"].get("resolveProvider")
        else None
    )
    return {
        method: tokens(editor, answer, name)
        if method.startswith("semantic") and answer
        else unordered(plain(editor, answer, name))
        for method, answer in found.items()
    }


async def ask(editor, method, params):
    while True:
        try:
            return await editor.request(method, params)
        except JsonRpcException as error:
            if error.code not in (-32801, -32802):
                return f"error {error.code}"


def unordered(value):
    if isinstance(value, dict):
        return {key: unordered(part) for key, part in value.items()}
    return (
        sorted(map(unordered, value), key=lambda item: json.dumps(item, sort_keys=True))
        if isinstance(value, list)
        else value
    )


async def errors_in(editor, name):
    if "diagnosticProvider" in editor.offered:
        found = (await ask(editor, "textDocument/diagnostic", {"textDocument": {"uri": editor.uri(name)}}))["items"]
    else:
        found = await editor.problems(name, lambda found: any(item["severity"] == 1 for item in found))
    return unordered(
        [
            plain(editor, {key: item[key] for key in ("range", "message")}, name)
            for item in found
            if item["severity"] == 1
        ]
    )


def open_both(editor, family):
    """With unsaved text that holds an error, after characters that each encoding counts differently."""
    editor.open(family.library)
    editor.open(family.caller)
    use = family.files[family.caller].rpartition(f"{family.name}(")[2]
    editor.type(family.caller, f"{family.name}({use}", f"{family.name}(7, {use}")
    if family.caller.endswith(".py"):
        editor.type(family.caller, "return ", "return len('😀é') + ")


@pytest.mark.parametrize("server", TOOLCHAINS)
async def test_the_proxy_changes_no_answer(project, launch, server):
    toolchain = TOOLCHAINS[server]
    family = toolchain.set_up(project)
    project.configure("[servers.ruff]\nenabled = false")
    program = shutil.which(toolchain.command[0], path=f"{project.home / 'bin'}:{Path(EXECUTABLE).parent}")

    direct = FakeEditor(project, "neovim", extended=False, encoding="utf-16")
    direct.greeting["capabilities"] = without(direct.greeting["capabilities"], "dynamicRegistration", "diagnostic")
    direct.greeting["capabilities"]["experimental"] = {"serverStatusNotification": True}
    direct.sections["ty"] = SETTINGS["ty"]
    await direct.launch(SETTINGS.get(server), [program, *toolchain.command[1:]])
    proxied = await launch("neovim", encoding="utf-32")
    try:
        for editor in (direct, proxied):
            open_both(editor, family)
        if server == "rust-analyzer":
            await direct.until("experimental/serverStatus", lambda status: status["quiescent"])
        errors = [await errors_in(editor, family.caller) for editor in (direct, proxied)]
        expected, actual = await asyncio.gather(
            *(answers(editor, family, direct.offered) for editor in (direct, proxied))
        )
    finally:
        wrapper = psutil.Process(direct.process.pid)
        for process in [wrapper, *wrapper.children(recursive=True)]:
            process.kill()
        await direct.stop()
    assert errors[0] == errors[1] != []
    assert {method: answer for method, answer in actual.items() if answer != expected[method]} == {
        method: answer for method, answer in expected.items() if answer != actual[method]
    }
    assert len([answer for answer in expected.values() if answer]) >= 11


def without(value, *keys):
    return (
        {key: without(part, *keys) for key, part in value.items() if key not in keys}
        if isinstance(value, dict)
        else value
    )
