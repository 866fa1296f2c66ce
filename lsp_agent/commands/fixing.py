"""`/fix`: what `lsp-agent fix` does, as a turn of the session, on the text that the editor holds."""

import re
from collections.abc import Sequence
from functools import partial

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.effects import Effects, RefusedError
from lsp_agent.agent.observers.checking import Checking
from lsp_agent.agent.session import Aside, Spent
from lsp_agent.agent.tool import Arguments, Tool
from lsp_agent.agent.turn import Turn, note
from lsp_agent.commands.host import CommandError, Host, Reply
from lsp_agent.commands.places import PLACE
from lsp_agent.system.cancelling import uninterrupted
from lsp_agent.text.markdown import fenced
from lsp_agent.text.phrases import first_lines, list_names
from lsp_agent.workspace.change import Change

_DIFF_LINES_SHOWN = 200


class _Fixes(Arguments, frozen=True):
    names: list[str]

    @property
    def subject(self) -> str:
        return list_names(self.names)


async def fix(host: Host, agent: Agent, argument: str) -> Reply:
    names = [word.strip('"') for word in re.findall(f"@?({PLACE})", argument)]
    return Reply("", chore=partial(_sweep, host, names, f"/fix {argument}".strip()))


async def _sweep(host: Host, names: Sequence[str], title: str, turn: Turn, dialogue: Dialogue) -> str:
    from lsp_agent.repair.summary import findings, totals
    from lsp_agent.repair.sweep import Sweep

    if turn.mode == "plan":
        raise CommandError("Nothing is fixed in plan mode. /mode agent leaves it.")
    workshop = host.services.open_workshop()
    sweep = Sweep(workshop, dialogue.settings.max_cost)
    try:
        await sweep.survey(names)
        await sweep.mend()
    finally:
        await uninterrupted(workshop.close())
        if sweep.budget.requests:
            turn.add(Spent(sweep.budget.usage))
    lines = [fenced(found)] if (found := "\n".join(findings(sweep))) else []
    lines += totals(sweep, written=True)
    if not sweep.change.edits:
        return "\n".join(lines)
    turn.add(Aside(title))
    await _land(sweep.change, host.services.effects(turn), turn)
    shown = first_lines(sweep.change.diff(sweep.workspace.name).split("\n"), _DIFF_LINES_SHOWN)
    return "\n".join([fenced("\n".join(shown), "diff"), *lines, "/undo takes the fixes back."])


async def _land(change: Change, effects: Effects, turn: Turn) -> None:
    """As one edit of the model's would. It is checked too, as typing or a hook may have changed what was verified."""

    async def propose(arguments: _Fixes, turn: Turn) -> Change:
        return change

    fixes = _Fixes([*map(effects.workspace.name, change.paths)])
    try:
        await effects.perform_aside(Tool("fix", "", _Fixes, propose, "write"), fixes)
    except RefusedError as error:
        raise CommandError(f"Nothing was changed. {error}") from None
    if checking := turn.observer(Checking):
        turn.add(*map(note, await checking.after_step(ending=True)))
