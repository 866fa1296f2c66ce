"""The agent's events, as session updates."""

import contextlib
from collections.abc import Iterator

import msgspec
from acp import schema

from lsp_agent.acp.blocks import diffs, markdown, text_block
from lsp_agent.acp.link import Link, Update
from lsp_agent.agent import events
from lsp_agent.agent.calls import read_call
from lsp_agent.agent.session import Session, new_id
from lsp_agent.agent.toolbox import Toolbox
from lsp_agent.commands.diff import split_reply
from lsp_agent.models.messages import AssistantMessage, ToolCall
from lsp_agent.system.errors import ExplainedError
from lsp_agent.text.document import displayable
from lsp_agent.text.markdown import fenced, quoted
from lsp_agent.workspace.files import Workspace

_TOOLS_OF_A_KIND: dict[schema.ToolKind, tuple[str, ...]] = {
    "read": ("read", "project_map", "recall", "skill", "git", "read_job"),
    "edit": ("write", "edit", "apply_patch", "revert_turn"),
    "search": ("grep", "glob", "lsp", "tool_search"),
    "execute": ("bash", "start_job", "write_job", "run_tests"),
    "fetch": ("web_fetch", "web_search"),
    "think": ("todo", "goal", "compact", "task"),
    "switch_mode": ("enter_plan_mode", "exit_plan_mode"),
}
KINDS = {tool: kind for kind, tools in _TOOLS_OF_A_KIND.items() for tool in tools}


class Narrator:
    def __init__(self, link: Link, workspace: Workspace, tools: Toolbox) -> None:
        self._link, self._workspace, self._tools = link, workspace, tools
        self._spoken: set[str] = set()
        """The running turns that have had text."""

    def live(self, emitted: events.Emitted, session: Session) -> Iterator[Update]:
        """The client shows the user's words by itself."""
        if not isinstance(emitted.event, events.TurnStarted | events.Steered):
            yield from self._updates(emitted, {call.id: call for call in session.unanswered})

    def replayed(self, told: list[events.Emitted], session: Session) -> Iterator[Update]:
        responses = (entry for _, entry in session.history if isinstance(entry, AssistantMessage))
        calls = {call.id: call for response in responses for call in response.calls}
        for emitted in told:
            yield from self._updates(emitted, calls)

    def _updates(self, emitted: events.Emitted, calls: dict[str, ToolCall]) -> Iterator[Update]:
        match event := emitted.event:
            case events.TurnStarted() | events.Steered():
                yield schema.UserMessageChunk(content=text_block(event.text))
            case events.Text():
                self._spoken.add(emitted.turn_id)
                yield schema.AgentMessageChunk(content=text_block(event.text))
            case events.Reasoning() if event.text:
                yield schema.AgentThoughtChunk(content=text_block(event.text))
            case events.ToolStarted():
                yield self._started(event, calls.get(event.call_id))
            case events.ToolEnded():
                yield self._ended(event)
            case events.Checked():
                yield schema.ToolCallStart(
                    tool_call_id=f"check-{new_id()}",
                    title=f"Check: {event.status}",
                    kind="other",
                    status="completed" if event.status == "clean" else "failed",
                    content=markdown(fenced(event.text)),
                )
            case events.TodosChanged():
                yield schema.AgentPlanUpdate(
                    entries=[
                        schema.PlanEntry(content=todo.content, priority="medium", status=todo.status)
                        for todo in event.todos
                    ]
                )
            case events.Compacting():
                yield aside("Compacting the conversation...")
            case events.Notice() | events.Retrying():
                yield aside(event.text)
            case events.TurnEnded():
                if event.text and emitted.turn_id not in self._spoken:
                    yield self._reply(event.text)
                self._spoken.discard(emitted.turn_id)

    def _reply(self, text: str) -> schema.AgentMessageChunk:
        """A command's answer is laid out in lines, and may come in the middle of one of the model's."""
        diff, rest = split_reply(text)
        blocks, gap = filter(None, [diff and fenced(diff, "diff"), rest and fenced(rest)]), "\n\n" * bool(self._spoken)
        return schema.AgentMessageChunk(content=text_block(gap + "\n\n".join(blocks) + gap))

    def _started(self, event: events.ToolStarted, call: ToolCall | None) -> schema.ToolCallStart:
        update = schema.ToolCallStart(
            tool_call_id=event.call_id,
            title=displayable(event.title),
            kind=KINDS.get(event.tool, "other"),
            status="in_progress",
        )
        with contextlib.suppress(ExplainedError):  # The call's result says what is wrong with it.
            if call and (invocation := read_call(call, self._tools)):
                given = update.raw_input = msgspec.to_builtins(invocation.arguments)
                update.kind = "edit" if invocation.effect == "write" else update.kind
                line = given["offset"] or 1 if event.tool == "read" else None
                paths = map(self._spell, invocation.arguments.files)
                update.locations = [schema.ToolCallLocation(path=path, line=line) for path in paths]
        return update

    def _ended(self, event: events.ToolEnded) -> schema.ToolCallProgress:
        changes, places = diffs(event.diff, self._spell)
        return schema.ToolCallProgress(
            tool_call_id=event.call_id,
            status="failed" if event.failed else "completed",
            content=changes or markdown(fenced(event.output)),
            locations=places or None,
        )

    def _spell(self, name: str) -> str:
        return self._link.spell(self._workspace.resolve(name))


def aside(text: str) -> schema.AgentMessageChunk:
    """Not the protocol's notice, which a client need not show."""
    return schema.AgentMessageChunk(content=text_block(f"\n\n{quoted(text)}\n\n"))
