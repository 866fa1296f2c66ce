"""Have a language server work out a rename or a quick fix, as a change like any other."""

import re
from collections.abc import Callable
from pathlib import Path

from lsp_agent.language.diagnostics import WARNING, severity_of
from lsp_agent.language.outline import WORD
from lsp_agent.language.server import LanguageServer
from lsp_agent.language.symbols import Place, SymbolError, Symbols
from lsp_agent.system.paths import path_of
from lsp_agent.system.wire import Json, steps_of
from lsp_agent.text.document import Document, Encoding, Position
from lsp_agent.text.phrases import count
from lsp_agent.text.restyle import restyle
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.draft import Draft

_REMAINING_SHOWN = 15
# An action that hides a problem is no fix for it.
_SILENCING = re.compile(r"\b(ignore|suppress|disable|noqa)\b|@ts-|allow\(", re.IGNORECASE)


async def rename(symbols: Symbols, place: Place, new_name: str) -> Change:
    async def edits_from(start: Place) -> list[FileEdit]:
        server, answer = await symbols.ask("rename", "renameProvider", start, newName=new_name)
        return list(change_from(server, [answer] if answer else []).edits)

    # From a use of an import, TypeScript would only add an alias.
    declared = [found for found in await symbols.follow("definition", place) if symbols.in_project(found)]
    place = declared[0] if len(declared) == 1 and symbols.word_at(declared[0]) == symbols.word_at(place) else place
    if not (edits := await symbols.everywhere(place, edits_from, lambda edit: edit.path)):
        raise SymbolError("The language server cannot rename that.")
    return Change(tuple(edits), await _remaining(symbols, place, edits))


async def _remaining(symbols: Symbols, place: Place, edits: list[FileEdit]) -> str:
    """Servers pass over overrides, aliases, strings and comments, and no check would notice."""
    server, old = await symbols.server_for(place.path, "renameProvider"), symbols.word_at(place)
    workspace, after = server.workspace, {edit.path: edit.after for edit in edits}
    lines = [
        f"{workspace.name(path)}:{number}:{line.strip()[:160]}"
        for path in await symbols.files_mentioning(old, server)
        if not workspace.withholds(path)
        for number, line in enumerate((after.get(path) or workspace.read_or_empty(path)).plain_lines, 1)
        if old in line and old in WORD.findall(line)
    ]
    heading = f"`{old}` is still on {count(len(lines), 'line')}, where it may or may not mean the same:"
    return "\n".join([heading, *lines[:_REMAINING_SHOWN]]) if lines else ""


async def quick_fix(servers: list[LanguageServer], path: Path, line: int | None, wanted: str | None) -> Change:
    """`wanted` is part of a fix's title. Without it, there must be one fix that is clearly meant."""
    by_title: dict[str, tuple[LanguageServer, Json]] = {}
    for server in servers:
        for action in await offered_fixes(
            server, path, lambda start, end: line is None or start.line <= line <= end.line
        ):
            by_title.setdefault(action["title"], (server, action))
    fixes = list(by_title.values())
    titles = "".join(f"\n- {action['title']}" for _, action in fixes[:20])
    if wanted:
        exact = [fix for fix in fixes if fix[1]["title"] == wanted]
        chosen = exact or [fix for fix in fixes if wanted.lower() in fix[1]["title"].lower()]
    else:
        chosen = [fix for fix in fixes if fix[1].get("isPreferred")] or fixes
    if not fixes:
        raise SymbolError("The language servers offer no fix there. Use edit.")
    if len(chosen) != 1:
        raise SymbolError(f"Choose a fix by giving its title, or part of it, as symbol:{titles}")
    server, action = chosen[0]
    if not (change := await change_of(server, path, action)).edits:
        raise SymbolError(f"`{action['title']}` changes no text. Use edit.")
    return change


async def offered_fixes(server: LanguageServer, path: Path, wanted: Callable[[Position, Position], bool]) -> list[Json]:
    """For the problems whose start and end are wanted."""
    await server.ready()
    actions: list[Json] = []
    document = server.workspace.read_or_empty(path)
    with server.mirror.holding([path]):
        for item in await server.reports.items(path) if server.can("codeActionProvider") else ():
            span = item["range"]
            if severity_of(item) <= WARNING and wanted(*document.edit_from_lsp(span, "", server.encoding)[:2]):
                context = {"diagnostics": [item], "only": ["quickfix"]}
                params = {"textDocument": {"uri": path.as_uri()}, "range": span, "context": context}
                actions += await server.call("textDocument/codeAction", params) or ()
    return [action for action in actions if not action.get("disabled") and not _SILENCING.search(action["title"])]


async def change_of(server: LanguageServer, path: Path, action: Json) -> Change:
    with server.mirror.holding([path]):
        return change_from(server, await _edits_of(server, action))


async def _edits_of(server: LanguageServer, action: Json) -> list[Json]:
    if "edit" not in action and "data" in action and server.can("codeActionProvider.resolveProvider"):
        action = await server.call("codeAction/resolve", action)
    if action.get("edit"):
        return [action["edit"]]
    command = action if isinstance(action.get("command"), str) else action.get("command")
    edits: list[Json] = []
    if command and command["command"] in server.commands:
        server.edit_taker = edits.append
        try:
            await server.call(
                "workspace/executeCommand", {"command": command["command"], "arguments": command.get("arguments") or []}
            )
        finally:
            server.edit_taker = None
    return edits


def change_from(server: LanguageServer, workspace_edits: list[Json]) -> Change:
    draft = Draft(server.workspace)
    for edit in workspace_edits:
        for step in steps_of(edit):
            kind = step.get("kind")
            path = _file(step.get("oldUri") or step.get("uri") or step["textDocument"]["uri"])
            if kind == "create":
                draft[path] = draft[path] or Document()
            elif kind == "rename":
                draft.move(path, _file(step["newUri"]))
            elif kind == "delete":
                draft[path] = None
            else:
                draft[path] = _edited(draft.existing(path), step["edits"], server.encoding)
    return draft.change()


def _edited(document: Document, edits: list[Json], encoding: Encoding) -> Document:
    """In the file's own style, whatever line endings the server wrote."""
    placed = sorted(
        (document.edit_from_lsp(edit["range"], edit["newText"], encoding) for edit in edits), key=lambda edit: edit[:2]
    )
    result = document
    for edit in reversed(placed):
        result = result.apply(edit)
    return restyle(document, result.plain_lines)


def _file(uri: str) -> Path:
    if (path := path_of(uri)) is None:
        raise SymbolError(f"The language server wants to change {uri}, which is not a file.")
    return path
