"""`/plan`."""

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.host import Host, Reply
from lsp_agent.guard.gate import plan_file


async def plan(host: Host, agent: Agent, argument: str) -> Reply:
    """Looking at a plan that is being carried out does not stop that."""
    path = plan_file(agent.session.id)
    if not argument and (written := host.services.workspace.read_or_empty(path).plain.strip()):
        return Reply(f"{written}\n\nThe plan is in {path}. Mode: {host.services.guard.mode}")
    host.services.guard.mode = "plan"
    return Reply("Mode: plan. There is no plan yet.", message=[argument] if argument else ())
