"""The slash commands. They are answered here and now, with no model call."""

import re
from collections.abc import Callable
from typing import NamedTuple, Protocol

from lsp_agent.agent.agent import Agent
from lsp_agent.config.settings import MODES, Mode, Settings
from lsp_agent.language.pool import ServerPool
from lsp_agent.models.messages import Usage
from lsp_agent.system.errors import ExplainedError

# A path such as /etc/hosts begins a message, not a command.
_COMMAND = re.compile(r"/([a-z][\w-]*)(?:\s+(.*))?", re.DOTALL)


class Host(Protocol):
    pool: ServerPool

    @property
    def settings(self) -> Settings: ...

    @property
    def mode(self) -> Mode: ...

    @mode.setter
    def mode(self, mode: Mode) -> None: ...

    def new_agent(self) -> Agent: ...


class CommandError(ExplainedError):
    pass


class Reply(NamedTuple):
    text: str
    agent: Agent | None = None
    """The session to go on in, if that is now another."""


class SlashCommand(NamedTuple):
    summary: str
    run: Callable[[Host, Agent, str], Reply]


def describe_usage(usage: Usage) -> str:
    cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"
    cached = f" ({usage.cached / usage.input:.0%} cached)" if usage.input else ""
    return f"{usage.input:,} tokens in{cached}, {usage.output:,} out, {cost}"


def _help(host: Host, agent: Agent, argument: str) -> Reply:
    return Reply("\n".join(f"/{name}: {command.summary}" for name, command in SLASH_COMMANDS.items()))


def _status(host: Host, agent: Agent, argument: str) -> Reply:
    servers = [server.spec.name for server in host.pool.servers if server.running]
    return Reply(
        f"Session {agent.session.id}, {'working' if agent.turn else 'idle'}\n"
        f"Model: {host.settings.model}\nMode: {host.mode}\n"
        f"Language servers: {', '.join(servers) or 'none running'}"
    )


def _servers(host: Host, agent: Agent, argument: str) -> Reply:
    name = host.pool.workspace.name
    lines = [
        f"{each.spec.name} in {name(each.launch.root)}: {each.failure or each.state}" for each in host.pool.servers
    ]
    return Reply("\n".join(lines) or "No language server has been started.")


def _cost(host: Host, agent: Agent, argument: str) -> Reply:
    return Reply(f"This session: {describe_usage(agent.session.usage)}")


def _mode(host: Host, agent: Agent, argument: str) -> Reply:
    if argument in MODES:
        host.mode = argument
    elif argument:
        raise CommandError(f"There is no mode {argument!r}. The modes are: {', '.join(MODES)}.")
    return Reply(f"Mode: {host.mode}")


def _clear(host: Host, agent: Agent, argument: str) -> Reply:
    if agent.turn:
        raise CommandError("A turn is running. Cancel it first.")
    return Reply(f"New session. The last was {agent.session.id}.", host.new_agent())


SLASH_COMMANDS = {
    "help": SlashCommand("list these commands", _help),
    "status": SlashCommand("show the session, model, mode and language servers", _status),
    "servers": SlashCommand("show each language server's root and state", _servers),
    "cost": SlashCommand("show this session's tokens and cost", _cost),
    "mode": SlashCommand(f"show the mode, or switch it: {', '.join(MODES)}", _mode),
    "clear": SlashCommand("start a new session", _clear),
}


def run_slash_command(host: Host, agent: Agent, text: str) -> Reply | None:
    """None if the text is a message for the model."""
    if not (match := _COMMAND.fullmatch(text.rstrip())):
        return None
    if match[1] not in SLASH_COMMANDS:
        raise CommandError(
            f"There is no command /{match[1]}. /help lists them. To send this as a message, start it with a space."
        )
    return SLASH_COMMANDS[match[1]].run(host, agent, match[2] or "")
