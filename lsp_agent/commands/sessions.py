"""The slash commands that start, find, copy and export sessions."""

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.export import as_json, as_markdown
from lsp_agent.commands.host import CommandError, Host, Reply, require_idle
from lsp_agent.system.paths import state_folder

_LISTED = 20


async def clear(host: Host, agent: Agent, argument: str) -> Reply:
    require_idle(agent)
    said = [f"New session. The last was {agent.session.id}.", *await agent.end("clear")]
    return Reply("\n".join(said), host.new_agent("clear"))


async def leave(host: Host, agent: Agent, argument: str) -> Reply:
    """A terminal leaves without asking here. An editor stays open, so it goes on in a new session."""
    told = f"The session has ended. /resume {agent.session.id} goes on with it."
    said = [told, *await agent.end("prompt_input_exit")]
    return Reply("\n".join(said), host.new_agent())


async def sessions(host: Host, agent: Agent, argument: str) -> Reply:
    found = await host.archive.search(argument, _LISTED) if argument else host.archive.latest(_LISTED)
    return Reply(
        "\n".join(map(str, found)) or ("No session has that." if argument else "This folder has no sessions yet.")
    )


def latest(host: Host) -> dict[str, str]:
    return {each.id: str(each).removeprefix(f"{each.id} ") for each in host.archive.latest(_LISTED)}


async def resume(host: Host, agent: Agent, argument: str) -> Reply:
    require_idle(agent)
    others = (each.id for each in host.archive.latest(2, with_tasks=False) if each.id != agent.session.id)
    resumed = host.agent(argument or next(others, None))
    return Reply(f"Resumed session {resumed.session.id}.", resumed)


async def title(host: Host, agent: Agent, argument: str) -> Reply:
    now = host.archive.rename(agent.session, argument) if argument else agent.session.title
    return Reply(f"Title: {now}" if now else "This session has no title yet.")


async def fork(host: Host, agent: Agent, argument: str) -> Reply:
    require_idle(agent)
    forked = host.agent(host.archive.fork(agent.session))
    if argument:
        host.archive.rename(forked.session, argument)
    return Reply(
        f"This is now session {forked.session.id}, a copy of {agent.session.id}. Both share the files.", forked
    )


async def export(host: Host, agent: Agent, argument: str) -> Reply:
    session = agent.session
    session.catch_up()
    if not session.turns:
        raise CommandError("This session has no message yet.")
    own = state_folder() / "exports" / f"{session.id}.md"
    path = host.services.workspace.resolve(argument.strip('"')) if argument else own
    try:
        own.parent.mkdir(mode=0o700, exist_ok=True)
        with path.open("x" if argument else "w", encoding="utf-8") as file:
            file.write(f"{(as_json if path.suffix == '.json' else as_markdown)(session)}\n")
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from None
    return Reply(f"Exported to {path}")
