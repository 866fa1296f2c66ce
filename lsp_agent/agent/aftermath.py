"""Answer the calls that a crash left open, with all that is known of each, so that the model need not guess."""

from collections.abc import Iterator

from lsp_agent.agent.calls import read_call
from lsp_agent.agent.session import Session
from lsp_agent.agent.tool import ToolError
from lsp_agent.agent.toolbox import Toolbox
from lsp_agent.guard.actions import Effect
from lsp_agent.models.messages import AssistantMessage, ToolCall, ToolResult
from lsp_agent.workspace.journal import Journal

_UNKNOWN = "Error: lsp-agent was stopped before this call finished. It may have run, in whole or in part."
_NOT_RUN = "Error: lsp-agent was stopped before this call had any effect. Send it again if it is still wanted."
_APPLIED = "The change was made in full. lsp-agent was stopped just afterwards, so it has not been checked."


def current_call(session: Session) -> str:
    """Names the first call that has no result. Its id would not do, as some providers reuse those."""
    turn = next((turn for turn, entry in reversed(session.history) if isinstance(entry, AssistantMessage)), "")
    return f"{turn}/{len(session.messages)}"


def results_after_crash(session: Session, tools: Toolbox, journal: Journal) -> Iterator[ToolResult]:
    """Any call but a read starts only once those before it have their results stored."""
    for place, call in enumerate(session.unanswered):
        effect = _effect(call, tools)
        if place == 0 and effect == "write":
            text = {True: _APPLIED, False: _NOT_RUN, None: _UNKNOWN}[journal.has_landed(current_call(session))]
        else:
            text = _UNKNOWN if place == 0 or effect == "read" else _NOT_RUN
        yield ToolResult(call.id, text, failed=text != _APPLIED)


def _effect(call: ToolCall, tools: Toolbox) -> Effect:
    try:
        return read_call(call, tools).effect
    except ToolError:
        return "read"
