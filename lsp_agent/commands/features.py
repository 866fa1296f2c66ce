"""`/experimental`."""

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.host import CommandError, Host, Reply
from lsp_agent.config.features import FEATURES, is_on

_SWITCHES = {f"{name} {word}": (name, word == "on") for name in FEATURES for word in ("on", "off")}
CHOICES = {words: FEATURES[name].summary for words, (name, _) in _SWITCHES.items()}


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
