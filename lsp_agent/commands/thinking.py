"""`/thinking`: whether the model's reasoning is shown, and how much of it there is."""

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.host import CommandError, Host, Reply
from lsp_agent.config.settings import EFFORTS

CHOICES = {
    "show": "show the reasoning",
    "hide": "hide it",
    **dict.fromkeys(map(str, EFFORTS), "effort"),
    "default": "the effort of your settings",
}


async def thinking(host: Host, agent: Agent, argument: str) -> Reply:
    services, words = host.services, argument.split()
    if unknown := [word for word in words if word not in CHOICES]:
        raise CommandError(f"/thinking does not take {unknown[0]!r}. It takes: {', '.join(CHOICES)}.")
    for word in words:
        if word in ("show", "hide"):
            services.reasoning.shown = word == "show"
        else:
            services.switch.effort(word if word in EFFORTS else None)
    effort = services.settings.effort or "the model's own"
    return Reply(f"Reasoning: {'shown' if services.reasoning.shown else 'hidden'}\nEffort: {effort}")
