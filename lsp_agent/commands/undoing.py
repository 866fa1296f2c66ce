"""`/undo`, `/redo` and `/turns`."""

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.host import Host, Reply, require_idle


async def undo(host: Host, agent: Agent, argument: str) -> Reply:
    require_idle(agent)
    words = argument.split()
    turn = " ".join(word for word in words if word != "--rewind")
    undone = await host.services.undo.undo(agent.session, turn, rewind="--rewind" in words)
    return Reply(undone.text, changed=undone.changed)


async def redo(host: Host, agent: Agent, argument: str) -> Reply:
    require_idle(agent)
    redone = await host.services.undo.redo(agent.session, argument)
    return Reply(redone.text, changed=redone.changed)


async def turns(host: Host, agent: Agent, argument: str) -> Reply:
    return Reply("\n".join(host.services.undo.listing(agent.session)) or "This session has no turns.")
