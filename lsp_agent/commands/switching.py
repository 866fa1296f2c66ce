"""The slash commands that switch the mode, the model, its reasoning or a feature."""

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.host import CommandError, Host, Reply
from lsp_agent.config.features import FEATURES, is_on
from lsp_agent.config.settings import EFFORTS, MODES
from lsp_agent.guard.gate import plan_file
from lsp_agent.models.providers import models_on_offer

THINKING_CHOICES = {
    "show": "show the reasoning",
    "hide": "hide it",
    **dict.fromkeys(map(str, EFFORTS), "effort"),
    "default": "the effort of your settings",
}
_SWITCHES = {f"{name} {word}": (name, word == "on") for name in FEATURES for word in ("on", "off")}
FEATURE_CHOICES = {words: FEATURES[name].summary for words, (name, _) in _SWITCHES.items()}


async def mode(host: Host, agent: Agent, argument: str) -> Reply:
    if argument in MODES:
        host.services.guard.mode = argument
    elif argument:
        raise CommandError(f"There is no mode {argument!r}. The modes are: {', '.join(MODES)}.")
    return Reply(f"Mode: {host.services.guard.mode}")


async def plan(host: Host, agent: Agent, argument: str) -> Reply:
    """Looking at a plan that is being carried out does not stop that."""
    path = plan_file(agent.session.id)
    if not argument and (written := host.services.workspace.read_or_empty(path).plain.strip()):
        return Reply(f"{written}\n\nThe plan is in {path}. Mode: {host.services.guard.mode}")
    host.services.guard.mode = "plan"
    return Reply("Mode: plan. There is no plan yet.", message=[argument] if argument else ())


async def model(host: Host, agent: Agent, argument: str) -> Reply:
    if argument:
        host.services.switch.model(argument)
    return Reply(f"Model: {host.services.settings.model}")


def models(host: Host) -> dict[str, str]:
    return dict.fromkeys(models_on_offer(host.services.settings), "")


async def thinking(host: Host, agent: Agent, argument: str) -> Reply:
    services, words = host.services, argument.split()
    if unknown := [word for word in words if word not in THINKING_CHOICES]:
        raise CommandError(f"/thinking does not take {unknown[0]!r}. It takes: {', '.join(THINKING_CHOICES)}.")
    for word in words:
        if word in ("show", "hide"):
            services.reasoning.shown = word == "show"
        else:
            services.switch.effort(word if word in EFFORTS else None)
    effort = services.settings.effort or "the model's own"
    return Reply(f"Reasoning: {'shown' if services.reasoning.shown else 'hidden'}\nEffort: {effort}")


async def experimental(host: Host, agent: Agent, argument: str) -> Reply:
    if words := " ".join(argument.split()):
        if words not in _SWITCHES:
            raise CommandError(
                f"/experimental takes a feature, and on or off. The features are: {', '.join(FEATURES)}."
            )
        host.services.switch.feature(*_SWITCHES[words])
    switches = host.services.settings.features
    lines = (
        f"- {name} ({flag.stage}) is {'on' if is_on(name, switches) else 'off'}: {flag.summary}"
        for name, flag in FEATURES.items()
    )
    return Reply("\n".join(lines))
