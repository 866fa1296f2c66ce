"""`/mcp`, and the prompts of MCP servers as slash commands."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Protocol

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.events import Notice
from lsp_agent.agent.turn import Turn
from lsp_agent.commands.extending import expanded
from lsp_agent.commands.host import CommandError, Host, Reply, SlashCommand
from lsp_agent.extensions.mcp import Declarations, users_servers_file
from lsp_agent.models.images import Illustrated, images_in
from lsp_agent.text.phrases import clipped
from lsp_agent.tools.mcp.catalogue import Prompt, public_names
from lsp_agent.tools.mcp.offers import offers_of
from lsp_agent.tools.mcp.server import Server
from lsp_agent.tools.mcp.shelf import McpShelf

_VERBS = {
    "tools": "list its tools and prompts",
    "restart": "start it afresh",
    "login": "log in with a browser",
    "logout": "forget its tokens",
}
_SUMMARY_CHARACTERS = 100
_WORD = re.compile(r"""\s*(?:([\w-]+)=)?(?:"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+))""")


class McpServers(Protocol):
    declarations: Declarations

    @property
    def shelf(self) -> McpShelf: ...


async def mcp(host: Host, agent: Agent, argument: str) -> Reply:
    shelf = host.services.mcp.shelf
    verb, name, rest = [*argument.split(maxsplit=2), "", "", ""][:3]
    if not verb:
        return Reply("\n".join(_overview(shelf, host.services.mcp.declarations)))
    if verb not in _VERBS or not name or rest:
        raise CommandError(f"Send /mcp alone, or with one of {', '.join(_VERBS)} and a server's name.")
    if not (server := next((each for each in shelf.enabled if each.name == name), None)):
        raise CommandError(f"There is no enabled MCP server named {name!r}. /mcp lists them.")
    if verb in ("login", "logout") and server.entry.is_local:
        raise CommandError(f"{name} is a local program, and has no login. Give it what it needs in its `env`.")
    return Reply("", chore=partial(_attend, server, verb))


def choices(host: Host) -> dict[str, str]:
    servers = host.services.mcp.declarations.enabled
    return {f"{verb} {server.name}": what for verb, what in _VERBS.items() for server in servers}


def prompt_commands(shelf: McpShelf) -> dict[str, SlashCommand]:
    return {
        name: SlashCommand(f"{_usage(prompt)} {_summary(prompt.description)}".strip(), partial(use_prompt, name))
        for server in shelf.enabled
        for name, prompt in _prompts(server).items()
    }


def _overview(shelf: McpShelf, declarations: Declarations) -> Iterator[str]:
    yield from map(_line, shelf.servers.values())
    yield from (f"{name!r} (from {file}): waits for /trust" for name, file in declarations.waiting.items())
    yield from declarations.faults
    if not (shelf.servers or declarations.waiting):
        yield f"There is no MCP server. Name them in .mcp.json or {users_servers_file()}, or run `lsp-agent setup mcp`."


def _line(server: Server) -> str:
    counts = f"; tools: {len(offers_of(server))}, prompts: {len(_prompts(server))}" if server.catalogue else ""
    return f"{server.name} (from {server.declared.source}{counts}): {server.state}"


async def _attend(server: Server, verb: str, turn: Turn, dialogue: Dialogue) -> str:
    if verb == "logout":
        await server.log_out()
        return f"Logged out of {server.name}."
    if verb == "login":
        await server.log_in(lambda url: turn.emit(Notice(f"Log in to {server.name} in your browser: {url}")))
    elif verb == "restart":
        await server.stop()
    await server.ready()
    tools = (f"{name}: {_summary(offer.description)}" for name, offer in offers_of(server).items())
    prompts = (f"/{name} {_usage(prompt)}".strip() for name, prompt in _prompts(server).items())
    return "\n".join([_line(server), *([*tools, *prompts] if verb == "tools" else ())])


async def use_prompt(name: str, host: Host, agent: Agent, argument: str) -> Reply:
    """Its text is the server's, so memory and the reviewer model must not take it for the user's own words."""
    if server := host.services.mcp.shelf.owner(name):
        await server.ready()
    if not (server and (prompt := _prompts(server).get(name))):
        raise CommandError(f"There is no prompt /{name}. /mcp tools NAME lists those of a server.")
    try:
        values = prompt_arguments(prompt, argument)
    except CommandError as error:
        raise CommandError(f"{error} Send /{name} {_usage(prompt)}".strip()) from None
    text = await server.ask(lambda connection: connection.prompt(prompt.name, values))
    typed, meant = expanded(name, argument, f"The user chose this prompt. Follow it.\n\n{text}")
    return Reply("", message=[typed, Illustrated(meant, images_in(text))])


def prompt_arguments(prompt: Prompt, text: str) -> dict[str, str]:
    """Words go to the arguments in order, unless they are `name=value`. The last takes what is left over."""
    values: dict[str, str] = {}
    words: list[re.Match[str]] = []
    for word in _WORD.finditer(text):
        if word[1] in prompt.arguments:
            values[word[1]] = _value(word)
        else:
            words.append(word)
    free = [name for name in prompt.arguments if name not in values]
    if words and not free:
        raise CommandError(f"There is no argument for {words[0][0].strip()!r}.")
    for position, name in enumerate(free[: len(words)]):
        word, *more = words[position:] if name == free[-1] else [words[position]]
        as_typed = "".join(each[0] for each in (word, *more)).strip()
        values[name] = as_typed if more or word[1] else _value(word)
    if missing := [name for name, required in prompt.arguments.items() if required and name not in values]:
        raise CommandError(f"It needs {', '.join(missing)}.")
    return values


def _value(word: re.Match[str]) -> str:
    """Without its name and its quotes."""
    return word[2] or word[3] or word[4] or ""


def _prompts(server: Server) -> dict[str, Prompt]:
    prompts = {prompt.name: prompt for prompt in server.catalogue.prompts} if server.catalogue else {}
    return {public: prompts[own] for public, own in public_names(server.name, prompts).items()}


def _usage(prompt: Prompt) -> str:
    return " ".join(name.upper() if required else f"[{name.upper()}]" for name, required in prompt.arguments.items())


def _summary(description: str) -> str:
    return clipped(description.strip().partition("\n")[0], _SUMMARY_CHARACTERS)
