"""`revert_turn`. It proposes a change like any other, so it is guarded, checked, and can itself be undone."""

from typing import Annotated, Any

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.agent.undo import Undo, UndoError
from lsp_agent.workspace.change import Change


class RevertArguments(Arguments, frozen=True):
    turn: Annotated[int, Meta(ge=1, description="From 1. By default the last to change files, even this")] | None = None

    @property
    def subject(self) -> str:
        return str(self.turn or "")


def reverting_tools(undo: Undo) -> list[Tool[Any]]:
    async def revert_turn(arguments: RevertArguments, turn: Turn) -> Change:
        try:
            chosen = undo.choose(turn.session, arguments.subject)
        except UndoError as error:
            raise ToolError("\n".join([str(error), *undo.listing(turn.session)])) from None
        change, left = await undo.plan(chosen)
        # The rest of a reason quotes a file, and the guard has not been asked about reading it.
        remark = "\n".join(f"Not restored: {reason.splitlines()[0].removesuffix(' this:')}" for reason in left)
        if not change.edits:
            raise ToolError(f"That would change no file.\n{remark}".rstrip())
        return Change(change.edits, remark)

    description = "Undo the changes that a turn of this session made to files, keeping all that was done since."
    return [Tool("revert_turn", description, RevertArguments, revert_turn, "write")]
