"""`/fix`: what `lsp-agent fix` does, as a turn of the session, on the text that the editor holds."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.on_disk import uninterrupted
from lsp_agent.agent.session import Spent
from lsp_agent.agent.turn import Turn
from lsp_agent.commands.host import CommandError, Host, Reply, require_idle
from lsp_agent.commands.places import PLACE
from lsp_agent.guard.actions import Action
from lsp_agent.guard.gate import NotPermittedError
from lsp_agent.text.markdown import fenced
from lsp_agent.text.phrases import first_lines, list_names

if TYPE_CHECKING:
    from lsp_agent.repair.sweep import Sweep

_DIFF_LINES_SHOWN = 200


async def fix(host: Host, agent: Agent, argument: str) -> Reply:
    require_idle(agent)
    names = [word.strip('"') for word in re.findall(PLACE, argument)]

    async def chore(turn: Turn, dialogue: Dialogue) -> str:
        if turn.mode == "plan":
            raise CommandError("Nothing is fixed in plan mode. /mode agent leaves it.")
        return await _sweep(host, turn, names, f"/fix {argument}".strip())

    return Reply("", chore=chore)


async def _sweep(host: Host, turn: Turn, names: Sequence[str], title: str) -> str:
    from lsp_agent.repair.summary import findings, totals
    from lsp_agent.repair.sweep import Sweep

    workshop = host.services.open_workshop()
    sweep = Sweep(workshop, host.services.configuration.settings.max_cost)
    try:
        await sweep.survey(names)
        await sweep.mend()
    finally:
        await uninterrupted(workshop.close())
        if sweep.budget.requests:
            turn.add(Spent(sweep.budget.usage))
    await _ask(host, turn, sweep)
    if change := sweep.change.edits:
        await workshop.land(turn.session, title, change, turn.id)
        turn.changed |= dict.fromkeys(sweep.change.paths)
    diff = sweep.change.diff(sweep.workspace.name).split("\n")
    shown = "\n".join(first_lines(diff, _DIFF_LINES_SHOWN))
    blocks = [fenced(text, kind) for text, kind in ((shown, "diff"), ("\n".join(findings(sweep)), "")) if text]
    return "\n".join([*blocks, *totals(sweep, written=True), *["/undo takes the fixes back."] * bool(change)])


async def _ask(host: Host, turn: Turn, sweep: "Sweep") -> None:
    """Once for the whole change, where the mode asks before edits."""
    change, name = sweep.change, sweep.workspace.name
    if not change.edits:
        return
    title = f"fix {list_names(list(map(name, change.paths)))}"
    try:
        action = Action("edit", "write", title, paths=change.paths, detail=change.diff(name))
        await host.services.guard.permit(action, turn.origin())
    except NotPermittedError:
        turn.denied.append(title)
        raise CommandError("The fixes were not approved, so nothing was changed.") from None
    sweep.drop_overtaken()
