"""The slash commands that say how things stand."""

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.observers.meter import cache_drops, last_turns_usage
from lsp_agent.commands.host import Host, Reply
from lsp_agent.models.messages import describe_usage
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.models.windows import known_window

_DROPS_LISTED = 3


async def status(host: Host, agent: Agent, argument: str) -> Reply:
    servers = [server.spec.name for server in host.services.pool.servers if server.running]
    return Reply(
        f"Session {agent.session.id}, {'working' if agent.turn else 'idle'}\n"
        f"Model: {host.services.settings.model}\nMode: {host.services.guard.mode}\n"
        f"Language servers: {', '.join(servers) or 'none running'}"
    )


async def servers(host: Host, agent: Agent, argument: str) -> Reply:
    name = host.services.workspace.name
    lines = [
        f"{each.spec.name} in {name(each.launch.root)}: {each.failure or each.state}"
        for each in host.services.pool.servers
    ]
    return Reply("\n".join(lines) or "No language server has been started.")


async def doctor(host: Host, agent: Agent, argument: str) -> Reply:
    return Reply(await host.services.examine())


async def cost(host: Host, agent: Agent, argument: str) -> Reply:
    session, window = agent.session, known_window(choose_endpoint(host.services.settings))
    lines = [
        f"This session: {describe_usage(session.usage)}",
        f"The last turn: {describe_usage(last_turns_usage(session))}",
        f"Context: about {session.view.tokens:,} tokens" + (f" of {window:,}" if window else ""),
        *[*cache_drops(session.history)][-_DROPS_LISTED:],
    ]
    return Reply("\n".join(lines))
