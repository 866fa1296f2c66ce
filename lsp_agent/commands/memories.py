"""`/memories`."""

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.memory.store import Memories, Memory
from lsp_agent.agent.turn import Turn
from lsp_agent.commands.host import CommandError, Host, Reply

VERBS = {
    "add": "TEXT, for this project",
    "add-everywhere": "TEXT, for all your projects",
    "edit": "N TEXT",
    "forget": "N..., or all of this project's",
    "extract": "from this session, now",
}


async def memories(host: Host, agent: Agent, argument: str) -> Reply:
    store, (verb, rest) = host.services.memories, _first_word(argument)
    match verb:
        case "":
            lines = [f"- {memory}" for memory in reversed(store.all())]
            return Reply("\n".join(lines) or "Nothing is remembered. /memories add TEXT adds something.")
        case "add" | "add-everywhere":
            everywhere = verb != "add"
            memory, is_new = store.add(rest, "preference" if everywhere else "convention", everywhere=everywhere)
            return Reply(f"{'Remembered' if is_new else 'Already remembered'}: {memory}")
        case "edit" if rest:
            number, text = _first_word(rest)
            return Reply(f"Now: {store.edit(_numbered(store, number), text)}")
        case "forget" if rest:
            own = [memory for memory in store.all() if not memory.everywhere]
            chosen = own if rest == "all" else [_numbered(store, number) for number in rest.split()]
            for memory in chosen:
                store.forget(memory)
            return Reply("\n".join(f"Forgot {memory}" for memory in chosen) or "This project has no memories.")
        case "extract":
            return _extraction(host, agent)
    raise CommandError(f"/memories lists them, or takes: {'; '.join(f'{verb} {use}' for verb, use in VERBS.items())}.")


def _extraction(host: Host, agent: Agent) -> Reply:
    async def extract(turn: Turn, dialogue: Dialogue) -> str:
        report, usage = await host.services.extractor.extract(turn.session, dialogue.settings)
        turn.usage += usage
        return report

    if not agent.session.turns:
        raise CommandError("This session has no message yet.")
    return Reply("", chore=extract)


def _first_word(text: str) -> tuple[str, str]:
    first, rest, *_ = [*text.split(maxsplit=1), "", ""]
    return first, rest


def _numbered(store: Memories, number: str) -> Memory:
    if (memory := next((each for each in store.all() if str(each.id) == number.removeprefix("#")), None)) is None:
        raise CommandError(f"There is no memory {number}. /memories lists them.")
    return memory
