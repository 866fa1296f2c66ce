"""The slash commands for what the model holds in mind."""

from collections import Counter

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.context.budget import Budget
from lsp_agent.agent.context.compaction import describe_change
from lsp_agent.agent.context.trimming import last_steps_from, trimming
from lsp_agent.agent.session import Goal, new_id
from lsp_agent.agent.view import Compacted
from lsp_agent.commands.host import CommandError, Host, Reply, require_idle
from lsp_agent.models.messages import AssistantMessage, Message, ToolResult
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.models.windows import context_window
from lsp_agent.text.document import displayable
from lsp_agent.text.phrases import count

_STEPS_KEPT = 3
_LONGEST_ARGUMENT = 2000


async def compact(host: Host, agent: Agent, argument: str) -> Reply:
    if not agent.session.turns:
        raise CommandError("There is nothing to compact.")
    focus = _brief(argument)
    return Reply("", chore=lambda turn, dialogue: host.services.compactor(turn, dialogue).compact(focus))


async def snip(host: Host, agent: Agent, argument: str) -> Reply:
    require_idle(agent)
    if argument and not (argument.isdecimal() and len(argument) < 10):
        raise CommandError("/snip takes the number of steps whose results are to stay whole, such as /snip 5.")
    session, steps = agent.session, int(argument or _STEPS_KEPT)
    with session.driving():
        view = session.view
        plan = trimming(session, last_steps_from(view, steps))
        if plan.cuts == view.compacted.cuts:
            return Reply(f"There is no long tool result before the last {count(steps, 'step')}.")
        session.add(new_id(), plan)
    return Reply(f"Trimmed old tool results {describe_change(view, session.view)}.")


async def goal(host: Host, agent: Agent, argument: str) -> Reply:
    session = agent.session
    with session.driving():
        standing, ending = session.goal, argument in ("met", "clear")
        if not argument or (ending and not standing):
            return Reply(f"Goal: {standing}" if standing else "This session has no goal. /goal TEXT sets one.")
        session.add("", Goal("" if ending else _brief(argument)))
    return Reply(f"No longer the goal: {standing}" if ending else f"Goal: {session.goal}")


async def context(host: Host, agent: Agent, argument: str) -> Reply:
    session, settings = agent.session, host.services.settings
    session.catch_up()
    view, endpoint = session.view, choose_endpoint(settings)
    window = await context_window(host.services.http, endpoint, settings)
    budget = Budget.of(view, settings, endpoint, window, session.instructions_size)
    sizes = Counter({"Prompt and tools": view.prompt_size})
    for message, size in zip(view.messages, view.sizes, strict=True):
        sizes[_kind(message)] += size
    causes = [entry.cause for _, entry in session.history if isinstance(entry, Compacted)]
    trims = causes.count("trimmed")
    lines = [
        f"About {view.tokens:,} tokens are in use, and {budget.limit}. Compaction starts at {budget.threshold:,}.",
        *(f"- {kind}: {view.tokens_of(size):,}" for kind, size in sizes.most_common() if size),
        f"Compacted {count(len(causes) - trims, 'time')}." if len(causes) > trims else "",
        f"Old results were trimmed {count(trims, 'time')}." if trims else "",
    ]
    return Reply("\n".join(filter(None, lines)))


def _kind(message: Message) -> str:
    if isinstance(message, AssistantMessage | ToolResult):
        return "Tool results" if isinstance(message, ToolResult) else "The model's words and calls"
    return "Checks, notes and summaries" if message.note else "Your messages"


def _brief(argument: str) -> str:
    if len(argument) > _LONGEST_ARGUMENT:
        raise CommandError(f"That can be at most {_LONGEST_ARGUMENT:,} characters. Send the rest as a message.")
    return displayable(argument)
