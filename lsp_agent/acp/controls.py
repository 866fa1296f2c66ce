"""What the client shows around a conversation: the mode, the model, the commands, the title and the cost."""

from collections.abc import Iterator

from acp import schema

from lsp_agent.acp.link import Update
from lsp_agent.agent.session import Session
from lsp_agent.config.settings import Mode
from lsp_agent.models.providers import choose_endpoint, models_on_offer
from lsp_agent.models.windows import known_window
from lsp_agent.runtime.services import Services

_MODES: dict[Mode, str] = {
    "plan": "Only reads, and writes a plan",
    "agent": "Asks before edits and commands",
    "auto": "Edits and sandboxed commands go ahead",
    "yolo": "Asks only for secrets, protected files and private addresses",
}


def modes(services: Services) -> schema.SessionModeState:
    return schema.SessionModeState(
        current_mode_id=services.guard.mode,
        available_modes=[schema.SessionMode(id=mode, name=mode, description=text) for mode, text in _MODES.items()],
    )


def options(services: Services) -> list[schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean]:
    """Each has the id of the slash command that sets it."""
    choices: dict[str, tuple[str, dict[str, str | None]]] = {
        "mode": (services.guard.mode, {str(mode): text for mode, text in _MODES.items()}),
        "model": (services.settings.model, dict.fromkeys(models_on_offer(services.settings))),
    }
    return [
        schema.SessionConfigOptionSelect(
            id=name,
            name=name.title(),
            category=name,
            current_value=current,
            options=[
                schema.SessionConfigSelectOption(value=value, name=value, description=text)
                for value, text in values.items()
            ],
        )
        for name, (current, values) in choices.items()
    ]


def controls(services: Services, session: Session) -> Iterator[Update]:
    """All as they are now."""
    yield schema.CurrentModeUpdate(current_mode_id=services.guard.mode)
    yield schema.ConfigOptionUpdate(config_options=options(services))
    # The table does not say which commands take an argument, and a client may refuse one where there is no hint.
    argument = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="argument, if any"))
    yield schema.AvailableCommandsUpdate(
        available_commands=[
            schema.AvailableCommand(name=name, description=command.summary, input=argument)
            for name, command in services.commands.items()
        ]
    )
    if session.title:
        yield schema.SessionInfoUpdate(title=session.title)
    if session.turns and (window := known_window(choose_endpoint(services.settings))):
        cost = session.usage.cost_usd
        spent = None if cost is None else schema.Cost(amount=cost, currency="USD")
        yield schema.UsageUpdate(used=session.view.tokens, size=window, cost=spent)
