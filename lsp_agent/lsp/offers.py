"""Our entries in the editor's menu of code actions. Listing them calls no model and waits for no server."""

import asyncio
import contextlib
from collections.abc import Awaitable
from pathlib import Path
from typing import NamedTuple

from lsp_agent.commands.actions import all_actions, cues_in
from lsp_agent.commands.places import write_place
from lsp_agent.config.settings import Settings
from lsp_agent.language.diagnostics import WARNING, severity_of
from lsp_agent.lsp.editor import SOURCE, EditorLink
from lsp_agent.protocol import commands
from lsp_agent.system.wire import Json, RpcError, dig
from lsp_agent.text.selection import Selection, selection_of

FIX_ALL = "source.fixAll.lsp-agent"

AUTOMATIC = 2
_PROBLEMS_CARRIED = 20


class Spot(NamedTuple):
    """Where the menu was asked for."""

    path: Path
    selection: Selection
    invoked: bool
    """By the user. VS Code also asks at each move of the cursor, to know whether to show its light bulb."""


def spot_of(editor: EditorLink, params: Json) -> Spot | None:
    """None if we offer nothing. So it is for an automatic request for one kind, which the editor applies unasked."""
    buffer, invoked = editor.buffer(params["textDocument"]["uri"]), dig(params, "context.triggerKind") != AUTOMATIC
    if buffer is None or (dig(params, "context.only") and not invoked):
        return None
    return Spot(buffer.path, selection_of(params["range"]), invoked)


def is_problem(diagnostic: Json) -> bool:
    return diagnostic.get("source") != SOURCE and severity_of(diagnostic) <= WARNING


def offer(title: str, command: str, *arguments: Json, kind: str = "") -> dict[str, Json]:
    """A code action that only runs a command. Helix would freeze while it waited for an edit to be resolved."""
    title = f"Agent: {title}"
    return {"title": title, "command": {"title": title, "command": command, "arguments": arguments}} | (
        {"kind": kind} if kind else {}
    )


def standing_offers(
    editor: EditorLink, settings: Settings, spot: Spot, params: Json, on_line: list[Json]
) -> list[Json]:
    """The actions that do not depend on what the agent is doing.

    An editor may send only the problems under the cursor, so `on_line` adds ours for the whole line.
    """
    path, (lines, is_cursor), invoked = spot
    reported = [*(dig(params, "context.diagnostics") or ()), *on_line]
    problems = list({_identity(item): item for item in reported if is_problem(item)}.values())[:_PROBLEMS_CARRIED]
    cues = cues_in(editor.workspace.read_or_empty(path).lines, lines) | ({"problem"} if problems else set())
    request = {"textDocument": params["textDocument"], "range": params["range"], "diagnostics": problems}
    offers = [
        offer(
            action.title + " in the chat" * (not action.edits and not editor.extended),
            commands.REQUEST,
            "agent/codeAction",
            request | {"action": name},
            kind=action.kind,
        )
        | ({"diagnostics": problems} if action.cue == "problem" else {})
        for name, action in all_actions(settings.actions).items()
        if (action.cue in cues if action.cue else invoked or not is_cursor)
    ]
    if invoked and problems and not dig(params, "context.only"):
        offers.append(
            offer("Apply the servers' verified fixes", commands.FIX, params["textDocument"]["uri"], kind=FIX_ALL)
        )
    if invoked and not editor.extended:
        mention = f"@{write_place(editor.workspace.name(path), lines)} "
        offers += [] if is_cursor else [offer("Ask about this in the chat", commands.OPEN, mention)]
        offers.append(offer("Open the chat", commands.OPEN))
    return offers


def asks_to_fix_all(params: Json, settings: Settings) -> bool:
    """The general `source.fixAll` includes ours only if `fix_on_save` is on, since ours starts more servers."""
    kinds = dig(params, "context.only") or ()
    return FIX_ALL in kinds or ("source.fixAll" in kinds and settings.fix_on_save != "off")


def wanted(offers: list[Json], params: Json) -> list[Json]:
    kinds = tuple(f"{kind}." for kind in dig(params, "context.only") or ())
    return [each for each in offers if not kinds or f"{each.get('kind')}.".startswith(kinds)]


async def between(first: list[Json], theirs: Awaitable[Json] | None, last: list[Json], patience: float | None) -> Json:
    """The real servers' actions go in the middle. If they fail or are late, ours are still shown."""
    with contextlib.suppress(RpcError, TimeoutError):
        if theirs and isinstance(answer := await asyncio.wait_for(theirs, patience), list):
            return [*first, *answer, *last]
    return [*first, *last]


def _identity(diagnostic: Json) -> tuple[int, int, str]:
    start = diagnostic["range"]["start"]
    return start["line"], start["character"], str(diagnostic["message"])
